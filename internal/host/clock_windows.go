package host

import (
	"time"

	"golang.org/x/sys/windows"
)

// Now reads the clock that leases are counted on. It runs while the computer is
// suspended, and all processes on one computer share it.
func Now() time.Duration { return windows.DurationSinceBoot() }
