package txn

import (
	"fmt"

	"github.com/tidwall/btree"
)

// Span is the keys from From up to but not including To, in byte order. An empty
// To is no end, so the zero Span is all keys.
type Span struct{ From, To string }

// Prefix is the span of the keys that start with prefix.
func Prefix(prefix string) Span {
	for i := len(prefix) - 1; i >= 0; i-- {
		if prefix[i] != 0xff {
			return Span{prefix, prefix[:i] + string([]byte{prefix[i] + 1})}
		}
	}
	return Span{From: prefix}
}

// Only is the span of one key.
func Only(key string) Span { return Span{key, key + "\x00"} }

// After is the part of s that follows key.
func (s Span) After(key string) Span { return Span{max(s.From, Only(key).To), s.To} }

// Contains reports whether key is in s.
func (s Span) Contains(key string) bool { return key >= s.From && s.reaches(key) }

// Empty reports whether no key is in s.
func (s Span) Empty() bool { return !s.reaches(s.From) }

func (s Span) reaches(key string) bool { return s.To == "" || key < s.To }

func (s Span) String() string {
	if s.To == "" {
		return fmt.Sprintf("[%q, end)", s.From)
	}
	return fmt.Sprintf("[%q, %q)", s.From, s.To)
}

// within yields the entries of tree that are in s.
func within[V any](tree *btree.Map[string, V], s Span) func(func(string, V) bool) {
	return func(yield func(string, V) bool) {
		tree.Ascend(s.From, func(key string, v V) bool { return s.reaches(key) && yield(key, v) })
	}
}

// floor is the last entry of tree that is not after key.
func floor[V any](tree *btree.Map[string, V], key string) (at string, value V, ok bool) {
	tree.Descend(key, func(k string, v V) bool {
		at, value, ok = k, v, true
		return false
	})
	return at, value, ok
}

// keySet is an ordered set of keys.
type keySet struct{ btree.Set[string] }

func (k *keySet) meets(s Span) (found bool) {
	k.Ascend(s.From, func(key string) bool {
		found = s.reaches(key)
		return false
	})
	return found
}

// spanSet is a union of spans.
type spanSet struct {
	ends btree.Map[string, string] // From to To; no two touch
}

func (u *spanSet) all(yield func(Span) bool) {
	u.ends.Scan(func(from, to string) bool { return yield(Span{from, to}) })
}

func (u *spanSet) empty() bool { return u.ends.Len() == 0 }

func (u *spanSet) contains(key string) bool {
	if u.empty() {
		return false
	}
	from, to, ok := floor(&u.ends, key)
	return ok && Span{from, to}.reaches(key)
}

func (u *spanSet) covers(s Span) bool {
	_, to, ok := floor(&u.ends, s.From)
	return ok && (to == "" || s.To != "" && s.To <= to)
}

func (u *spanSet) add(s Span) {
	if from, to, ok := floor(&u.ends, s.From); ok && (to == "" || to >= s.From) {
		s.From = from
	}
	var merged []string
	u.ends.Ascend(s.From, func(from, to string) bool {
		if s.To != "" && from > s.To {
			return false
		}
		if s.To != "" && (to == "" || to > s.To) {
			s.To = to
		}
		merged = append(merged, from)
		return true
	})
	for _, from := range merged {
		u.ends.Delete(from)
	}
	u.ends.Set(s.From, s.To)
}
