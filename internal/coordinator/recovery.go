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
	frozen     frozen
	turns      turns
	nested     []*request // whose outer locks may not have been reported yet
}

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
			t.await(l)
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
	t.recovery.frozen.add(everything.digest())
	t.recovery.quarantine = t.after(wait+wait/25, func() {
		t.tokens.floor(t.config.Wall())
		t.log.Append(&api.Entry{Kind: &api.Entry_QuarantineNs{}})
		t.recovery.quarantine = nil
		t.recovery.frozen.remove(everything.digest())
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

// await holds back the names that a lease has claimed, until it has reported.
func (t *term) await(l *lease) {
	for c := range t.log.Ledger.Claims(l.Id) {
		d := scopeOf(c).digest()
		l.inherited = append(l.inherited, d)
		t.recovery.frozen.add(d)
	}
	if l.inherited != nil {
		t.recovery.unreported++
	}
}

// adoptClaims rebuilds a lease's claims as its report begins. Doing that for all at the
// takeover would keep the first renewals waiting. They stay in the journal until they
// lapse: the next coordinator will need a report too.
func (t *term) adoptClaims(l *lease) {
	if l.inherited == nil || l.claims != nil {
		return
	}
	l.claims = make(map[scope]*claim, len(l.inherited))
	for c := range t.log.Ledger.Claims(l.Id) {
		l.adopted = append(l.adopted, l.addClaim(scopeOf(c)))
	}
}

// stopAwaiting is called when a lease has reported or ended.
func (t *term) stopAwaiting(l *lease) {
	if l.inherited == nil {
		return
	}
	inherited, adopted := l.inherited, l.adopted
	l.inherited, l.adopted = nil, nil
	for _, c := range adopted {
		t.noteIdle(c)
	}
	for _, d := range inherited {
		t.recovery.frozen.remove(d)
	}
	t.recovery.unreported--
	t.endTurns(1)
	t.finishRecovery()
}

// whenKnown runs then once nobody is left who might yet report holding one of keys.
func (t *term) whenKnown(then func(), keys ...locks.Key) {
	if f := t.recovery.frozen.covering(keys...); f != nil {
		f.then = append(f.then, func() { t.whenKnown(then, keys...) })
	} else {
		then()
	}
}

// suspendFrozen keeps the table from granting those of r's keys that are frozen.
func (t *term) suspendFrozen(r *request) {
	for _, key := range r.Keys {
		if f := t.recovery.frozen.covering(key); f != nil && !f.suspended[key] {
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
