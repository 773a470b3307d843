// Package timesync keeps a software clock close to other clocks, and knows how
// close.
//
// Four methods steer the one [Clock]:
//
//   - a [Follower] of one source is Cristian's algorithm;
//   - a Follower of several takes the region that a majority share (Marzullo);
//   - in [Berkeley], a daemon polls a group and corrects each member;
//   - in [Averaging], the members announce their times and each corrects itself.
//
// A time is a Duration since the Unix epoch. A local time is a reading of
// [protocol.Env.Now], and an offset is a time less the local time at that
// instant. The system's wall clock only ever gives a starting value, so setting
// it disturbs nothing.
package timesync

import (
	"cmp"
	"time"
)

// PPM is a rate in parts per million. The arithmetic is in integers so that a
// simulation gives the same result on any processor.
type PPM int64

const million = 1_000_000

// Of is that share of d, rounded toward zero.
func (r PPM) Of(d time.Duration) time.Duration {
	return d/million*time.Duration(r) + d%million*time.Duration(r)/million
}

// Config tunes a method. The zero value of a field stands for its default. All
// members of a group need the same Config, apart from Start.
type Config struct {
	// Start is the time at which the clock starts, usually the wall clock's.
	Start time.Duration
	// InUse says that the clock has been read already, so even its first
	// correction is slewed. Otherwise it may jump until it is first Synced.
	InUse bool

	// MaxDrift is the most that a local clock runs fast or slow. Every bound
	// rests on it. The default is 200.
	MaxDrift PPM
	// Slew is how much faster or slower the clock runs while it takes up a
	// correction, at most 500,000. The default is 100,000 for a Follower, and
	// four times MaxDrift in a group, whose bounds widen with it.
	Slew PPM

	// Period is the time between rounds. The default is 2 s.
	Period time.Duration
	// Window is how long a round waits for answers. The default is 1 s, or half
	// of Period if that is less.
	Window time.Duration
	// Retry is a Follower's first pause after a failed round, while it has no reading
	// yet. It doubles up to Period. The default is two Windows.
	Retry time.Duration
	// StaleAfter is how long the clock stays fresh with no successful round. The
	// default is five periods.
	StaleAfter time.Duration
	// Burst is how often a Follower asks each source in a round. It keeps the
	// answer with the shortest round trip. The default is 1.
	Burst int

	// Tolerance is how far a clock may be from the others before it is an outlier.
	// In a group the default is 1 s. For a Follower, zero means that honest sources
	// hold the true time within the error that they state. Anything more means
	// that they know no true time, and the Follower tracks their median.
	Tolerance time.Duration
	// Liars is how many members of a group may report false times; it must be
	// under a third of them. So many of the highest and of the lowest times are
	// left out of each average.
	Liars int
}

func (c Config) withDefaults() Config {
	c.MaxDrift = cmp.Or(c.MaxDrift, 200)
	c.Slew = min(cmp.Or(c.Slew, million/10), million/2)
	c.Period = cmp.Or(c.Period, 2*time.Second)
	c.Window = cmp.Or(c.Window, min(time.Second, c.Period/2))
	c.Retry = cmp.Or(c.Retry, 2*c.Window)
	c.StaleAfter = cmp.Or(c.StaleAfter, 5*c.Period)
	c.Burst = cmp.Or(c.Burst, 1)
	return c
}

// gain is the most that a clock running fast by ahead can gain on a local clock.
func (c Config) gain(ahead PPM) PPM {
	return (million+ahead)*million/(million-c.MaxDrift) - million + 1
}

// SyncPeriod is how often clocks that drift by up to r must be synchronised to
// agree within d.
func SyncPeriod(d time.Duration, r PPM) time.Duration {
	return d / time.Duration(2*r) * million
}
