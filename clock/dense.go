package clock

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
)

// Dense is a vector clock over processes numbered from 0, and is much faster than
// a [Vector]. Entries past its end count as 0. The zero value is ready to use.
//
// It is a slice: Clone it before sending it or keeping it as a stamp. The text
// and JSON form is [1,0,2].
type Dense []uint64

// At is the entry for a process.
func (d Dense) At(process int) uint64 {
	if process < len(d) {
		return d[process]
	}
	return 0
}

// Tick counts a local event or a send at the process self.
func (d *Dense) Tick(self int) {
	d.grow(self + 1)
	(*d)[self]++
}

// Merge takes the entry-wise maximum, without counting an event.
func (d *Dense) Merge(e Dense) {
	d.grow(len(e))
	own := (*d)[:len(e)]
	for i, count := range e {
		own[i] = max(own[i], count)
	}
}

// Receive counts the receipt, at the process self, of a message stamped e.
func (d *Dense) Receive(self int, e Dense) {
	d.Merge(e)
	d.Tick(self)
}

func (d *Dense) grow(n int) {
	if n > len(*d) {
		*d = append(*d, make(Dense, n-len(*d))...)
	}
}

// Compare tells how the event stamped d is related to the one stamped e.
func (d Dense) Compare(e Dense) Order {
	var o Order
	for i := range max(len(d), len(e)) {
		o |= orderOf(d.At(i), e.At(i))
	}
	return o
}

// Clone returns a copy.
func (d Dense) Clone() Dense { return slices.Clone(d) }

// Named returns the same time as a Vector, in which process i is names[i].
func (d Dense) Named(names []string) Vector {
	v := Vector{}
	for i, count := range d {
		if count > 0 {
			v[names[i]] = count
		}
	}
	return v
}

func (d Dense) String() string {
	text, _ := d.MarshalJSON() // a slice of numbers always encodes
	return string(text)
}

// MarshalJSON implements [json.Marshaler].
func (d Dense) MarshalJSON() ([]byte, error) {
	if d == nil {
		return []byte("[]"), nil
	}
	return json.Marshal([]uint64(d))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (d *Dense) UnmarshalJSON(text []byte) error {
	var entries []uint64
	if err := json.Unmarshal(text, &entries); err != nil {
		return fmt.Errorf("clock: want a vector such as [1,0,2]: %w", err)
	}
	*d = entries
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (d Dense) MarshalText() ([]byte, error) { return d.MarshalJSON() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Dense) UnmarshalText(text []byte) error { return d.UnmarshalJSON(text) }

// MarshalBinary implements [encoding.BinaryMarshaler].
func (d Dense) MarshalBinary() ([]byte, error) {
	var data []byte
	for _, count := range d {
		data = binary.AppendUvarint(data, count)
	}
	return data, nil
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (d *Dense) UnmarshalBinary(data []byte) error {
	entries, err := uvarints(data)
	if err == nil {
		*d = entries
	}
	return err
}
