package takt

import (
	"context"
	"time"

	"github.com/takt/takt/internal/timekeeper"
)

// Time is a reading of a cluster's or a group's clock: an estimate, and an interval
// that says how wrong it can be. If one reading's Latest is before another's
// Earliest, it was taken first, whichever machines took them.
type Time timekeeper.Time

// Time is the estimate, in whole microseconds. It never decreases from one reading to
// the next, so if the servers' clocks are set back it lies beyond Latest for a while.
func (t Time) Time() time.Time { return timekeeper.Time(t).Time() }

// Earliest is a time that has certainly come.
func (t Time) Earliest() time.Time { return timekeeper.Time(t).Earliest() }

// Latest is a time that has certainly not passed.
func (t Time) Latest() time.Time { return timekeeper.Time(t).Latest() }

// Bound is the most that the estimate is wrong by.
func (t Time) Bound() time.Duration { return timekeeper.Time(t).Bound() }

// Stale says that the clock has not been checked for ten seconds. The interval
// still holds, and goes on widening.
func (t Time) Stale() bool { return timekeeper.Time(t).Stale() }

// String gives the estimate in UTC, with its bound.
func (t Time) String() string { return timekeeper.Time(t).String() }

// Now reads the cluster's time, which is the median of its servers' clocks.
//
// The first call starts a clock that follows the service, and waits up to five
// seconds for its first reading before it fails with [ErrUnavailable]. After one
// success Now touches no network, and fails only with [ErrClosed].
func (c *Client) Now() (Time, error) {
	t, err := c.session.Clock().Now()
	return Time(t), err
}

// WaitUntil returns once t has certainly passed by the cluster's time. It waits
// through an outage, for as long as ctx allows.
func (c *Client) WaitUntil(ctx context.Context, t time.Time) error {
	return c.session.Clock().WaitUntil(ctx, t)
}
