package timesync

import "time"

// Interval is a range of times or of offsets, with both ends included.
type Interval struct{ Earliest, Latest time.Duration }

// Contains reports whether t is in the interval.
func (i Interval) Contains(t time.Duration) bool { return i.Earliest <= t && t <= i.Latest }

func (i Interval) width() time.Duration           { return i.Latest - i.Earliest }
func (i Interval) middle() time.Duration          { return i.Earliest + i.width()/2 }
func (i Interval) overlaps(j Interval) bool       { return i.Earliest <= j.Latest && j.Earliest <= i.Latest }
func (i Interval) shift(d time.Duration) Interval { return Interval{i.Earliest + d, i.Latest + d} }
func (i Interval) widen(d time.Duration) Interval { return Interval{i.Earliest - d, i.Latest + d} }
func (i Interval) hull(j Interval) Interval {
	return Interval{min(i.Earliest, j.Earliest), max(i.Latest, j.Latest)}
}

// Sample is what is known of another clock's offset at one local time.
type Sample struct {
	At        time.Duration // local time
	Offset    time.Duration // the best guess
	Interval                // where the offset certainly is
	RoundTrip time.Duration // time on the network, if one exchange gave the sample
}

// Bound is the most that Offset can be wrong by.
func (s Sample) Bound() time.Duration { return max(s.Latest-s.Offset, s.Offset-s.Earliest) }

// rounding covers the nanoseconds that integer rates lose.
const rounding = 4 * time.Nanosecond

// at is the interval at another local time, if the clocks part at up to rate.
func (s Sample) at(now time.Duration, rate PPM) Interval {
	return s.widen(rate.Of((now - s.At).Abs()) + rounding)
}

// Exchange is one question to another clock and its answer.
type Exchange struct {
	Asked time.Duration // the asker's local time when it asked: Cristian's T0
	Held  time.Duration // how long the other side took to answer: I
	Time  time.Duration // the other side's time when it answered
	Error time.Duration // how far that may be from the true time, by its own account
}

// Past these limits an answer is nonsense, and sums of times could overflow.
const (
	maxTime  = 1 << 62 // the year 2116
	maxError = 24 * time.Hour
)

// Sample is Cristian's estimate from an answer that arrived at local time now, if
// the two clocks part at up to rate. The answer is guessed to have taken half of
// the round trip, but may have taken all of it or none. Sample reports false for
// an answer that cannot be right.
func (e Exchange) Sample(now time.Duration, rate PPM) (Sample, bool) {
	elapsed := now - e.Asked
	slack := rate.Of(elapsed) + rounding
	if e.Asked < 0 || elapsed < 0 || e.Held < 0 || e.Held > elapsed+slack ||
		e.Time < 0 || e.Time > maxTime || e.Error < 0 || e.Error > maxError {
		return Sample{}, false
	}
	trip, least := elapsed-e.Held, e.Time-now
	return Sample{
		At:        now,
		Offset:    least + max(trip, 0)/2,
		Interval:  Interval{least, least + trip + slack}.widen(e.Error),
		RoundTrip: max(trip, 0),
	}, true
}
