package timekeeper

import (
	"fmt"
	"time"
)

// Time is a reading; takt.Time documents it. It is small enough to be returned
// in registers, which three time.Time values are not.
type Time struct {
	time, earliest, latest time.Duration // since the Unix epoch
	stale                  bool
}

func (t Time) Time() time.Time      { return time.Unix(0, int64(t.time)) }
func (t Time) Earliest() time.Time  { return time.Unix(0, int64(t.earliest)) }
func (t Time) Latest() time.Time    { return time.Unix(0, int64(t.latest)) }
func (t Time) Bound() time.Duration { return max(t.latest-t.time, t.time-t.earliest) }
func (t Time) Stale() bool          { return t.stale }

func (t Time) String() string {
	text := fmt.Sprintf("%s ± %v", t.Time().UTC().Format("2006-01-02T15:04:05.000000Z"), t.Bound().Round(time.Microsecond))
	if t.stale {
		text += " (stale)"
	}
	return text
}
