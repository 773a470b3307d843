package coordinator

import (
	"cmp"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/locks"
)

// recovery is what a new coordinator does not know yet. Each name waits only for
// its own claimants.
type recovery struct {
	unreported int
	quarantine *alarm
	frozen     map[scope]*freeze
	turns      turns
	nested     []*request // whose outer locks may not have been reported yet
}

// freeze stops the grants of a scope.
type freeze struct {
	claimants int
	suspended map[locks.Key]bool
	then      []func() // what waits for the thaw
}

// everything is the scope of a quarantine.
var everything = scope{family: true}

// recover builds the tables from the ledger. Every lease gets its full time again.
func (t *term) recover() {
	if wait := t.log.Ledger.QuarantineNs(); wait > 0 {
		t.quarantine(time.Duration(wait))
	}
	var (
		l    *lease
		kept []*request
	)
	for e := range t.log.Ledger.Leases() {
		switch kind := e.Kind.(type) {
		case *api.Entry_Open:
			l = t.addLease(kind.Open)
		case *api.Entry_Claim:
			t.await(l, scopeOf(kind.Claim))
		case *api.Entry_Keep:
			kept = append(kept, t.addRequest(l, e.Request, kind.Keep))
		case *api.Entry_Evict:
			put(&l.evicted, e.Request, kind.Evict)
		}
	}
	// Holders go in first, so that no waiter finds their locks free.
	order := func(r *request) uint64 { return cmp.Or(r.stake.Token, r.stake.Ticket+1<<63) }
	slices.SortFunc(kept, func(a, b *request) int { return cmp.Compare(order(a), order(b)) })
	for _, r := range kept {
		t.restoreKept(r)
	}
	t.finishRecovery()
}

// quarantine grants nothing until every lease that a backup missed has expired.
func (t *term) quarantine(wait time.Duration) {
	t.freeze(everything)
	t.recovery.quarantine = t.after(wait+wait/25, func() {
		t.tokens.floor(t.config.Wall())
		t.log.Append(&api.Entry{Kind: &api.Entry_QuarantineNs{}})
		t.recovery.quarantine = nil
		t.thaw(everything)
	})
}

func (t *term) restoreKept(r *request) {
	r.kept = true
	if r.plain != nil {
		t.awaitCaller(r)
	}
	joined := r.stake.Upgrades == 0 || t.joinBase(r)
	switch {
	case r.stake.Token != 0:
		t.restore(r)
	case joined:
		t.enqueue(r)
	default:
		t.release(r)
	}
}

// restoreReported takes a client's word that it holds a lock, as far as the journal allows.
func (t *term) restoreReported(r *request) {
	l, token := r.lease, r.stake.Token
	unclaimed := slices.ContainsFunc(r.Keys, func(key locks.Key) bool { return l.covering(key) == nil })
	if l.inherited == nil || unclaimed || token > t.tokens.inherited || t.held[token] != nil || r.stake.Upgrades != 0 && !t.joinBase(r) {
		t.refuse(r, api.Fail(api.Reason_REASON_EVICTED, "the service has no record of this grant"))
		return
	}
	t.claimFor(r)
	t.restore(r)
	if r.revocation() != nil {
		t.tell(r)
	}
}

func (t *term) restore(r *request) {
	r.Ticket = r.stake.Ticket
	t.table.Restore(&r.Request)
	t.hold(r, r.stake.Token)
	t.nest(r)
	t.preempt(r)
}

// await holds back the names of a claim until its lease has reported.
func (t *term) await(l *lease, s scope) {
	if l.inherited == nil {
		t.recovery.unreported++
	}
	l.addClaim(s)
	l.inherited = append(l.inherited, s)
	t.freeze(s)
}

// stopAwaiting is called when a lease has reported or ended. Its claims stay in the
// journal until they lapse: the next coordinator will need a report too.
func (t *term) stopAwaiting(l *lease) {
	if l.inherited == nil {
		return
	}
	inherited := l.inherited
	l.inherited = nil
	for _, s := range inherited {
		t.noteIdle(l.claims[s])
		t.thaw(s)
	}
	t.recovery.unreported--
	t.endTurns(1)
	t.finishRecovery()
}

func (t *term) freeze(s scope) {
	if t.recovery.frozen[s] == nil {
		put(&t.recovery.frozen, s, &freeze{})
	}
	t.recovery.frozen[s].claimants++
}

func (t *term) thaw(s scope) {
	f := t.recovery.frozen[s]
	if f.claimants--; f.claimants > 0 {
		return
	}
	if delete(t.recovery.frozen, s); len(t.recovery.frozen) == 0 {
		t.recovery.frozen = nil // a map keeps the room that it once needed
	}
	for _, then := range f.then {
		then()
	}
}

// freezeOf is one of the freezes that cover any of keys, or nil.
func (t *term) freezeOf(keys ...locks.Key) *freeze {
	if t.recovery.frozen == nil {
		return nil
	}
	for _, key := range keys {
		family, _ := familyOf(key)
		frozen := t.recovery.frozen
		if f := cmp.Or(frozen[everything], frozen[scope{Key: key}], frozen[family]); f != nil {
			return f
		}
	}
	return nil
}

// whenKnown runs then once nobody is left who might yet report holding one of keys.
func (t *term) whenKnown(then func(), keys ...locks.Key) {
	if f := t.freezeOf(keys...); f != nil {
		f.then = append(f.then, func() { t.whenKnown(then, keys...) })
	} else {
		then()
	}
}

// suspendFrozen keeps the table from granting those of r's keys that are frozen.
func (t *term) suspendFrozen(r *request) {
	for _, key := range r.Keys {
		if f := t.freezeOf(key); f != nil && !f.suspended[key] {
			put(&f.suspended, key, true)
			t.table.Suspend(key)
			t.whenKnown(func() { t.table.Resume(key) }, key)
		}
	}
}

// finishRecovery looks for the deadlocks that incomplete tables have hidden.
func (t *term) finishRecovery() {
	if t.recovery.unreported > 0 {
		return
	}
	nested := slices.DeleteFunc(t.recovery.nested, func(r *request) bool { return r.gone })
	t.recovery.nested = nil
	for _, r := range nested {
		t.nest(r)
	}
	slices.SortFunc(nested, func(a, b *request) int { return cmp.Compare(b.Ticket, a.Ticket) })
	for _, r := range nested {
		t.breakDeadlock(r)
	}
}
