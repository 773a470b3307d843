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
