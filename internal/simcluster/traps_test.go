package simcluster

import (
	"fmt"
	"testing"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/coordinator"
	"github.com/takt/takt/internal/journal"
)

// Each test here is an interleaving that breaks a promise if one rule is missing.
// testdata/mutations.txt takes the rules out, and sees the tests fail.

func TestADeposedCoordinatorExtendsNoLease(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 2*second), s.client("b", 10*second)
	s.hold(a.Lock("x"))
	s.isolate(a, s.s2, s.s3)
	// An epoch check succeeds, and its answer is still on its way when later renewals arrive.
	s.Delay(s.Engine.ID, s.s1.ID, 900*ms)
	s.run(60 * ms)
	s.takeOver(s.s2)
	s.Cut(s.s1.ID, s.Engine.ID)
	s.run(20 * ms) // for b to move over
	s.hold(b.Lock("x"))
}

func TestADeposedCoordinatorAnswersNoRead(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	h := s.hold(a.Lock("x"))
	s.isolate(b, s.s2, s.s3)
	s.Separate(s.s1.ID, s.Engine.ID, a.ID)
	s.takeOver(s.s2)
	h.Release()
	s.run(100 * ms)
	list := s.call(s.s1, &api.Request{Kind: &api.Request_Locks{Locks: &api.LocksRequest{}}})
	tried := b.Acquire(try("x"), 0)
	s.run(second)
	s.expect(list() == nil, "the old coordinator lists no holder that has gone")
	s.expect(tried.Why == nil, "the old coordinator calls no free lock busy")
}

func TestAnExpiredLeaseStaysDead(t *testing.T) {
	s := begin(t)
	h := s.plainHold("x", 2*second)
	waiter := s.client("b", 10*second).Lock("x")
	s.await("the expiry", 3*second, s.slowWrites(300*ms, func(e *api.Entry) bool { return e.GetEnd() != nil }))
	h.Renew()
	s.hold(waiter)
	s.run(second)
	s.expect(h.Why.GetReason() == api.Reason_REASON_LEASE_ENDED, "the renewal is refused")
}

func TestAnExpiryIsDurableBeforeTheNextGrant(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 2*second), s.client("b", 20*second)
	h := s.hold(a.Lock("x"))
	b.Lock("x")
	s.run(100 * ms)
	// The old coordinator hears no more from a, which is renewing with the new one.
	s.isolate(b, s.s2, s.s3)
	s.Separate(s.s1.ID, s.Engine.ID, a.ID)
	s.takeOver(s.s2)
	s.run(4 * second)
	s.expect(h.Held(), "the holder keeps its lock")
}

func TestADeposedCoordinatorPromisesNoPlace(t *testing.T) {
	s := begin(t)
	a, b, c := s.client("a", 10*second), s.client("b", 10*second), s.client("c", 10*second)
	s.claim(c, "x")
	h := s.hold(a.Lock("x"))
	s.isolate(c, s.s2, s.s3)
	s.Separate(s.s1.ID, s.Engine.ID)
	s.takeOver(s.s2)
	s.run(20 * ms)
	early := b.Lock("x")
	s.run(200 * ms)
	c.Lock("x") // at the old coordinator
	s.run(200 * ms)
	s.Heal()
	s.run(4 * second)
	h.Release()
	s.await("a grant to the earlier waiter", second, early.Held)
}

func TestALateWriteLandsOnlyOnce(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	first := true
	s.Engine.Delay = func(op *journal.Op) time.Duration {
		if op.Kind == journal.Append && first {
			first = false
			return 2 * opTimeout
		}
		return 0
	}
	s.hold(a.Lock("x")) // by the second attempt at the write
	s.hold(a.Lock("y"))
	s.run(2 * opTimeout)
	s.isolate(a, s.s2, s.s3)
	s.Crash(s.s2.ID)
	s.Restart(s.s2.ID)
	s.failOver(s.s2)
	s.hold(b.Acquire(stake("x", "y"), 0))
	for i, record := range s.Engine.Backup() {
		s.expect(record.Number == uint64(i+1), "each record is there once, in order")
	}
}

func TestAWriteInDoubtIsNotDurable(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	s.slowWrites(time.Hour, func(e *api.Entry) bool { return e.GetClaim() != nil })
	h := a.Lock("x")
	s.run(3 * opTimeout)
	s.expect(!h.Held(), "nothing is granted on a claim that has not landed")
	s.Engine.Delay = nil
	s.hold(h)
	s.isolate(a, s.s2, s.s3)
	s.failOver(s.s2)
	s.hold(b.Lock("x"))
}

func TestAClientNeverGoesBackToAnOlderEpoch(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 4*second)
	s.claim(a, "x")
	s.claim(b, "x")
	s.Separate(s.s1.ID, s.Engine.ID)
	s.takeOver(s.s2)
	s.run(20 * ms) // for both to report
	s.hold(a.Lock("x"))
	s.isolate(b, s.s2, s.s3)
	h := b.Lock("x") // which the first server, still in office as it thinks, has free
	s.run(8 * second)
	s.expect(h.Token == 0, "the old coordinator is not asked")
}

func TestAReportRetiresNoClaim(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	s.hold(a.Lock("x"))
	s.failOver(s.s2)
	s.run(2 * coordinator.ClaimIdle)
	s.isolate(a, s.s3)
	s.failOver(s.s3)
	s.hold(b.Lock("x"))
}

func TestAClaimInUseDoesNotLapse(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	s.claim(a, "x")
	s.hold(a.Lock("x"))
	s.run(2 * coordinator.ClaimIdle)
	s.isolate(a, s.s2, s.s3)
	s.failOver(s.s2)
	s.hold(b.Lock("x"))
}

func TestALapsingClaimIsNotUsed(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	s.claim(a, "x")
	s.await("the lapse", 2*coordinator.ClaimIdle, s.slowWrites(300*ms, func(e *api.Entry) bool { return e.GetLapse() != nil }))
	s.hold(a.Lock("x"))
	s.run(second)
	s.isolate(a, s.s2, s.s3)
	s.failOver(s.s2)
	s.hold(b.Lock("x"))
}

func TestAFamilysClaimCoversAllItsNames(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	for i := range 20 {
		s.claim(a, fmt.Sprint("job/", i))
	}
	before := s.Engine.head
	s.hold(a.Lock("job/99"))
	s.expect(s.Engine.head == before, "a new name of the family needs no write")
	s.isolate(a, s.s2, s.s3)
	s.failOver(s.s2)
	s.await("a name of another family", 200*ms, b.Lock("task/99").Held)
	s.hold(b.Lock("job/99"))
}

func TestATryWaitsForTheReports(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	s.claim(a, "nightly")
	s.Pause(a.ID)
	s.failOver(s.s2)
	h := b.Acquire(try("nightly"), 0)
	s.run(second)
	s.Resume(a.ID)
	s.await("the free lock", second, h.Held)
}

func TestAPlainGrantIsDurableBeforeItIsAnswered(t *testing.T) {
	s := begin(t)
	a := s.client("a", 10*second)
	first := s.hold(a.Lock("x"))
	h := s.AddCaller("curl").Lock(stake("x"), 10*second, time.Minute, nil)
	s.run(200 * ms)
	s.slowWrites(time.Hour, func(e *api.Entry) bool { return e.GetKeep().GetToken() != 0 })
	first.Release()
	s.run(200 * ms)
	s.expect(h.Token == 0, "the grant waits for its write")
}

func TestAPlainReleaseIsDurableBeforeTheNextGrant(t *testing.T) {
	s := begin(t)
	a := s.client("a", 10*second)
	h := s.plainHold("x", 10*second)
	next := a.Lock("x")
	s.run(200 * ms)
	s.slowWrites(time.Hour, func(e *api.Entry) bool { return e.GetDrop() != nil })
	h.Unlock(func() {})
	s.run(200 * ms)
	s.expect(next.Token == 0, "the grant waits, or a successor would answer a late retry of the first with its old grant")
}

func TestAnAbandonedGrantOfAnExpiringLeaseIsFencedToo(t *testing.T) {
	s := begin(t)
	a, curl := s.client("a", 10*second), s.AddCaller("curl")
	first := s.hold(a.Lock("x"))
	curl.Lock(stake("x"), second, time.Minute, nil)
	s.run(200 * ms)
	s.Crash(curl.ID)
	next := a.Lock("x")
	s.run(100 * ms)
	s.failOver(s.s2)
	first.Release() // to a request whose lease expires before the wait for its caller ends
	s.slowWrites(time.Hour, func(e *api.Entry) bool { return e.GetEnd() != nil })
	s.run(4 * second)
	s.expect(next.Token == 0, "the next grant waits for the lease's end")
}

func TestAnEvictedHolderIsWaitedFor(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 4*second), s.client("b", 10*second)
	h := s.hold(a.Acquire(stake("x"), second)) // which it never releases
	next := b.Lock("x")
	s.Pause(a.ID)
	s.expect(s.answer(evict("x")).GetEvict() != nil, "the holder is evicted")
	s.Cut(s.s1.ID, a.ID)
	s.failOver(s.s2)
	s.Resume(a.ID)
	s.await("the next grant", 5*second, next.Held)
	s.expect(h.Why.GetReason() == api.Reason_REASON_EVICTED, "the holder was told")
}

func TestARestoredClusterWaitsAndStartsHigher(t *testing.T) {
	s := begin(t, Config{MaxTTL: 10 * second})
	backup := s.Engine.Backup()
	s.run(5 * second)
	s.failOver(s.s2)
	a := s.client("a", 10*second)
	s.hold(a.Lock("x"))
	for _, server := range s.Servers {
		s.Crash(server.ID)
	}
	s.isolate(a, s.Servers...)
	s.expect(s.Engine.Restore(backup) == nil, "the backup is restored")
	s.s3.Skew = -3 * second // at its takeover, its clock is behind the last token
	s.Restart(s.s3.ID)
	s.takeOver(s.s3)
	s.hold(s.client("b", 10*second).Lock("x"))
}

func TestTokensRiseWhenTheWallClockFalls(t *testing.T) {
	s := begin(t)
	a := s.client("a", 10*second)
	s.claim(a, "x")
	s.s2.Skew, s.s3.Skew = -time.Hour, -time.Hour
	// The second coordinator's ceiling never lands.
	s.slowWrites(time.Hour, func(e *api.Entry) bool { return e.GetCeiling() != 0 })
	s.failOver(s.s2)
	h := a.Lock("x")
	s.run(200 * ms)
	h.Release()
	s.Engine.Delay = nil
	s.failOver(s.s3)
	s.hold(a.Lock("x"))
}

func TestACancelledWaitGivesBackAGrantThatCrossedIt(t *testing.T) {
	s := begin(t)
	a, b := s.client("a", 10*second), s.client("b", 10*second)
	first, crossed := s.hold(a.Lock("x")), b.Lock("x")
	s.run(100 * ms)
	s.Delay(s.s1.ID, b.ID, 100*ms)
	first.Release()
	s.run(10 * ms)
	crossed.Release()
	s.await("the lock, with no ghost in it", second, a.Lock("x").Held)
}

func TestARepeatedReleaseFreesNoLaterGrant(t *testing.T) {
	s := begin(t)
	first := s.plainHold("x", 10*second)
	first.Unlock(func() {})
	s.run(100 * ms)
	again := &api.PlainLock{Lease: &api.Lease{Id: first.lease}, Stake: try("x")}
	s.expect(s.answer(&api.Request{Id: 7, Kind: &api.Request_PlainLock{PlainLock: again}}).GetGranted() != nil, "the same lease locks again")
	first.Unlock(func() {})
	s.run(100 * ms)
	s.expect(s.usage().Holders == 1, "the later grant stands")
}

func TestAPausedStandbyNeverLeads(t *testing.T) {
	for seed := range uint64(8) { // which decides whether it finds its timers or its messages first
		c := New(seed, Config{})
		s := &script{c, t, c.Servers[0], c.Servers[1], c.Servers[2]}
		s.takeOver(s.s1)
		election := &api.Stake{Space: api.Space_SPACE_LEADER, Names: []string{"e"}}
		leader := s.hold(s.client("a", 10*second).Acquire(election, 0))
		b := s.client("b", 2*second)
		sleeper := b.Acquire(election, 0)
		s.run(100 * ms)
		s.Pause(b.ID)
		leader.Release() // and the grant waits for b to wake
		s.hold(s.client("c", 10*second).Acquire(election, 0))
		s.Resume(b.ID)
		s.run(second)
		s.expect(sleeper.Token == 0 && sleeper.Why.GetReason() == api.Reason_REASON_LEASE_ENDED, "it is told that its lease ended, and of no grant")
	}
}

func TestASlowClockGivesUpInTime(t *testing.T) {
	s := begin(t)
	s.Drift(s.s1.ID, 9900)
	a, b := s.client("a", 20*second), s.client("b", 20*second)
	s.Drift(a.ID, -9900)
	s.hold(a.Lock("x"))
	s.run(5 * second)
	s.Pause(a.ID) // so that only its clock can tell it
	s.hold(b.Lock("x"))
}
