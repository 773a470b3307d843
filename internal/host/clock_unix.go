//go:build linux || darwin

package host

import (
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// Now reads the clock that leases are counted on. Unlike Go's monotonic clock it
// runs while the computer is suspended, so a laptop does not wake up still holding
// its locks. All processes on one computer share it, to within microseconds.
func Now() time.Duration {
	now := time.Now()
	return lease.read(now.Sub(start), time.Duration(now.UnixNano()-start.UnixNano()))
}

var (
	start = time.Now()
	lease = leaseClock{system: throughSuspend, monotonic: func() time.Duration { return time.Since(start) }}
)

// leaseClock spares most readings a system call, which would be a fifth of the cost of a
// lock. It is Go's monotonic clock plus an offset that only a suspend changes. A suspend
// also moves the wall clock away from the monotonic one, which is cheap to notice.
type leaseClock struct {
	system, monotonic func() time.Duration
	last              atomic.Pointer[calibration]
}

type calibration struct {
	offset time.Duration // the system's clock less the monotonic one
	lead   time.Duration // the wall clock less the monotonic one
	until  time.Duration
}

const (
	tolerance        = 200 * time.Microsecond
	calibrationLasts = 20 * time.Millisecond // in case the wall clock is set back by as much as was slept
)

func (c *leaseClock) read(monotonic, wall time.Duration) time.Duration {
	for {
		last := c.last.Load()
		if last != nil && monotonic < last.until && (wall-monotonic-last.lead).Abs() < tolerance {
			return monotonic + last.offset
		}
		system := c.system()
		after := c.monotonic()
		if after-monotonic > tolerance {
			monotonic, wall = after, wall+after-monotonic // interrupted: the two readings are not of one instant
			continue
		}
		next := &calibration{offset: system - after, lead: wall - monotonic, until: after + calibrationLasts}
		if last != nil {
			next.offset = max(next.offset, last.offset) // each is an underestimate, and time never runs backwards
		}
		if c.last.CompareAndSwap(last, next) {
			return after + next.offset
		}
	}
}

func throughSuspend() time.Duration {
	var ts unix.Timespec
	if err := unix.ClockGettime(clockThroughSuspend, &ts); err != nil {
		panic("takt: cannot read the lease clock: " + err.Error())
	}
	return time.Duration(ts.Nano())
}
