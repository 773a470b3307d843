// Package timekeeper runs the clocks of protocol/timesync in real time. A
// [Follower] polls real sources, and a [Face] shows a clock to any goroutine.
package timekeeper

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/protocol/timesync"
)

// firstReading is how long Now waits for a clock that has never been set.
const firstReading = 5 * time.Second

// Face shows a machine's clock without taking the machine's lock.
type Face struct {
	clock atomic.Pointer[timesync.Clock] // nil until it is synced, and after Close
	shown atomic.Int64                   // the latest Time that anyone has read

	mu          sync.Mutex
	trouble     error // why the last round that failed did so
	set, closed chan struct{}
}

// NewFace returns a face that shows nothing yet.
func NewFace() *Face {
	return &Face{trouble: errors.New("nobody has answered"), set: make(chan struct{}), closed: make(chan struct{})}
}

// Show publishes the clock as it is after a step.
func (f *Face) Show(c timesync.Clock) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if c.Read(quickNow()).Synced && !isClosed(f.closed) && f.clock.Swap(&c) == nil {
		close(f.set)
	}
}

// Explain records why there is no time, for the error of a call that gives up.
func (f *Face) Explain(trouble error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.trouble = trouble
}

// Close fails all calls, present and future.
func (f *Face) Close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if !isClosed(f.closed) {
		f.clock.Store(nil)
		close(f.closed)
	}
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// Read shows the clock, if it is synced.
func (f *Face) Read() (Time, bool) {
	c := f.clock.Load()
	if c == nil {
		return Time{}, false
	}
	r := c.Read(quickNow())
	return Time{f.advance(r.Time), r.Earliest - Resolution, r.Latest + Resolution, r.Stale}, true
}

// advance returns t, or a later time that has been shown already. A reader may still
// hold the last copy of the clock when the next has begun to slew, and two readings of
// local time may be out of order by its error.
func (f *Face) advance(t time.Duration) time.Duration {
	t = t.Truncate(time.Microsecond) // so that busy readers seldom write, and do not contend
	for {
		if shown := f.shown.Load(); shown >= int64(t) {
			return time.Duration(shown)
		} else if f.shown.CompareAndSwap(shown, int64(t)) {
			return t
		}
	}
}

// Now is Read, but waits a few seconds for a first reading.
func (f *Face) Now() (Time, error) {
	if t, ok := f.Read(); ok {
		return t, nil
	}
	select {
	case <-f.set:
	case <-f.closed:
	case <-time.After(firstReading):
	}
	if t, ok := f.Read(); ok {
		return t, nil
	}
	if isClosed(f.closed) {
		return Time{}, grant.ErrClosed
	}
	return Time{}, grant.Errorf(grant.ErrUnavailable, "the time is not known yet: %v", f.Trouble())
}

// Trouble says why the clock is not synced, or is stale.
func (f *Face) Trouble() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.trouble
}

// WaitUntil returns once the whole interval is after t.
func (f *Face) WaitUntil(ctx context.Context, t time.Time) error {
	for {
		// Naps are short, because a correction or a suspend moves the clock but no timer.
		nap, set := time.Second, f.set
		if now, ok := f.Read(); ok {
			if now.Earliest().After(t) {
				return nil
			}
			nap, set = min(nap, t.Sub(now.Earliest())), nil
		}
		select {
		case <-time.After(nap):
		case <-set:
		case <-f.closed:
			return grant.ErrClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}
