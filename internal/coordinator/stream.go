package coordinator

import (
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/api"
)

// hello ties a stream to its lease. A report follows.
func (t *term) hello(c *client, hello *api.Hello) {
	if c.lease != nil {
		t.detach(c.lease)
	}
	l, why := t.findLease(c, hello.Lease.GetId(), false)
	if hello.Fresh && t.leases[hello.Lease.GetId()] == nil {
		l, why = t.openLease(c, hello.Lease, false)
	}
	switch {
	case why != nil:
		// A deposed coordinator would not know of a lease that its successor opened.
		t.log.WhenConfirmed(func() { t.send(c, &api.Reply{Kind: &api.Reply_Ended{Ended: why}}) })
	case hello.Attempt <= l.attempt:
		t.hangUp(c)
	default:
		if old := l.client; old != nil {
			t.detach(l)
			t.hangUp(old)
		}
		l.client, l.attempt, c.lease = c, hello.Attempt, l
		t.streams++
	}
}

// detach parts a lease from its stream.
func (t *term) detach(l *lease) {
	if l.client == nil {
		return
	}
	for _, id := range slices.Sorted(maps.Keys(l.observers)) {
		t.unobserve(l, id)
	}
	t.abortTxnsOf(l)
	l.client.lease, l.client = nil, nil
	t.streams--
}

// acquire handles a new request of a stream, or one that it reports.
func (t *term) acquire(l *lease, id uint64, stake *api.Stake) {
	t.adoptClaims(l)
	if r := l.requests[id]; r != nil {
		// The stream broke, and with it went any of: a downgrade, a place, a grant, a revocation.
		r.attempt = l.attempt
		if stake.Shared {
			t.downgrade(r)
		}
		t.tell(r)
		return
	}
	r, why := t.newRequest(l, id, stake)
	switch {
	case why != nil:
		t.send(l.client, failed(id, why))
	case stake.Token != 0:
		t.restoreReported(r)
	default:
		if l.evicted[id] != nil {
			t.drop(l, id) // it never heard of that grant, so it has nothing to acknowledge
		}
		t.admit(r)
	}
}

// reported ends a report. What it did not mention, the client has given up.
func (t *term) reported(l *lease) {
	t.adoptClaims(l)
	for _, r := range l.sortedRequests() {
		if r.attempt != l.attempt {
			t.release(r)
		}
	}
	for _, id := range slices.Sorted(maps.Keys(l.evicted)) {
		if l.requests[id] == nil {
			t.drop(l, id)
		}
	}
	t.stopAwaiting(l)
}

// maxRenewals bounds what one lease can pile up behind a slow epoch check.
const maxRenewals = 16

func (t *term) renewStream(l *lease, id uint64) {
	// Clients renew less often as they grow in number, so that renewals cost at most
	// about 2,000 messages a second, until each renews only four times in a lease.
	const perStream = 500 * time.Microsecond
	crowd := max(t.streams, t.recovery.unreported)
	renewed := &api.Renewed{PaceNs: int64(min(max(time.Duration(crowd)*perStream, l.ttl()/10), l.ttl()/4)), Crowd: uint32(crowd)}
	if t.extend(l) {
		renewed.ValidNs = api.Trusted(l.ttl())
	}
	if c := l.client; l.renewals < maxRenewals {
		l.renewals++
		t.whenRenewed(l, func() {
			l.renewals--
			t.send(c, &api.Reply{Id: id, Kind: &api.Reply_Renewed{Renewed: renewed}})
		})
	}
}

func (t *term) goodbye(c *client) {
	l := c.lease
	nameless := l.mayClaim() && l.claims == nil && l.inherited == nil // it never had a claim, whose lapse might yet be lost
	t.detach(l)
	t.closeLease(l)
	confirm := func() { t.send(c, &api.Reply{Kind: &api.Reply_Ended{Ended: leaseEnded}}) }
	if nameless {
		confirm()
	} else {
		t.log.WhenDurable(confirm) // until then, a successor would hold its names back for a whole TTL
	}
}
