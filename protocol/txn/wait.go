package txn

import (
	"slices"
	"strconv"
	"strings"

	"github.com/takt/takt/protocol/locks"
)

type request = locks.Request[*Txn]

// presenceSpace has a lock for each transaction that others wait for.
const presenceSpace = 0

// await makes t wait until other ends or releases locks. Other holds a lock on its
// own name, and t asks for that, so every kind of wait is an edge of one graph.
func (t *Txn) await(other *Txn, why string) error {
	if other.presence == nil {
		key := locks.Key{Space: presenceSpace, Name: strconv.FormatUint(other.number, 10)}
		other.presence = &request{Owner: other, Keeper: &other.keeper, Keys: []locks.Key{key}, Mode: locks.Exclusive}
		t.m.table.Restore(other.presence)
	}
	if t.explain {
		t.notef("wait for %v, %s", other, why)
	}
	r := &request{Owner: t, Keeper: &t.keeper, Keys: other.presence.Keys, Mode: locks.Shared}
	t.m.table.Add(r)
	return t.wait(r)
}

// wait records that t waits for r, and breaks the deadlocks that this closes. Even
// if that ends the wait at once, or aborts t, t hears of it through Ready.
func (t *Txn) wait(r *request) error {
	t.keeper.Awaits = r
	if t.presence == nil && (len(t.requests) == 0 || t.requests[0] == r) {
		return ErrWait // nobody waits for t, so it is on no cycle
	}
	for cycle := t.m.table.Deadlock(r); cycle != nil; cycle = t.m.table.Deadlock(r) {
		members := make([]*Txn, len(cycle))
		for i, r := range cycle {
			members[i] = r.Owner
		}
		members = slices.Compact(members)
		names := make([]string, len(members))
		for i, member := range members {
			names[i] = member.String()
		}
		victim := slices.MaxFunc(members, byAge)
		victim.kill(refuse(ErrDeadlock, "deadlock: %s; %v is the youngest", strings.Join(names, " waits for "), victim))
	}
	return ErrWait
}

func (t *Txn) stopWaiting() {
	if r := t.keeper.Awaits; r != nil {
		t.keeper.Awaits = nil
		t.m.table.Remove(r)
	}
}

// wakeWaiters lets those who await t look again.
func (t *Txn) wakeWaiters() {
	if t.presence != nil {
		t.m.table.Remove(t.presence)
		t.presence = nil
	}
	t.m.wake()
}

func (t *Txn) unlockAll() {
	for _, r := range t.requests {
		t.m.table.Remove(r)
	}
	if t.explain && len(t.requests) > 0 {
		t.notef("release all locks")
	}
	t.requests = nil
	t.wakeWaiters()
}

// wake passes the table's grants on to those who were waiting for them.
func (m *Manager) wake() {
	for r := range m.table.Granted.Drain {
		t := r.Owner
		if t.keeper.Awaits != r {
			continue // granted as it was asked for, or withdrawn since
		}
		t.keeper.Awaits = nil
		if r.Keys[0].Space == presenceSpace {
			m.table.Remove(r)
		}
		m.Ready.Emit(t)
	}
}
