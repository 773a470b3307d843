package simcluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/coordinator"
)

func TestAClaimedNameNeedsNoWrite(t *testing.T) {
	s := begin(t)
	a := s.client("a", 10*second)
	s.claim(a, "x")
	before := s.Engine.head
	for range 100 {
		s.claim(a, "x")
	}
	s.expect(s.Engine.head == before, "the journal is as it was")
}

func TestAForeseenNameIsClaimedWithTheLease(t *testing.T) {
	s := begin(t)
	a := s.AddClient("a", 10*second, "x")
	s.run(second)
	opened := s.Engine.head.Number
	s.hold(a.Lock("x"))
	s.expect(s.Engine.head.Number == opened, "the lock takes no write of its own")
	s.hold(a.Lock("y"))
	s.expect(s.Engine.head.Number == opened+1, "another name does")
}

func TestWaitersKeepTheirPlacesThroughAFailover(t *testing.T) {
	s := begin(t)
	h := s.hold(s.client("holder", 10*second).Lock("x"))
	var waiters []*Hold
	for i, ttl := range []time.Duration{10 * second, time.Minute, 10 * second, 10 * second} {
		c := s.client(fmt.Sprint("waiter", i), ttl)
		waiters = append(waiters, c.Lock("x"))
		s.run(100 * ms)
		s.Delay(c.ID, s.s2.ID, time.Duration(4-i)*50*ms) // so that they report in reverse
	}
	s.failOver(s.s2)
	for _, next := range waiters {
		h.Release()
		h = s.hold(next)
	}
}

func TestALockPassesOnAtCloseOrWithinATTL(t *testing.T) {
	s := begin(t)
	a, b, c := s.client("a", 10*second), s.client("b", 10*second), s.client("c", 10*second)
	s.hold(a.Lock("x"))
	second := b.Lock("x")
	s.run(100 * ms)
	a.Close()
	s.await("a grant after a clean exit", 5*ms, second.Held)
	s.Crash(b.ID)
	s.await("a grant after a crash", 10*time.Second+2*coordinator.Tick, c.Lock("x").Held)
}

func TestADeadClientHoldsUpNoNameForLong(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 30*second), s.client("b", 10*second)
	s.claim(a, "old")
	s.run(2 * coordinator.ClaimIdle)
	long := s.client("long", time.Minute)
	s.claim(long, "recent")
	s.Crash(a.ID)
	s.Crash(long.ID)
	s.failOver(s.s2)
	s.await("names with no standing claim", 100*ms, b.Acquire(stake("old", "recent"), 0).Held)
}

func TestCheckpointsBoundTheJournal(t *testing.T) {
	s := begin(t, Config{CheckpointAfter: 20})
	a := s.client("a", 10*second)
	held := s.hold(a.Lock("x"))
	plain := s.plainHold("y", time.Minute)
	for i := range 500 {
		s.claim(a, string(rune('ア'+i)))
	}
	s.run(2 * coordinator.ClaimIdle)
	s.expect(s.Engine.head.Number > 500 && len(s.Engine.records) < 100, "most records are gone")
	s.Crash(s.s2.ID)
	s.Restart(s.s2.ID)
	s.failOver(s.s2)
	s.run(second)
	s.expect(held.Held() && plain.Held() && s.usage().Holders == 2, "a server that starts from the checkpoint knows both holders")
}

func TestADeadlockThatFormsDuringRecoveryIsBroken(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	x, y := s.hold(a.Lock("x")), s.hold(b.Lock("y"))
	s.Crash(s.s1.ID)
	// The two inner requests come from other processes, as those of a nested `takt lock` do.
	s.Pause(a.ID)
	s.Pause(b.ID)
	s.takeOver(s.s2)
	first := s.client("in a", 10*second).Acquire(&api.Stake{Names: []string{"y"}, Inside: []uint64{x.Token}}, 0)
	last := s.client("in b", 10*second).Acquire(&api.Stake{Names: []string{"x"}, Inside: []uint64{y.Token}}, 0)
	s.run(100 * ms)
	s.Resume(a.ID)
	s.Resume(b.ID)
	s.run(second)
	s.expect(first.Why == nil && last.Why.GetReason() == api.Reason_REASON_DEADLOCK, "the younger is the one victim")
}

func TestAPeriodsRunSurvivesAFailover(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	hourly := &api.Stake{Names: []string{"cron"}, EveryNs: int64(time.Hour)}
	s.claim(a, "cron")
	// The grant is journalled, and lost on its way.
	s.Cut(s.s1.ID, a.ID)
	h := a.Acquire(hourly, 0)
	s.run(100 * ms)
	s.failOver(s.s2)
	s.hold(h).Release()
	late := b.Acquire(hourly, 0)
	s.run(second)
	s.expect(late.Why.GetReason() == api.Reason_REASON_ALREADY_RAN, "the period has had its run")
	s.s2.Skew = time.Hour
	s.hold(b.Acquire(hourly, 0))
}

func TestLimitsRefuseAndRecover(t *testing.T) {
	s := begin(t, Config{Limits: coordinator.Limits{Leases: 1, Requests: 2}})
	a := s.client("a", 10*second)
	first, _, third := s.hold(a.Lock("x")), s.hold(a.Lock("y")), a.Lock("z")
	plain := s.AddCaller("curl").Lock(try("w"), second, 0, nil)
	s.run(second)
	s.expect(third.Why.GetReason() == api.Reason_REASON_OVER_LIMIT && plain.Why.GetReason() == api.Reason_REASON_OVER_LIMIT, "both are refused")
	first.Release()
	s.hold(a.Lock("z"))
}

func TestNothingIsLeftWhenAllHaveGone(t *testing.T) {
	for seed := range uint64(30) {
		trial := NewTrial(seed)
		s := &script{Cluster: trial.Cluster, t: t}
		s.expect(trial.Run() == nil, "the trial passes")
		for _, c := range s.Clients {
			s.Crash(c.ID)
		}
		for _, c := range s.Callers {
			s.Crash(c.ID)
		}
		s.run(2*coordinator.MaxClaimTTL + 10*second)
		usage := s.usage()
		s.expect(usage.Leases == 0 && usage.Holders == 0 && usage.Waiters == 0 && usage.Unreported == 0, fmt.Sprint("the tables are empty: ", usage))
	}
}
