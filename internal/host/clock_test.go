//go:build linux || darwin

package host

import (
	"testing"
	"time"
)

func TestTheLeaseClockCountsASuspend(t *testing.T) {
	var monotonic, slept, wallStep time.Duration
	c := leaseClock{system: func() time.Duration { return time.Hour + monotonic + slept }, monotonic: func() time.Duration { return monotonic }}
	check := func(after string) {
		t.Helper()
		if got := c.read(monotonic, monotonic+slept+wallStep); got != c.system() {
			t.Fatalf("after %s it reads %v, want %v", after, got, c.system())
		}
	}
	check("its start")
	monotonic += time.Millisecond
	check("a moment")
	slept += time.Minute
	check("a suspend")
	wallStep -= time.Hour
	check("the wall clock was set back")
	slept, wallStep, monotonic = slept+time.Minute, wallStep-time.Minute, monotonic+calibrationLasts
	check("a suspend that the wall clock hid")
}

func TestNowFollowsTheSystemsClock(t *testing.T) {
	var last time.Duration
	for range 10_000 {
		before, now, after := throughSuspend(), Now(), throughSuspend()
		if now < last || now < before-time.Millisecond || now > after+time.Millisecond {
			t.Fatalf("%v after %v, and between %v and %v", now, last, before, after)
		}
		last = now
	}
}
