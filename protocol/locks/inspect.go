package locks

import (
	"cmp"
	"iter"
	"slices"
)

// Holders yields the requests that hold key. The table must not change meanwhile.
func (t *Table[O]) Holders(key Key) iter.Seq[*Request[O]] { return t.peek(key).holders.requests }

// Waiters yields the requests that wait for key, in order. The table must not
// change meanwhile.
func (t *Table[O]) Waiters(key Key) iter.Seq[*Request[O]] { return t.peek(key).waiters.requests }

// Count is how many requests hold key and how many wait for it.
func (t *Table[O]) Count(key Key) (holders, waiters int) {
	q := t.peek(key)
	return q.holders.len, q.waiters.len
}

// Mode is the mode of a holder of key, or else of its first waiter, or else 0.
func (t *Table[O]) Mode(key Key) Mode {
	if q := t.queues[key]; q != nil {
		if p := cmp.Or(q.holders.first, q.waiters.first); p != nil {
			return p.request.Mode
		}
	}
	return 0
}

// Len is the number of keys in use.
func (t *Table[O]) Len() int { return len(t.queues) }

// Keys returns the first n of the keys in use for which keep is true, in the
// order of [Key.Compare].
func (t *Table[O]) Keys(n int, keep func(Key) bool) []Key { return t.keys(n, 0, keep) }

// Contended is [Table.Keys] for only those that have waiters.
func (t *Table[O]) Contended(n int, keep func(Key) bool) []Key { return t.keys(n, 1, keep) }

func (t *Table[O]) keys(n, waiters int, keep func(Key) bool) []Key {
	var keys []Key
	full := false // whether keys[:n] is sorted, so that keys[n-1] bounds the answer
	for key, q := range t.queues {
		if waiters > 0 && q.waiters.len < waiters || full && key.Compare(keys[n-1]) > 0 || !keep(key) {
			continue
		}
		if keys = append(keys, key); len(keys)/2 == n && n > 0 {
			slices.SortFunc(keys, Key.Compare)
			keys, full = keys[:n], true
		}
	}
	slices.SortFunc(keys, Key.Compare)
	return keys[:min(n, len(keys))]
}

// Compare orders keys by name and then by space.
func (k Key) Compare(other Key) int {
	return cmp.Or(cmp.Compare(k.Name, other.Name), cmp.Compare(k.Space, other.Space))
}

func (t *Table[O]) peek(key Key) *queue[O] {
	if q := t.queues[key]; q != nil {
		return q
	}
	return &queue[O]{}
}
