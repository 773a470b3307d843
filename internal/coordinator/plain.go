package coordinator

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/locks"
)

// plainRequest is the part of a request that came by unary calls. Such a client
// cannot report to a successor, so all that it is told is journalled first.
type plainRequest struct {
	callers  []*caller // a call and its retries, while they wait
	answered bool      // whether any caller may have been told of the grant
	orphaned *alarm
}

type caller struct {
	*client
	arrived   time.Duration
	opens     bool // whether it will learn of the lease from the answer
	timeout   *alarm
	answering bool
}

// retryWindow is how long a new coordinator keeps a waiter's place for its caller.
const retryWindow = 2 * time.Second

func (t *term) plainLock(c *client, id uint64, call *api.PlainLock) {
	r := t.plain[id]
	isNew := r == nil
	leaseID := call.Lease.GetId()
	if !isNew {
		leaseID = r.lease.Id
	}
	l, why := t.findLease(c, leaseID, true)
	if call.Opens && t.leases[leaseID] == nil {
		if why = cmp.Or(call.Stake.Check(), t.full()); why == nil {
			l, why = t.openLease(c, call.Lease, true)
		}
	}
	if why == nil && isNew {
		r, why = t.newRequest(l, id, call.Stake)
	}
	if why != nil {
		t.conclude(c, failed(0, why))
		return
	}

	w := &caller{client: c, arrived: t.now(), opens: call.Opens}
	r.plain.callers = append(r.plain.callers, w)
	t.alarms.cancel(r.plain.orphaned)
	if w.opens {
		l.callers++
	}
	c.abandon = func() { t.giveUp(r, w) }
	if !r.stake.Try {
		w.timeout = t.after(time.Duration(call.WaitNs), func() {
			if r.token == 0 {
				t.conclude(c, failed(0, t.busy(r)))
				t.giveUp(r, w)
			}
		})
	}
	if isNew {
		t.admit(r)
	} else {
		t.tell(r)
	}
}

// answerCallers tells the callers of a grant. That also renews their lease, which
// they could not do while they did not know of it.
func (t *term) answerCallers(r *request) {
	for _, w := range r.plain.callers {
		if r.token == 0 || w.answering {
			continue
		}
		w.answering = true
		l := r.lease
		granted := &api.Granted{Lease: l.Id, Token: r.token, SinceUnixUs: r.since}
		var why *api.Failure
		if t.extend(l) {
			granted.ValidNs = api.Trusted(l.expires - w.arrived)
		} else {
			why = l.evictionPending()
		}
		t.log.WhenConfirmed(func() {
			switch {
			case !t.present(w.client) || r.gone:
			case why != nil:
				t.answer(w.client, failed(0, why))
				t.giveUp(r, w)
			default:
				r.plain.answered = true
				t.answer(w.client, &api.Reply{Kind: &api.Reply_Granted{Granted: granted}})
				t.dismiss(r, w)
			}
		})
	}
}

// dismiss stops w waiting for r, and reports whether it was.
func (t *term) dismiss(r *request, w *caller) bool {
	i := slices.Index(r.plain.callers, w)
	if i < 0 {
		return false
	}
	r.plain.callers = slices.Delete(r.plain.callers, i, i+1)
	t.alarms.cancel(w.timeout)
	if w.opens {
		r.lease.callers--
	}
	return true
}

// giveUp dismisses a caller, and leaves no ghost if it was the last.
func (t *term) giveUp(r *request, w *caller) {
	if t.dismiss(r, w) && len(r.plain.callers) == 0 && !r.plain.answered {
		t.release(r)
		t.closeIfUnknown(r.lease, w)
	}
}

// closeIfUnknown closes a lease that was opened for w, who has not been told of it.
func (t *term) closeIfUnknown(l *lease, w *caller) {
	if w.opens {
		t.log.WhenConfirmed(func() {
			if !l.expired && len(l.requests) == 0 {
				t.closeLease(l)
			}
		})
	}
}

func (t *term) failCallers(r *request, why *api.Failure) {
	for _, w := range slices.Clone(r.plain.callers) {
		t.dismiss(r, w)
		t.conclude(w.client, failed(0, why))
		if !r.plain.answered {
			t.closeIfUnknown(r.lease, w)
		}
	}
}

func (t *term) forgetPlain(r *request) {
	t.failCallers(r, leaseEnded)
	t.alarms.cancel(r.plain.orphaned)
	delete(t.plain, r.id)
}

// awaitCaller is for a request that a new coordinator found in the journal.
func (t *term) awaitCaller(r *request) {
	if r.plain.answered = r.stake.Token != 0; !r.plain.answered {
		r.plain.orphaned = t.after(retryWindow, func() { t.release(r) })
	}
}

func (l *lease) evictionPending() *api.Failure {
	why := l.evicted[slices.Min(slices.Collect(maps.Keys(l.evicted)))]
	return api.Fail(why.Reason, "%s: stop using that lock and unlock it; until then the lease is not renewed", why.Message)
}

// withLease runs f on the lease of a call, and answers with what it returns.
func (t *term) withLease(c *client, id uint64, f func(*lease) *api.Reply) {
	if l, why := t.findLease(c, id, true); why != nil {
		t.conclude(c, failed(0, why))
	} else {
		t.conclude(c, f(l))
	}
}

func (t *term) plainRenew(c *client, id uint64) {
	l, why := t.findLease(c, id, true)
	if why == nil && !t.extend(l) {
		why = l.evictionPending()
	}
	if why != nil {
		t.conclude(c, failed(0, why))
		return
	}
	renewed := &api.Renewed{ValidNs: api.Trusted(l.ttl())}
	for _, r := range l.requests {
		if r.unseated != nil {
			renewed.Resign = append(renewed.Resign, r.Keys[0].Name)
		}
	}
	slices.Sort(renewed.Resign)
	t.whenRenewed(l, func() { t.answer(c, &api.Reply{Kind: &api.Reply_Renewed{Renewed: renewed}}) })
	t.log.Confirm()
}

func (t *term) plainClose(c *client, id uint64) {
	l, why := t.findLease(c, id, true)
	if l != nil {
		t.closeLease(l)
	}
	if why == nil || why == leaseEnded {
		t.conclude(c, done())
	} else {
		t.conclude(c, failed(0, why))
	}
}

// findGrant is the hold that a call names. It is nil if that has been released.
func (t *term) findGrant(l *lease, grant *api.PlainGrant) (*request, *api.Failure) {
	switch r := t.held[grant.Token]; {
	case r == nil || r.lease != l:
		return nil, nil
	case grant.Name != "" && !slices.Contains(r.stake.Names, grant.Name):
		return nil, api.Invalid("token %d is for %s, not for %q", grant.Token, r.names(), grant.Name)
	default:
		return r, nil
	}
}

func (t *term) plainUnlock(c *client, grant *api.PlainGrant) {
	t.withLease(c, grant.Lease, func(l *lease) *api.Reply {
		r, why := t.findGrant(l, grant)
		if why != nil {
			return failed(0, why)
		}
		if r != nil {
			t.release(r.base())
		}
		return done()
	})
}

func (t *term) plainDowngrade(c *client, grant *api.PlainGrant) {
	t.withLease(c, grant.Lease, func(l *lease) *api.Reply {
		r, why := t.findGrant(l, grant)
		switch {
		case why != nil:
			return failed(0, why)
		case r == nil:
			return failed(0, api.Fail(api.Reason_REASON_NOT_FOUND, "the lease holds no lock with token %d", grant.Token))
		case len(l.evicted) > 0:
			return failed(0, l.evictionPending())
		case r.Mode.Semaphore() || r.Keys[0].Space != uint32(api.Space_SPACE_LOCK):
			return failed(0, api.Invalid("only an exclusive lock can be downgraded"))
		case r.Mode == locks.Shared && r.upgrade != nil && r.upgrade.token != 0:
			return failed(0, api.Invalid("the lock was upgraded: name it by its new token"))
		}
		if base := r.base(); base != r {
			// The caller goes on naming the lock by the upgrade's token, so that is what stays.
			base.upgrade, r.Upgrades = nil, nil
			r.stake, r.since = base.stake, base.since
			t.alarms.cancel(r.maxHold)
			t.limitHold(r)
			t.release(base)
		}
		t.downgrade(r)
		return done()
	})
}
