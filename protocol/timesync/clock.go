package timesync

import "time"

// Reading is what a [Clock] shows.
//
// For a [Follower], the interval holds the sources' time. In a group it holds the
// clocks of a quorum, so any two members' intervals overlap, and their Times
// differ by no more than the sum of their bounds.
type Reading struct {
	// Time is the estimate. Once Synced it never decreases, so while it slews away
	// a large error it can lie outside the interval.
	Time time.Duration
	Interval
	// Synced is false, and the interval means nothing, until a round has succeeded.
	Synced bool
	// Stale says that no round has succeeded lately. The interval still holds, and
	// goes on widening.
	Stale bool
}

// Bound is the distance from Time to the farther end of the interval.
func (r Reading) Bound() time.Duration { return max(r.Latest-r.Time, r.Time-r.Earliest) }

// Clock turns local time into a [Reading]. It is a plain value: a host may copy
// it after each step and read the copy from any goroutine.
//
// Only Time uses the estimated drift. The interval widens at the worst rate that
// the Config allows, so a wrong estimate cannot make it miss.
type Clock struct {
	slew, widening PPM
	staleAfter     time.Duration

	// From local time since, the offset moves from from to to. Both move at trim.
	since, from, to time.Duration
	trim            PPM

	synced bool
	known  Sample // the last successful round
	anchor Sample // where the next estimate of drift is measured from
	drift  PPM
}

func newClock(c Config, now time.Duration, widening PPM) Clock {
	offset := c.Start - now
	return Clock{slew: c.Slew, widening: widening, staleAfter: c.StaleAfter, since: now, from: offset, to: offset}
}

// Read shows the clock at local time now, which must not precede its last step.
func (c *Clock) Read(now time.Duration) Reading {
	r := Reading{Time: now + c.offset(now), Synced: c.synced, Stale: true}
	if c.synced {
		r.Interval = c.known.at(now, c.widening).shift(now)
		r.Stale = now-c.known.At > c.staleAfter
	}
	return r
}

// Drift estimates how fast the local clock runs; it is negative for a slow one.
// It is zero until the rounds span enough time to tell.
func (c *Clock) Drift() PPM { return c.drift }

// offset follows whichever of two lines it meets first. Time rises along both, so
// it rises along the whole path, rounding included.
func (c *Clock) offset(now time.Duration) time.Duration {
	elapsed := now - c.since
	goal := c.to + c.trim.Of(elapsed)
	if c.from < c.to {
		return min(goal, c.from+(c.trim+c.slew).Of(elapsed))
	}
	return max(goal, c.from+(c.trim-c.slew).Of(elapsed))
}

func (c *Clock) slewTo(now, offset time.Duration) {
	c.since, c.from, c.to = now, c.offset(now), offset
}

func (c *Clock) jumpTo(now, offset time.Duration) {
	c.since, c.from, c.to = now, offset, offset
}

// learn takes the result of a successful round.
func (c *Clock) learn(s Sample, maxDrift PPM) {
	baseline := s.At - c.anchor.At
	switch {
	case !c.synced || !c.anchor.at(s.At, c.widening).overlaps(s.Interval):
		c.anchor = s // the sources have jumped, which is not drift
	case baseline >= time.Second && s.width()+c.anchor.width() <= maxDrift.Of(baseline)/5:
		// The samples' own errors now move the slope by a tenth of maxDrift at most.
		slope := PPM((c.anchor.Offset - s.Offset) * 1000 / (baseline / 1000))
		c.drift, c.anchor = max(-maxDrift, min(slope, maxDrift)), s
	}
	c.known, c.synced = s, true
}
