// Package clock orders events in a distributed system.
//
//   - [Lamport] is one counter. If a happened before b, a has the smaller time,
//     but not the other way round.
//   - [Vector] and [Dense] keep a counter for each process, and so tell exactly
//     whether two events are ordered or concurrent.
//   - [Hybrid] orders like a Lamport clock, with times that stay close to wall time.
//
// Every clock has Tick, for a local event or a send, and Receive, for a message.
// Neither allocates, except when a vector meets a process for the first time;
// nor do Merge and Compare. No clock is safe for concurrent use.
package clock

import (
	"encoding/binary"
	"errors"
)

// Order is how two events are related by happened-before.
type Order int

// The results of comparing two vectors.
const (
	Equal      Order = 0
	Before     Order = 1
	After      Order = 2
	Concurrent Order = Before | After
)

func (o Order) String() string {
	return [...]string{"equal", "before", "after", "concurrent"}[o&Concurrent]
}

// orderOf compares one entry. The union of these over all entries is the order
// of the vectors.
func orderOf(a, b uint64) Order {
	switch {
	case a < b:
		return Before
	case a > b:
		return After
	}
	return Equal
}

var errBinary = errors.New("clock: the binary form is truncated or corrupt")

// uvarints decodes data, all of which must be varints.
func uvarints(data []byte) ([]uint64, error) {
	var values []uint64
	for len(data) > 0 {
		v, n := binary.Uvarint(data)
		if n <= 0 {
			return nil, errBinary
		}
		values, data = append(values, v), data[n:]
	}
	return values, nil
}
