package clock

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// DefaultMaxAhead is the MaxAhead of a [Hybrid] that sets none.
const DefaultMaxAhead = 500 * time.Millisecond

// ErrTooFarAhead is the refusal of a stamp from a clock that runs too far ahead.
var ErrTooFarAhead = errors.New("clock: the stamp is too far ahead of this machine's time")

// Hybrid is a hybrid logical clock. Its times rise strictly, even if the wall clock
// is set back, and respect happened-before. The caller supplies the wall time,
// usually time.Now(). The zero value is ready to use.
type Hybrid struct {
	// MaxAhead is how far a received stamp may be ahead of the wall time. Without
	// a limit, one wrong clock would drag all the others along for good.
	MaxAhead time.Duration

	last HybridTime
}

// Last is the latest time that the clock has given or merged.
func (c *Hybrid) Last() HybridTime { return c.last }

// Tick counts a local event or a send, and returns its time.
func (c *Hybrid) Tick(now time.Time) HybridTime {
	switch wall := now.UnixNano(); {
	case wall > c.last.Wall:
		c.last = HybridTime{Wall: wall}
	case c.last.Logical == math.MaxUint32:
		c.last = HybridTime{Wall: c.last.Wall + 1}
	default:
		c.last.Logical++
	}
	return c.last
}

// Merge moves the clock up to t, without counting an event. It returns
// [ErrTooFarAhead], and moves nothing, if t is more than MaxAhead past now.
func (c *Hybrid) Merge(now time.Time, t HybridTime) error {
	limit := cmp.Or(c.MaxAhead, DefaultMaxAhead)
	if ahead := t.Time().Sub(now); ahead > limit {
		return fmt.Errorf("%w: by %v, and the limit is %v", ErrTooFarAhead, ahead, limit)
	}
	if c.last.Before(t) {
		c.last = t
	}
	return nil
}

// Receive counts the receipt of a message sent at t, and returns its time. It
// fails as Merge does.
func (c *Hybrid) Receive(now time.Time, t HybridTime) (HybridTime, error) {
	if err := c.Merge(now, t); err != nil {
		return HybridTime{}, err
	}
	return c.Tick(now), nil
}

// HybridTime is a reading of a [Hybrid] clock. The text and JSON form is
// "2027-01-04T12:00:00.5Z+3".
type HybridTime struct {
	Wall    int64  // the latest wall time heard of, in nanoseconds since 1970
	Logical uint32 // orders the events that share it
}

// Time is the wall part.
func (t HybridTime) Time() time.Time { return time.Unix(0, t.Wall).UTC() }

// Compare returns -1, 0 or +1 as t is before, equal to or after u.
func (t HybridTime) Compare(u HybridTime) int {
	return cmp.Or(cmp.Compare(t.Wall, u.Wall), cmp.Compare(t.Logical, u.Logical))
}

// Before reports whether t comes first.
func (t HybridTime) Before(u HybridTime) bool { return t.Compare(u) < 0 }

func (t HybridTime) String() string {
	return fmt.Sprintf("%s+%d", t.Time().Format(time.RFC3339Nano), t.Logical)
}

// MarshalText implements [encoding.TextMarshaler].
func (t HybridTime) MarshalText() ([]byte, error) { return []byte(t.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (t *HybridTime) UnmarshalText(text []byte) error {
	left, right, _ := strings.Cut(string(text), "Z+")
	wall, wallErr := time.Parse(time.RFC3339Nano, left+"Z")
	logical, logicalErr := strconv.ParseUint(right, 10, 32)
	parsed := HybridTime{wall.UnixNano(), uint32(logical)}
	if wallErr != nil || logicalErr != nil || !parsed.Time().Equal(wall) {
		return fmt.Errorf("clock: %q is not a hybrid time: want one such as 2027-01-04T12:00:00.5Z+3, from the years 1678 to 2261", text)
	}
	*t = parsed
	return nil
}

const (
	hybridSize = 12
	signBit    = 1 << 63
)

// MarshalBinary implements [encoding.BinaryMarshaler]. The 12 bytes sort as the
// times do, so they can be keys.
func (t HybridTime) MarshalBinary() ([]byte, error) {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, hybridSize), uint64(t.Wall)^signBit)
	return binary.BigEndian.AppendUint32(data, t.Logical), nil
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (t *HybridTime) UnmarshalBinary(data []byte) error {
	if len(data) != hybridSize {
		return errBinary
	}
	*t = HybridTime{int64(binary.BigEndian.Uint64(data) ^ signBit), binary.BigEndian.Uint32(data[8:])}
	return nil
}
