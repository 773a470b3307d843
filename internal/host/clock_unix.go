//go:build linux || darwin

package host

import (
	"time"

	"golang.org/x/sys/unix"
)

// Now reads the clock that leases are counted on. Unlike Go's monotonic clock it
// runs while the computer is suspended, so a laptop does not wake up still holding
// its locks. All processes on one computer share it.
func Now() time.Duration {
	var ts unix.Timespec
	if err := unix.ClockGettime(clockThroughSuspend, &ts); err != nil {
		panic("takt: cannot read the lease clock: " + err.Error())
	}
	return time.Duration(ts.Nano())
}
