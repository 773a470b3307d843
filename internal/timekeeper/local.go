package timekeeper

import (
	"runtime"
	"sync/atomic"
	"time"

	"github.com/takt/takt/internal/host"
)

// Resolution is how far a reading of one of this machine's clocks may be out.
var Resolution = func() time.Duration {
	if runtime.GOOS == "windows" {
		return 32 * time.Millisecond // two ticks of its clock
	}
	return pairing
}()

// pairing is how closely two clocks must be read to count as read together.
const pairing = 10 * time.Microsecond

// instant is one moment on Go's two clocks and on [host.Now].
type instant struct {
	monotonic   time.Time
	wall, local time.Duration
	error       time.Duration // of local
}

func readClocks() instant {
	before, t, after := host.Now(), time.Now(), host.Now()
	half := (after - before) / 2
	return instant{t, time.Duration(t.UnixNano()), before + half, half}
}

var anchor atomic.Pointer[instant]

// quickNow is [host.Now] without its system call, which alone costs 200 ns. Go's
// monotonic clock is cheap but stops during a suspend. The wall clock does not, so
// for as long as the two have advanced alike there has been none.
func quickNow() time.Duration {
	if a := anchor.Load(); a != nil {
		t := time.Now()
		elapsed := t.Sub(a.monotonic)
		if (time.Duration(t.UnixNano()) - a.wall - elapsed).Abs() <= pairing/2 {
			return a.local + elapsed
		}
	}
	if a := readClocks(); a.error <= pairing/2 {
		anchor.Store(&a)
	}
	return host.Now()
}
