package simcluster

import (
	"testing"
	"time"

	"github.com/takt/takt/api"
)

func plainLock(id, lease uint64, stake *api.Stake) *api.Request {
	return &api.Request{Id: id, Kind: &api.Request_PlainLock{PlainLock: &api.PlainLock{Lease: &api.Lease{Id: lease}, Stake: stake, WaitNs: int64(time.Minute)}}}
}

func TestALockMayCrossTheUnlockOfAnEvictedOne(t *testing.T) {
	s := begin(t)
	h := s.plainHold("x", 10*second)
	s.answer(evict("x"))
	s.slowWrites(500*ms, func(e *api.Entry) bool { return e.GetKeep() != nil })
	other := s.call(s.s1, plainLock(7, h.lease, stake("y")))
	s.run(10 * ms)
	h.Unlock(func() {})
	s.run(second)
	s.expect(other().GetFailure().GetReason() == api.Reason_REASON_EVICTED, "the lock is refused, as its lease was not renewed")
}

func TestTheEvictionOfAGrantThatWasNeverHeardOfCostsNoLease(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 2*second), s.client("b", 10*second)
	other := s.hold(a.Lock("y"))
	s.claim(a, "x")
	s.Cut(s.s1.ID, a.ID)
	a.Lock("x")
	s.run(10 * ms)
	s.answer(evict("x"))
	next := b.Lock("x")
	s.run(200 * ms)
	s.failOver(s.s2)
	s.hold(next) // which has a place, while a has none and waits again
	s.run(4 * second)
	s.expect(other.Held(), "the lease is renewed")
}

func TestAMaximumHoldTimeOutlastsAnUpgradeAndADowngrade(t *testing.T) {
	s := begin(t)
	h := s.AddCaller("curl").Lock(&api.Stake{Names: []string{"x"}, Shared: true, MaxHoldNs: int64(2 * second)}, time.Minute, second, nil)
	s.await("a grant", second, h.Held)
	token := s.answer(plainLock(7, h.lease, &api.Stake{Names: []string{"x"}, Upgrades: h.Token})).GetGranted().GetToken()
	s.answer(&api.Request{Kind: &api.Request_PlainDowngrade{PlainDowngrade: &api.PlainGrant{Lease: h.lease, Token: token}}})
	s.run(3 * second)
	s.expect(s.usage().Activity.Evictions == 1, "the holder is evicted")
}

func TestAnOutageOfMostOfTheTTLCostsNoLock(t *testing.T) {
	for _, ttl := range []time.Duration{api.MinTTL, second, 3 * second, 10 * second} {
		for _, grace := range []time.Duration{0, ttl / 3} {
			for _, outage := range []time.Duration{ttl * 3 / 10, ttl*85/100 - 70*ms - grace} {
				for phase := range time.Duration(4) {
					s := begin(t)
					a := s.client("a", ttl)
					h := s.hold(a.Acquire(stake("x"), grace))
					s.run(ttl/5 + ttl*phase/40)
					s.isolate(a, s.Servers...) // in silence, so that the client's dials hang too
					s.run(outage)
					s.Heal()
					if s.run(ttl / 2); h.Why != nil {
						t.Errorf("with a TTL of %v and a grace of %v, an outage of %v: %s", ttl, grace, outage, h.Why.Message)
					}
				}
			}
		}
	}
}

func TestARestoredServerKnowsNoOldCoordinator(t *testing.T) {
	s := begin(t)
	s.run(100 * ms)
	backup := s.Engine.Backup()
	for _, server := range s.Servers {
		s.Crash(server.ID)
	}
	s.expect(s.Engine.Restore(backup) == nil, "the backup is restored")
	s.Restart(s.s2.ID)
	s.run(second)
	s.expect(s.s2.Machine.Coordinator().GetAddress() == "", "calls are not passed on to the cluster that was backed up, which may still run")
}

// While every tenth message breaks a connection, hardly a report gets through. That must do no lasting harm.
func TestTheServiceRecoversFromAHopelessNetwork(t *testing.T) {
	for seed := range uint64(10) {
		c := New(seed, Config{})
		s, calm := &script{Cluster: c, t: t}, c.Network
		c.Elect(100 * ms)
		a, b := c.AddWorker("a", 2*second, true), c.AddWorker("b", 2*second, true)
		c.Network.Loss, c.Network.Duplication, c.Network.Reorder = 0.1, 0.1, true
		s.run(20 * second)
		c.Network, a.Grants, b.Grants = calm, 0, 0
		s.await("grants to both", 10*second, func() bool { return a.Grants > 0 && b.Grants > 0 })
	}
}
