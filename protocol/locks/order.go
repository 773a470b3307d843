package locks

import (
	"slices"
	"strings"

	"github.com/tidwall/btree"
)

// Query narrows [Table.Keys].
type Query struct {
	After     string // only names that sort after this
	Prefix    string // only names that start with this
	Contended bool   // only keys that have waiters
}

// Keys returns the first n of the keys in use that match the query and for which keep
// is true, in the order of [Key.Compare].
func (t *Table[O]) Keys(n int, query Query, keep func(Key) bool) []Key {
	if n == 0 {
		return nil
	}
	if t.order == nil {
		t.order = newOrder(t.queues)
	}
	t.order.sortSome(n)
	matches := func(q *queue[O]) bool {
		return (!query.Contended || q.waiters.len > 0) && q.key.Name > query.After && strings.HasPrefix(q.key.Name, query.Prefix) && keep(q.key)
	}
	var keys []Key
	t.order.sorted.Ascend(&queue[O]{key: Key{Name: max(query.After, query.Prefix)}}, func(q *queue[O]) bool {
		if matches(q) {
			keys = append(keys, q.key)
		}
		return len(keys) < n && (query.Prefix == "" || strings.HasPrefix(q.key.Name, query.Prefix))
	})
	full := len(keys) == n // whether keys[:n] is sorted, so that keys[n-1] bounds the answer
	for _, q := range t.order.unsorted {
		if full && q.key.Name > keys[n-1].Name || !matches(q) {
			continue
		}
		if keys = append(keys, q.key); len(keys) == 2*n {
			slices.SortFunc(keys, Key.Compare)
			keys, full = keys[:n], true
		}
	}
	slices.SortFunc(keys, Key.Compare)
	return keys[:min(n, len(keys))]
}

// order is the queues by key. Keeping them all sorted would slow every lock, and sorting
// them all at once would stop a large table for a second. So each listing sorts a share
// and scans the rest, and paging through the table soon costs only what it returns.
type order[O any] struct {
	sorted   *btree.BTreeG[*queue[O]]
	unsorted []*queue[O]
}

const (
	inSorted = -1 // as a queue's slot
	// sortedShare makes the sorting of one listing cost about as much as its scan.
	sortedShare = 64
)

func newOrder[O any](queues map[Key]*queue[O]) *order[O] {
	less := func(a, b *queue[O]) bool { return a.key.Compare(b.key) < 0 }
	o := &order[O]{sorted: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true}), unsorted: make([]*queue[O], 0, len(queues))}
	for _, q := range queues {
		o.add(q)
	}
	return o
}

func (o *order[O]) add(q *queue[O]) {
	q.slot, o.unsorted = int32(len(o.unsorted)), append(o.unsorted, q)
}

func (o *order[O]) remove(q *queue[O]) {
	if q.slot == inSorted {
		o.sorted.Delete(q)
		return
	}
	end := len(o.unsorted) - 1
	last := o.unsorted[end]
	last.slot, o.unsorted[q.slot] = q.slot, last
	o.unsorted = slices.Delete(o.unsorted, end, end+1)
}

func (o *order[O]) sortSome(atLeast int) {
	rest := max(len(o.unsorted)-atLeast-len(o.unsorted)/sortedShare, 0)
	for _, q := range o.unsorted[rest:] {
		q.slot = inSorted
		o.sorted.Set(q)
	}
	o.unsorted = slices.Delete(o.unsorted, rest, len(o.unsorted))
}
