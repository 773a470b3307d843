package coordinator

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/locks"
)

// revocation is why r's holder has been told to let go, or nil.
func (r *request) revocation() *api.Failure { return cmp.Or(r.lease.evicted[r.id], r.unseated) }

// evict tells a holder to let go, and stops renewing its lease until it has. So the
// lock passes on when the holder has either answered or run out of time.
func (t *term) evict(r *request, why *api.Failure) {
	r = r.base()
	if l := r.lease; l.evicted[r.id] == nil && !l.expired {
		put(&l.evicted, r.id, why)
		t.activity.Evictions++
		t.log.Append(&api.Entry{Lease: l.Id, Request: r.id, Kind: &api.Entry_Evict{Evict: why}})
		t.tell(r)
	}
}

func (t *term) evictByName(c *client, request *api.EvictRequest) {
	keys := []locks.Key{{Name: request.Name}, leaderKey(request.Name)}
	if request.Space != api.Space_SPACE_LOCK {
		keys = []locks.Key{{Space: uint32(request.Space), Name: request.Name}}
	}
	t.whenKnown(func() {
		if !t.present(c) {
			return
		}
		t.announceGrants()
		reply := &api.EvictReply{}
		for _, key := range keys {
			for _, r := range t.holders(key, math.MaxInt) {
				if request.Token == 0 || request.Token == r.token || request.Token == r.base().token {
					t.evict(r, api.Fail(api.Reason_REASON_EVICTED, "evicted from %s", r.names()))
					reply.Evicted = append(reply.Evicted, t.party(r))
				}
			}
			if len(reply.Evicted) > 0 {
				t.conclude(c, &api.Reply{Kind: &api.Reply_Evict{Evict: reply}})
				return
			}
		}
		t.conclude(c, failed(0, api.Fail(api.Reason_REASON_NOT_FOUND, "%q has no such holder", request.Name)))
	}, keys...)
}

// limitHold arranges the eviction of a holder that has a maximum hold time.
func (t *term) limitHold(r *request) {
	if limit := time.Duration(r.stake.MaxHoldNs); limit > 0 {
		r.maxHold = t.after(limit-t.age(r), func() {
			t.evict(r, api.Fail(api.Reason_REASON_EVICTED, "evicted from %s after its maximum hold time of %v", r.names(), limit))
		})
	}
}

func leaderKey(name string) locks.Key {
	return locks.Key{Space: uint32(api.Space_SPACE_LEADER), Name: name}
}

// unseat asks the leader to make way. It keeps its lease meanwhile, so that it can
// take as long to stop as it needs.
func (t *term) unseat(leader *request, why *api.Failure) {
	if leader.unseated == nil {
		leader.unseated = why
		t.tell(leader)
	}
}

// preempt is called when r has joined an election.
func (t *term) preempt(r *request) {
	if r.stake.Space != api.Space_SPACE_LEADER {
		return
	}
	key := r.Keys[0]
	// The other waiters were compared with the leader when they, or it, came.
	rivals := slices.Values([]*locks.Request[*request]{&r.Request})
	if r.Held() {
		rivals = t.table.Waiters(key)
	}
	for leader := range t.table.Holders(key) {
		for rival := range rivals {
			if rival.Priority <= leader.Priority {
				break
			}
			if rival.Owner.stake.Preempt {
				t.unseat(leader.Owner, api.Fail(api.Reason_REASON_UNSEATED, "pre-empted by %s, of priority %d", rival.Owner.who(), rival.Owner.stake.Priority))
				break
			}
		}
	}
}

func (t *term) handover(c *client, request *api.HandoverRequest) {
	key := leaderKey(request.Name)
	t.whenKnown(func() {
		if !t.present(c) {
			return
		}
		t.announceGrants()
		candidates := slices.AppendSeq(slices.Collect(t.table.Holders(key)), t.table.Waiters(key))
		heir := findCandidate(candidates, request.To)
		if heir == nil {
			t.conclude(c, failed(0, api.Fail(api.Reason_REASON_NOT_FOUND, "no candidate for %q has the value, note or host %q", request.Name, request.To)))
			return
		}
		if heir.Waiting() {
			// At the highest priority it is not pre-empted again, until its term ends.
			for _, other := range candidates {
				if other.Waiting() && other.Priority == math.MaxInt64 {
					t.table.Reprioritize(other, int64(other.Owner.stake.Priority))
				}
			}
			t.table.Reprioritize(&heir.Request, math.MaxInt64)
			t.unseat(candidates[0].Owner, api.Fail(api.Reason_REASON_UNSEATED, "asked to hand over to %s", heir.who()))
		}
		t.conclude(c, done())
	}, key)
}

func findCandidate(candidates []*locks.Request[*request], label string) *request {
	for _, labelOf := range []func(*request) string{
		func(r *request) string { return r.stake.Value },
		func(r *request) string { return r.stake.Note },
		func(r *request) string { return r.lease.Host },
	} {
		for _, candidate := range candidates {
			if label != "" && labelOf(candidate.Owner) == label {
				return candidate.Owner
			}
		}
	}
	return nil
}
