package locks_test

import (
	"cmp"
	"slices"

	"github.com/takt/takt/protocol/locks"
)

// model is the lock table as its documentation describes it, with no care for speed.
type model struct {
	entries   []entry // in the order in which waiters stand
	suspended []locks.Key
}

type entry struct {
	id       int
	keys     []locks.Key
	mode     locks.Mode
	priority int64
	ticket   uint64
	upgrades int   // an id, or 0
	inside   []int // all that it is nested in, however deeply
	held     bool
}

func (m *model) find(id int) *entry {
	return &m.entries[slices.IndexFunc(m.entries, func(e entry) bool { return e.id == id })]
}

func (m *model) ids(keep func(entry) bool) []int {
	var ids []int
	for _, e := range m.entries {
		if keep(e) {
			ids = append(ids, e.id)
		}
	}
	return ids
}

func (m *model) holders(key locks.Key) []int {
	return m.ids(func(e entry) bool { return e.held && slices.Contains(e.keys, key) })
}

func (m *model) waiters(key locks.Key) []int {
	return m.ids(func(e entry) bool { return !e.held && slices.Contains(e.keys, key) })
}

func (m *model) remove(id int) {
	m.entries = slices.DeleteFunc(m.entries, func(e entry) bool { return e.id == id })
}

func (m *model) grantable(e entry) bool {
	for _, key := range e.keys {
		others := slices.DeleteFunc(m.holders(key), func(id int) bool { return id == e.upgrades })
		if e.held || slices.Contains(m.suspended, key) || m.waiters(key)[0] != e.id || uint64(len(others)) >= uint64(e.mode) ||
			slices.ContainsFunc(others, func(id int) bool { return m.find(id).mode != e.mode }) {
			return false
		}
	}
	return true
}

// settle grants all that can be granted, and returns their ids.
func (m *model) settle() (granted []int) {
	slices.SortFunc(m.entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(min(b.upgrades, 1), min(a.upgrades, 1)), cmp.Compare(b.priority, a.priority), cmp.Compare(a.ticket, b.ticket))
	})
	for i := range m.entries {
		if e := &m.entries[i]; m.grantable(*e) {
			e.held = true
			granted = append(granted, e.id)
		}
	}
	return granted
}

// stuck plays the future out: each holder finishes once all that is nested in it
// has. It returns those that never do.
func (m *model) stuck() []int {
	future := model{entries: slices.Clone(m.entries)}
	for {
		future.settle()
		done := future.ids(func(e entry) bool {
			return e.held && len(future.ids(func(inner entry) bool { return slices.Contains(inner.inside, e.id) })) == 0
		})
		if len(done) == 0 {
			return future.ids(func(entry) bool { return true })
		}
		future.remove(done[0])
	}
}
