package lab

import (
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func TestFingerprintsAreEqualOnlyForEqualValues(t *testing.T) {
	type value struct {
		a, b    string
		numbers []int
		table   map[int][]bool
		pointer *int
		boxed   any
	}
	small := rapid.IntRange(0, 1)
	values := rapid.Custom(func(t *rapid.T) value {
		word := rapid.SampledFrom([]string{"", "x", "\x01x"})
		return value{
			word.Draw(t, "a"), word.Draw(t, "b"),
			rapid.SliceOfN(small, 1, 2).Draw(t, "numbers"),
			rapid.MapOfN(small, rapid.SliceOfN(rapid.Bool(), 1, 2), 1, 2).Draw(t, "table"),
			rapid.Ptr(small, true).Draw(t, "pointer"),
			rapid.SampledFrom([]any{nil, 0, int8(0), ""}).Draw(t, "boxed"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		v, other := values.Draw(t, "v"), values.Draw(t, "other")
		for _, change := range []func(*value){
			func(w *value) { w.a, w.b = other.a, other.b },
			func(w *value) { w.numbers = other.numbers },
			func(w *value) { w.table = other.table },
			func(w *value) { w.pointer = other.pointer },
			func(w *value) { w.boxed = other.boxed },
		} {
			w := v
			if change(&w); (fingerprint(v) == fingerprint(w)) != reflect.DeepEqual(v, w) {
				t.Fatalf("%+v and %+v", v, w)
			}
		}
	})
}

func TestFingerprintSeesSharingAndSkipsTaggedFields(t *testing.T) {
	type node struct {
		left, right *node
		count       int `lab:"-"`
	}
	leaf, cycle := &node{}, &node{}
	cycle.left = cycle
	switch shared := fingerprint(node{leaf, leaf, 1}); {
	case shared != fingerprint(node{leaf, leaf, 2}):
		t.Error("a tagged field counts")
	case shared == fingerprint(node{leaf, &node{}, 1}), shared == fingerprint(*cycle):
		t.Error("the shape does not count")
	}
}
