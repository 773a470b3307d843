package clock_test

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"maps"
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"

	"github.com/takt/takt/clock"
)

func TestLamportCorrectsClocksThatStepBy6And8And10(t *testing.T) {
	first, second, third := clock.Lamport(9*6), clock.Lamport(7*8), clock.Lamport(6*10)
	if got := second.Receive(third); got != 61 {
		t.Errorf("60 arriving at 56 gives %d, want 61", got)
	}
	second += 8
	if got := first.Receive(second); got != 70 {
		t.Errorf("69 arriving at 54 gives %d, want 70", got)
	}
}

func TestProcessBreaksTies(t *testing.T) {
	stamps := []clock.Stamp{{Time: 8, Process: 0}, {Time: 8, Process: 2}, {Time: 9, Process: 1}}
	for i, a := range stamps {
		for j, b := range stamps {
			if a.Before(b) != (i < j) {
				t.Errorf("%v before %v: %v", a, b, a.Before(b))
			}
		}
	}
}

func TestVectorExamples(t *testing.T) {
	for _, c := range []struct {
		v, w clock.Vector
		want clock.Order
	}{
		{clock.Vector{"a": 1, "b": 1}, clock.Vector{"b": 1, "c": 1, "d": 1}, clock.Concurrent},
		{clock.Vector{"a": 0}, clock.Vector{}, clock.Equal},
		{nil, clock.Vector{"a": 1}, clock.Before},
		{clock.Vector{"a": 2}, clock.Vector{"a": 1}, clock.After},
	} {
		if got := c.v.Compare(c.w); got != c.want {
			t.Errorf("%v is %v %v, want %v", c.v, got, c.w, c.want)
		}
	}
}

// The oracle is each event's causal past, kept as a set.
func TestClocksAgreeWithHappenedBefore(t *testing.T) {
	type event struct {
		past    map[int]bool
		lamport clock.Lamport
		vector  clock.Vector
		dense   clock.Dense
		hybrid  clock.Hybrid
	}
	names := []string{"a", "b", "c", "d"}
	for seed := range uint64(50) {
		r := rand.New(rand.NewPCG(seed, 0))
		latest, events := make([]event, len(names)), []event(nil)
		for i := range 40 {
			p := r.IntN(len(names))
			e, now := &latest[p], time.Unix(1e9, r.Int64N(10))
			past := map[int]bool{i: true}
			maps.Copy(past, e.past)
			e.past, e.vector, e.dense = past, e.vector.Clone(), e.dense.Clone()
			var sent event
			if i > 0 && r.IntN(2) == 0 {
				sent = events[r.IntN(i)]
			}
			maps.Copy(past, sent.past)
			e.lamport.Receive(sent.lamport)
			e.vector.Receive(names[p], sent.vector)
			e.dense.Receive(p, sent.dense)
			if _, err := e.hybrid.Receive(now, sent.hybrid.Last()); err != nil {
				t.Fatal(err)
			}
			events = append(events, *e)
		}
		for j, b := range events {
			for i, a := range events[:j] {
				want := clock.Concurrent
				if b.past[i] {
					want = clock.Before
				}
				if a.vector.Compare(b.vector) != want || a.vector.Dense(names).Compare(b.dense) != want || a.dense.Named(names).Compare(b.vector) != want {
					t.Fatalf("seed %d: %v and %v are not %v", seed, a.vector, b.vector, want)
				}
				if b.past[i] && (a.lamport >= b.lamport || !a.hybrid.Last().Before(b.hybrid.Last())) {
					t.Fatalf("seed %d: event %d is not stamped before its effect %d", seed, i, j)
				}
			}
		}
	}
}

func TestHybridRefusesAStampTooFarAhead(t *testing.T) {
	now := time.Unix(1e9, 0)
	c := clock.Hybrid{MaxAhead: time.Second}
	before := c.Tick(now)
	for _, wall := range []int64{now.UnixNano() + 1e9 + 1, math.MaxInt64} {
		if _, err := c.Receive(now, clock.HybridTime{Wall: wall}); !errors.Is(err, clock.ErrTooFarAhead) || c.Last() != before {
			t.Errorf("error %v, clock at %v", err, c.Last())
		}
	}
	full := clock.HybridTime{Wall: now.UnixNano() + 1e9, Logical: math.MaxUint32}
	if got, err := c.Receive(now, full); err != nil || !full.Before(got) {
		t.Errorf("after %v: %v, %v", full, got, err)
	}
}

func TestNoAllocation(t *testing.T) {
	var (
		l    clock.Lamport
		h    clock.Hybrid
		v, w = clock.Vector{"a": 1, "b": 1}, clock.Vector{"a": 1, "b": 1}
		d, e = make(clock.Dense, 2), make(clock.Dense, 2)
		now  = time.Unix(1e9, 0)
	)
	if n := testing.AllocsPerRun(100, func() {
		l.Receive(l.Tick())
		w.Tick("b")
		v.Receive("a", w)
		e.Tick(1)
		d.Receive(0, e)
		if _, err := h.Receive(now, h.Tick(now)); err != nil || v.Compare(w) != clock.After || d.Compare(e) != clock.After {
			t.Error("a receipt is not after its send")
		}
	}); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

type encodable interface {
	encoding.TextMarshaler
	encoding.TextUnmarshaler
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
}

func samples() map[string]encodable {
	return map[string]encodable{
		`"8.2"`:                      &clock.Stamp{Time: 8, Process: 2},
		`{"a":1,"b c":300}`:          &clock.Vector{"a": 1, "b c": 300},
		`[1,0,300]`:                  &clock.Dense{1, 0, 300},
		`"2001-09-09T01:46:40.5Z+3"`: &clock.HybridTime{Wall: 1e18 + 5e8, Logical: 3},
	}
}

func blank(like encodable) encodable {
	return reflect.New(reflect.TypeOf(like).Elem()).Interface().(encodable)
}

func TestEncodings(t *testing.T) {
	for want, c := range samples() {
		asJSON, _ := json.Marshal(c)
		text, _ := c.MarshalText()
		data, _ := c.MarshalBinary()
		a, b, d := blank(c), blank(c), blank(c)
		err := errors.Join(json.Unmarshal(asJSON, a), b.UnmarshalText(text), d.UnmarshalBinary(data))
		if err != nil || string(asJSON) != want || !reflect.DeepEqual([]encodable{a, b, d}, []encodable{c, c, c}) {
			t.Errorf("%s: JSON %s, decoded as %v, %v and %v: %v", want, asJSON, a, b, d, err)
		}
		if a.UnmarshalText([]byte("-1")) == nil || a.UnmarshalBinary(data[:len(data)-1]) == nil || !reflect.DeepEqual(a, c) {
			t.Errorf("%s: bad input was accepted, or changed it to %v", want, a)
		}
	}
}

func TestHybridBytesSortAsTimes(t *testing.T) {
	var last []byte
	for _, h := range []clock.HybridTime{{Wall: -1, Logical: 9}, {}, {Logical: 256}, {Wall: 1}} {
		data, _ := h.MarshalBinary()
		if bytes.Compare(last, data) >= 0 {
			t.Errorf("%v sorts too early", h)
		}
		last = data
	}
}

func FuzzDecode(f *testing.F) {
	for _, c := range samples() {
		text, _ := c.MarshalText()
		data, _ := c.MarshalBinary()
		f.Add(text)
		f.Add(data)
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		for _, c := range samples() {
			if c.UnmarshalText(input) != nil && c.UnmarshalBinary(input) != nil {
				continue
			}
			data, _ := c.MarshalBinary()
			err := c.UnmarshalBinary(data)
			if again, _ := c.MarshalBinary(); err != nil || !bytes.Equal(data, again) {
				t.Errorf("%v does not survive encoding: %v", c, err)
			}
		}
	})
}
