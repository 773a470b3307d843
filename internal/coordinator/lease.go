package coordinator

import (
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
)

// lease is a client's right to what it holds, for as long as it renews.
type lease struct {
	*api.Lease
	index   int // in term.leaseList
	expires time.Duration
	// expired is set when the expiry is queued. From then on the lease is told nothing
	// but that; it keeps its locks until the expiry is durable.
	expired bool

	openedAt, endedAt journal.Position

	requests map[uint64]*request
	evicted  map[uint64]*api.Failure // by request; each stops renewals until its release
	claims   map[scope]*claim
	siblings map[scope]int // how many of the claims are for names of each family

	client    *client // its stream, if it has one
	attempt   uint64  // of the latest Hello
	renewals  int     // that wait for an epoch check
	observers map[uint64]*observer
	txns      map[uint64]*attempt
	callers   int // that wait for the lock that is to tell them of this lease

	// Its claims of earlier epochs, until it has reported.
	inherited []digest
	adopted   []*claim
}

func (l *lease) ttl() time.Duration { return time.Duration(l.TtlNs) }

// openLease starts a lease for c, or says why not.
func (t *term) openLease(c *client, wanted *api.Lease, plain bool) (*lease, *api.Failure) {
	if why := wanted.Check(t.config.MaxTTL); why != nil {
		return nil, why
	}
	if wanted.Id == 0 {
		return nil, api.Invalid("the lease has no id")
	}
	if len(t.leases) >= t.config.Limits.Leases {
		return nil, api.Fail(api.Reason_REASON_OVER_LIMIT, "the service has its limit of %d leases (--max-leases)", t.config.Limits.Leases)
	}
	terms := &api.Lease{Id: wanted.Id, TtlNs: wanted.TtlNs, Host: wanted.Host, Pid: wanted.Pid, Identity: c.identity, Plain: plain}
	l := t.addLease(terms)
	l.openedAt = t.log.Append(&api.Entry{Lease: terms.Id, Kind: &api.Entry_Open{Open: terms}})
	return l, nil
}

func (t *term) addLease(terms *api.Lease) *lease {
	l := &lease{Lease: terms, index: len(t.leaseList), requests: map[uint64]*request{}}
	l.expires = t.now() + l.ttl()
	t.leases[l.Id], t.leaseList = l, append(t.leaseList, l)
	return l
}

// findLease returns the live lease that c may use under id, or says why there is none.
func (t *term) findLease(c *client, id uint64, plain bool) (*lease, *api.Failure) {
	switch l := t.leases[id]; {
	case l == nil || l.expired:
		return nil, leaseEnded
	case l.Identity != c.identity || l.Plain != plain:
		return nil, api.Fail(api.Reason_REASON_DENIED, "the lease belongs to another client")
	default:
		return l, nil
	}
}

var leaseEnded = api.Fail(api.Reason_REASON_LEASE_ENDED, "the lease has expired or was closed")

// extend gives l its full time again, unless it has an eviction to acknowledge. The
// client may be told only after an epoch check that begins later: a successor then
// began later too, and gives the lease its full time from there.
func (t *term) extend(l *lease) bool {
	if len(l.evicted) > 0 {
		return false
	}
	l.expires = t.now() + l.ttl()
	return true
}

// whenRenewed calls then when l's client may be told of an extension. That waits for no
// entry but the lease's own, so a busy journal starves no renewal.
func (t *term) whenRenewed(l *lease, then func()) {
	if t.log.Durable(l.openedAt) {
		t.log.WhenChecked(then)
	} else {
		t.log.WhenConfirmed(then)
	}
}

func (t *term) expireLeases() {
	for _, l := range t.leaseList {
		if l.callers > 0 {
			t.extend(l)
		}
		if !l.expired && t.now() >= l.expires {
			t.activity.Expiries++
			t.journalEnd(l)
			t.log.WhenDurable(func() { t.removeLease(l) })
		}
	}
}

// closeLease ends a lease at its client's wish. The client has let go, so its locks
// pass on without waiting for the journal.
func (t *term) closeLease(l *lease) {
	for _, r := range l.sortedRequests() {
		t.release(r)
	}
	t.journalEnd(l)
	t.removeLease(l)
}

func (t *term) journalEnd(l *lease) {
	l.expired = true
	l.endedAt = t.log.Append(&api.Entry{Lease: l.Id, Kind: &api.Entry_End{End: &api.Nothing{}}})
}

func (t *term) removeLease(l *lease) {
	t.send(l.client, &api.Reply{Kind: &api.Reply_Ended{Ended: leaseEnded}})
	t.detach(l)
	for _, r := range l.sortedRequests() {
		t.refuse(r, leaseEnded)
	}
	t.stopAwaiting(l)

	last := t.leaseList[len(t.leaseList)-1]
	last.index, t.leaseList[l.index] = l.index, last
	t.leaseList = slices.Delete(t.leaseList, len(t.leaseList)-1, len(t.leaseList))
	delete(t.leases, l.Id)
}

func (l *lease) sortedRequests() []*request {
	requests := make([]*request, 0, len(l.requests))
	for _, id := range slices.Sorted(maps.Keys(l.requests)) {
		requests = append(requests, l.requests[id])
	}
	return requests
}

// put is m[key] = value for a map that most leases never need.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}
