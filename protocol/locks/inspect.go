package locks

import (
	"cmp"
	"iter"
)

// Holders yields the requests that hold key. The table must not change meanwhile.
func (t *Table[O]) Holders(key Key) iter.Seq[*Request[O]] { return t.peek(key).holders.requests }

// Waiters yields the requests that wait for key, in order. The table must not
// change meanwhile.
func (t *Table[O]) Waiters(key Key) iter.Seq[*Request[O]] { return t.peek(key).waiters.requests }

// Count is how many requests hold key and how many wait for it.
func (t *Table[O]) Count(key Key) (holders, waiters int) {
	q := t.peek(key)
	return int(q.holders.len), int(q.waiters.len)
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
