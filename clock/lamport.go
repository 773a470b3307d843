package clock

import (
	"cmp"
	"encoding/binary"
	"fmt"
	"strconv"
	"strings"
)

// Lamport is a scalar logical clock. The zero value has seen no event.
type Lamport uint64

// Tick counts a local event or a send, and returns its time.
func (c *Lamport) Tick() Lamport {
	*c++
	return *c
}

// Merge moves the clock up to t, without counting an event.
func (c *Lamport) Merge(t Lamport) { *c = max(*c, t) }

// Receive counts the receipt of a message sent at t, and returns its time.
func (c *Lamport) Receive(t Lamport) Lamport {
	c.Merge(t)
	return c.Tick()
}

// Stamp is a Lamport time and the process that gave it. The process breaks
// ties, so stamps are totally ordered. The text and JSON form is "8.2".
type Stamp struct {
	Time    Lamport
	Process int
}

// Compare returns -1, 0 or +1 as s is before, equal to or after t.
func (s Stamp) Compare(t Stamp) int {
	if s.Time != t.Time {
		return cmp.Compare(s.Time, t.Time)
	}
	return cmp.Compare(s.Process, t.Process)
}

// Before reports whether s comes first.
func (s Stamp) Before(t Stamp) bool { return s.Compare(t) < 0 }

func (s Stamp) String() string { return fmt.Sprintf("%d.%d", s.Time, s.Process) }

// MarshalText implements [encoding.TextMarshaler].
func (s Stamp) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (s *Stamp) UnmarshalText(text []byte) error {
	left, right, _ := strings.Cut(string(text), ".")
	t, timeErr := strconv.ParseUint(left, 10, 64)
	p, processErr := strconv.Atoi(right)
	if timeErr != nil || processErr != nil {
		return fmt.Errorf("clock: %q is not a stamp: want TIME.PROCESS, such as 8.2", text)
	}
	*s = Stamp{Lamport(t), p}
	return nil
}

// MarshalBinary implements [encoding.BinaryMarshaler].
func (s Stamp) MarshalBinary() ([]byte, error) {
	return binary.AppendUvarint(binary.AppendUvarint(nil, uint64(s.Time)), uint64(s.Process)), nil
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (s *Stamp) UnmarshalBinary(data []byte) error {
	v, err := uvarints(data)
	if err != nil || len(v) != 2 {
		return errBinary
	}
	*s = Stamp{Lamport(v[0]), int(v[1])}
	return nil
}
