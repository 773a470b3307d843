package clock

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
)

// Vector is a vector clock over named processes, which may come and go. A missing
// entry counts as 0, so {"a":0} equals {}. The zero value is ready to use.
//
// It is a map: Clone it before sending it or keeping it as a stamp. The text and
// JSON form is the object that ShiViz and GoVector use, {"a":1,"b":2}.
type Vector map[string]uint64

// Tick counts a local event or a send at the process self.
func (v *Vector) Tick(self string) { v.set(self, (*v)[self]+1) }

// Merge takes the entry-wise maximum, without counting an event.
func (v *Vector) Merge(w Vector) {
	for name, count := range w {
		if count > (*v)[name] {
			v.set(name, count)
		}
	}
}

// Receive counts the receipt, at the process self, of a message stamped w.
func (v *Vector) Receive(self string, w Vector) {
	v.Merge(w)
	v.Tick(self)
}

func (v *Vector) set(name string, count uint64) {
	if *v == nil {
		*v = Vector{}
	}
	(*v)[name] = count
}

// Forget drops a process that has left. Comparisons stay exact only among
// vectors that have all forgotten it, and only if its name is not used again.
func (v Vector) Forget(name string) { delete(v, name) }

// Compare tells how the event stamped v is related to the one stamped w.
func (v Vector) Compare(w Vector) Order {
	var o Order
	for name, count := range v {
		o |= orderOf(count, w[name])
	}
	for name, count := range w {
		o |= orderOf(v[name], count)
	}
	return o
}

// Clone returns a copy.
func (v Vector) Clone() Vector { return maps.Clone(v) }

// Dense returns the entries for names, in that order.
func (v Vector) Dense(names []string) Dense {
	d := make(Dense, len(names))
	for i, name := range names {
		d[i] = v[name]
	}
	return d
}

func (v Vector) String() string {
	text, _ := v.MarshalJSON() // a map of strings to numbers always encodes
	return string(text)
}

// MarshalJSON implements [json.Marshaler]. Names are sorted.
func (v Vector) MarshalJSON() ([]byte, error) {
	if v == nil {
		return []byte("{}"), nil
	}
	return json.Marshal(map[string]uint64(v))
}

// UnmarshalJSON implements [json.Unmarshaler].
func (v *Vector) UnmarshalJSON(text []byte) error {
	var entries map[string]uint64
	if err := json.Unmarshal(text, &entries); err != nil {
		return fmt.Errorf(`clock: want a vector such as {"a":1,"b":2}: %w`, err)
	}
	*v = entries
	return nil
}

// MarshalText implements [encoding.TextMarshaler].
func (v Vector) MarshalText() ([]byte, error) { return v.MarshalJSON() }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (v *Vector) UnmarshalText(text []byte) error { return v.UnmarshalJSON(text) }

// MarshalBinary implements [encoding.BinaryMarshaler]. Equal vectors give equal bytes.
func (v Vector) MarshalBinary() ([]byte, error) {
	var data []byte
	for _, name := range slices.Sorted(maps.Keys(v)) {
		if v[name] > 0 {
			data = append(binary.AppendUvarint(data, uint64(len(name))), name...)
			data = binary.AppendUvarint(data, v[name])
		}
	}
	return data, nil
}

// UnmarshalBinary implements [encoding.BinaryUnmarshaler].
func (v *Vector) UnmarshalBinary(data []byte) error {
	entries := Vector{}
	for len(data) > 0 {
		size, n := binary.Uvarint(data)
		if n <= 0 || size > uint64(len(data)-n) {
			return errBinary
		}
		name, rest := data[n:n+int(size)], data[n+int(size):]
		count, n := binary.Uvarint(rest)
		if n <= 0 {
			return errBinary
		}
		entries[string(name)], data = count, rest[n:]
	}
	*v = entries
	return nil
}
