package coordinator

import (
	"cmp"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol/locks"
)

// request is one lease's demand for a lock, from its arrival to its release.
type request struct {
	locks.Request[*request]
	oneKey [1]locks.Key // saves an allocation in the usual case
	lease  *lease
	id     uint64
	stake  *api.Stake // as it arrived, or bareStake
	token  uint64
	since  int64 // when it was granted or began to wait, by the wall clock

	// due is the position that must be durable before the client is told of the
	// request's place or grant, so that any successor knows to ask about it.
	due      journal.Position
	attempt  uint64   // the last report that mentioned it
	upgrade  *request // that makes this one exclusive
	unseated *api.Failure
	maxHold  *alarm
	plain    *plainRequest // unless it came by a stream

	claimed bool // whether it keeps the claims on its keys from lapsing
	kept    bool // whether the journal has it
	telling bool // whether a tell waits for the journal
	placed  bool // whether its ticket may be told
	gone    bool
}

// newRequest records a request with its lease. It is not yet in the table.
func (t *term) newRequest(l *lease, id uint64, stake *api.Stake) (*request, *api.Failure) {
	if why := stake.Check(); why != nil {
		return nil, why
	}
	// What an earlier coordinator accepted is not refused for want of room.
	inherited := l.inherited != nil && (stake.Token != 0 || stake.Ticket != 0)
	if why := t.full(); why != nil && !inherited {
		return nil, why
	}
	return t.addRequest(l, id, stake), nil
}

func (t *term) addRequest(l *lease, id uint64, stake *api.Stake) *request {
	r := &request{lease: l, id: id, stake: stake, attempt: l.attempt, since: stake.SinceUnixUs}
	r.Owner, r.Keys, r.Priority = r, r.oneKey[:0], int64(stake.Priority)
	for _, name := range stake.Names {
		r.Keys = append(r.Keys, locks.Key{Space: uint32(stake.Space), Name: name})
	}
	r.Mode = locks.Mode(max(stake.Limit, 1))
	if stake.Shared {
		r.Mode = locks.Shared
	}
	l.requests[id] = r
	t.requests++
	if l.Plain {
		r.plain = &plainRequest{}
		t.plain[id] = r
	}
	return r
}

// admit puts a request in the table, or refuses it.
func (t *term) admit(r *request) { t.consider(r, false) }

func (t *term) consider(r *request, confirmed bool) {
	if r.gone || r.lease.expired {
		return
	}
	if r.stake.Upgrades != 0 && !t.joinBase(r) {
		t.refuse(r, api.Invalid("only a shared lock that this lease holds can be upgraded, and only once at a time"))
		return
	}
	if f := t.recovery.frozen.covering(r.Keys...); f != nil && r.stake.Try {
		f.then = append(f.then, func() { t.admit(r) })
		return
	}
	switch why := t.objection(r); {
	case why == nil:
		t.enqueue(r)
	case confirmed:
		t.refuse(r, why)
	default:
		// A deposed coordinator's tables are out of date. Looking again after the check
		// also lets a release that was already on its way arrive.
		t.log.WhenConfirmed(func() { t.consider(r, true) })
	}
}

// objection says why r may not join the queue, if there is a reason.
func (t *term) objection(r *request) *api.Failure {
	if why := t.alreadyRan(r); why != nil {
		return why
	}
	for _, key := range r.Keys {
		mode := t.table.Mode(key)
		if mode != 0 && mode != r.Mode && (mode.Semaphore() || r.Mode.Semaphore()) && r.stake.Ticket == 0 {
			return api.Invalid("%q is held %s, and this request wants it %s", key.Name, describeMode(mode), describeMode(r.Mode))
		}
	}
	r.Ticket = t.tokens.last + 1
	if r.stake.Try && !t.table.Free(&r.Request) {
		return t.busy(r)
	}
	return nil
}

func (t *term) enqueue(r *request) {
	if r.Ticket = r.stake.Ticket; r.Ticket == 0 || r.Ticket > t.tokens.last {
		r.Ticket, r.due = t.tokens.next()
	}
	t.claimFor(r)
	t.suspendFrozen(r)
	t.nest(r)
	t.table.Add(&r.Request)
	// A request that is taking its old place back is not the youngest of any cycle.
	returning := r.stake.Ticket != 0 && t.recovery.unreported > 0
	if !r.Waiting() || !returning && t.breakDeadlock(r) {
		return
	}
	if r.since == 0 {
		r.since = t.config.Wall()
	}
	if !r.kept {
		t.keep(r)
	}
	if r.plain == nil {
		t.untold = append(t.untold, r)
	}
	t.preempt(r)
}

// announceGrants gives a token to each request that the table has granted.
func (t *term) announceGrants() {
	for granted := range t.table.Granted.Drain {
		r := granted.Owner
		if r.gone {
			continue
		}
		if r.lease.expired {
			t.refuse(r, leaseEnded)
			continue
		}
		if why := t.alreadyRan(r); why != nil {
			t.refuse(r, why)
			continue
		}
		token, due := t.tokens.next()
		now := t.config.Wall()
		t.activity.LockWait.Add(time.Duration(now-cmp.Or(r.since, now)) * time.Microsecond)
		r.since, r.due = now, max(r.due, due)
		if len(t.fences) > 0 {
			for _, key := range r.Keys {
				r.due = max(r.due, t.fences[key])
			}
		}
		t.hold(r, token)
		t.grants++
		t.recordRun(r)
		t.keep(r)
		t.tell(r)
	}
}

func (t *term) hold(r *request, token uint64) {
	r.token, t.held[token] = token, r
	t.limitHold(r)
	t.holdersChanged(r)
	if r.lease.mayClaim() && isBare(r.stake) {
		r.stake = bareStake
	}
}

// bareStake replaces the stake of a hold that has no option left to act on or to show,
// and that will not be journalled. That is a quarter of its memory.
var bareStake = &api.Stake{}

func isBare(s *api.Stake) bool {
	return s.Space == api.Space_SPACE_LOCK && s.Note == "" && s.Value == "" && s.Priority == 0 &&
		s.Inside == nil && s.Upgrades == 0 && s.MaxHoldNs == 0 && s.EveryNs == 0
}

// tell sends a request's client the state that it is in, once that is safe.
func (t *term) tell(r *request) {
	c := r.lease.client
	switch {
	case r.gone || r.lease.expired || r.telling:
	case r.plain != nil:
		t.answerCallers(r)
	case !t.log.Durable(r.due):
		r.telling = true
		t.log.WhenDurable(func() {
			r.telling = false
			t.tell(r)
		})
	case r.token != 0:
		t.send(c, r.grant())
		if why := r.revocation(); why != nil {
			t.send(c, &api.Reply{Id: r.id, Kind: &api.Reply_Revoked{Revoked: &api.Revoked{Why: why}}})
		}
	case r.Waiting() && r.placed:
		t.send(c, &api.Reply{Id: r.id, Kind: &api.Reply_Queued{Queued: &api.Queued{Ticket: r.Ticket, SinceUnixUs: r.since}}})
	}
}

// grant is the commonest reply, so its three parts are one allocation.
func (r *request) grant() *api.Reply {
	parts := &struct {
		reply   api.Reply
		kind    api.Reply_Granted
		granted api.Granted
	}{}
	parts.granted.Token, parts.granted.SinceUnixUs = r.token, r.since
	parts.reply.Id, parts.reply.Kind, parts.kind.Granted = r.id, &parts.kind, &parts.granted
	return &parts.reply
}

// tellPlaces runs on a tick, by when most waits are over and need no message. A place is
// a promise that nobody who comes later goes first. It is not made while a deposed
// coordinator could break it, nor by one, whose tickets are lower than its successor's.
func (t *term) tellPlaces() {
	for _, r := range t.untold {
		if r.Waiting() {
			t.whenKnown(func() {
				t.log.WhenChecked(func() {
					if r.placed = true; r.Waiting() {
						t.tell(r)
					}
				})
			}, r.Keys...)
		}
	}
	t.untold = nil
}

// refuse removes a request and tells its client why.
func (t *term) refuse(r *request, why *api.Failure) {
	if r.plain != nil {
		t.failCallers(r, why)
	}
	t.release(r)
	if c := r.lease.client; c != nil {
		t.log.WhenConfirmed(func() { t.send(c, failed(r.id, why)) })
	}
}

// release ends a request, held or not. It does nothing if r is nil.
func (t *term) release(r *request) {
	if r == nil || r.gone {
		return
	}
	if r.upgrade != nil {
		t.refuse(r.upgrade, api.Invalid("the lock was unlocked during its upgrade"))
	}
	if r.Upgrades != nil {
		r.Upgrades.Owner.upgrade = nil
	}
	l := r.lease
	r.gone = true
	delete(l.requests, r.id)
	t.requests--
	if r.plain != nil {
		t.forgetPlain(r)
	}
	if r.token != 0 {
		delete(t.held, r.token)
		t.alarms.cancel(r.maxHold)
		t.holdersChanged(r)
	}
	if r.kept || l.evicted[r.id] != nil {
		t.fence(r, t.drop(l, r.id))
	}
	t.unclaim(r)
	t.table.Remove(&r.Request)
}

// joinBase ties an upgrade to the shared hold that it names, if that is in order.
func (t *term) joinBase(r *request) bool {
	base := t.held[r.stake.Upgrades]
	if base == nil || base.lease != r.lease || base.Mode != locks.Shared || !slices.Equal(base.Keys, r.Keys) || base.upgrade != nil && base.upgrade != r {
		return false
	}
	base.upgrade, r.Upgrades = r, &base.Request
	return true
}

// base is the hold that r upgrades, or else r.
func (r *request) base() *request {
	if r.Upgrades != nil {
		return r.Upgrades.Owner
	}
	return r
}

// downgrade makes an exclusive hold shared. It does nothing to anything else.
func (t *term) downgrade(r *request) {
	if r == nil || r.token == 0 || r.Mode != locks.Exclusive || r.Upgrades != nil || r.stake.Space != api.Space_SPACE_LOCK {
		return
	}
	t.table.Downgrade(&r.Request)
	t.holdersChanged(r)
	if t.keep(r); r.kept {
		t.fence(r, r.due)
	}
}
