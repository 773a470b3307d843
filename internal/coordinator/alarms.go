package coordinator

import (
	"math"
	"time"

	"github.com/tidwall/btree"
)

// alarms are timers that can be cancelled, as an Env's cannot. They ring on a tick.
type alarms struct {
	set   *btree.BTreeG[*alarm]
	count uint64
}

type alarm struct {
	at     time.Duration
	serial uint64
	ring   func()
}

func newAlarms() alarms {
	earlier := func(a, b *alarm) bool { return a.at < b.at || a.at == b.at && a.serial < b.serial }
	return alarms{set: btree.NewBTreeGOptions(earlier, btree.Options{NoLocks: true})}
}

func (t *term) after(d time.Duration, ring func()) *alarm {
	t.alarms.count++
	// Clients choose d, so the sum must not overflow.
	a := &alarm{at: t.now() + min(d, math.MaxInt64/2), serial: t.alarms.count, ring: ring}
	t.alarms.set.Set(a)
	return a
}

// cancel does nothing if a is nil or has rung.
func (s *alarms) cancel(a *alarm) {
	if a != nil {
		s.set.Delete(a)
	}
}

func (s *alarms) ring(now time.Duration) {
	for a, ok := s.set.Min(); ok && a.at <= now; a, ok = s.set.Min() {
		s.set.Delete(a)
		a.ring()
	}
}
