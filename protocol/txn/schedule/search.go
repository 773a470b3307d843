package schedule

import (
	"cmp"
	"slices"
)

// searchBudget bounds a search, in constraints checked. It takes well under a second.
const searchBudget = 30_000_000

// node is a transaction, with what a serial order must preserve of it.
type node struct {
	txn    Txn
	reads  []read
	writes []write
	feeds  []*item // once for each transaction that reads the item from this one

	grouped, placed bool
}

type read struct {
	item *item
	from *node // nil for the initial value
}

type write struct {
	item                *item
	reads, readsInitial bool // the transaction first reads the item; it reads its initial value
	last                bool
}

type item struct {
	users           []*node
	unplacedWriters int
	awaiting        int // unplaced readers of its present value, who forbid a new one
}

// search builds a serial order from the front. Whether a transaction may come next
// depends on which have been placed, not on their order, so a set that has led
// nowhere is never tried again.
type search struct {
	nodes  []*node
	order  []*node
	placed []byte // a bit for each of nodes
	dead   map[string]bool
	budget int
	// relaxed lets a write come between a read and its source. That leaves no choice
	// to make, and what it rules out is impossible.
	relaxed bool
}

func findOrder(nodes []*node, budget int) Verdict {
	verdict := Verdict{Answer: Yes}
	for _, group := range independent(nodes) {
		s := search{nodes: group, placed: make([]byte, len(group)/8+1), dead: map[string]bool{}, budget: budget, relaxed: true}
		found := s.extend(0)
		if found {
			for _, n := range slices.Backward(s.order) {
				s.mark(n, -1)
			}
			clear(s.placed)
			s.order, s.relaxed = nil, false
			found = s.extend(0)
		}
		switch budget = s.budget; {
		case found:
			for _, n := range s.order {
				verdict.Order = append(verdict.Order, n.txn)
			}
		case budget > 0:
			return no("no serial order gives the same values")
		default:
			return Verdict{Why: "there are too many serial orders to try"}
		}
	}
	return verdict
}

// independent splits nodes into groups that share no item, smallest first.
func independent(nodes []*node) (groups [][]*node) {
	for _, n := range nodes {
		var group []*node
		join := func(users ...*node) {
			for _, u := range users {
				if !u.grouped {
					u.grouped, group = true, append(group, u)
				}
			}
		}
		join(n)
		for i := 0; i < len(group); i++ {
			for _, r := range group[i].reads {
				join(r.item.users...)
				r.item.users = nil
			}
			for _, w := range group[i].writes {
				join(w.item.users...)
				w.item.users = nil
			}
		}
		if len(group) > 0 {
			slices.SortFunc(group, func(a, b *node) int { return cmp.Compare(a.txn, b.txn) })
			groups = append(groups, group)
		}
	}
	slices.SortStableFunc(groups, func(a, b []*node) int { return cmp.Compare(len(a), len(b)) })
	return groups
}

// extend completes the order, or leaves it as it was. Nodes before first are placed.
func (s *search) extend(first int) bool {
	for first < len(s.nodes) && s.nodes[first].placed {
		first++
	}
	if first == len(s.nodes) {
		return true
	}
	if s.dead[string(s.placed)] {
		return false
	}
	for i := first; i < len(s.nodes) && s.budget > 0; i++ {
		n := s.nodes[i]
		if s.budget--; n.placed || !s.fits(n) {
			continue
		}
		s.order, s.placed[i/8] = append(s.order, n), s.placed[i/8]^1<<(i%8)
		s.mark(n, 1)
		if s.extend(first) {
			return true
		}
		s.mark(n, -1)
		s.order, s.placed[i/8] = s.order[:len(s.order)-1], s.placed[i/8]^1<<(i%8)
		if s.relaxed || len(n.feeds) == 0 {
			break // n stood in nobody's way, so no other choice can do better
		}
	}
	if s.budget > 0 && !s.relaxed {
		const entryBytes = 64
		s.budget -= entryBytes + len(s.placed) // the budget bounds memory as well
		s.dead[string(s.placed)] = true
	}
	return false
}

func (s *search) fits(n *node) bool {
	s.budget -= len(n.reads) + len(n.writes) + len(n.feeds)
	for _, r := range n.reads {
		if r.from != nil && !r.from.placed {
			return false
		}
	}
	for _, w := range n.writes {
		others := w.item.awaiting
		if w.readsInitial || w.reads && !s.relaxed {
			others--
		}
		if others > 0 || w.last && w.item.unplacedWriters > 1 {
			return false
		}
	}
	return true
}

// mark places n if by is 1, and takes it back if by is -1.
func (s *search) mark(n *node, by int) {
	n.placed = by > 0
	for _, r := range n.reads {
		if r.from == nil || !s.relaxed {
			r.item.awaiting -= by
		}
	}
	for _, w := range n.writes {
		w.item.unplacedWriters -= by
	}
	if !s.relaxed {
		for _, it := range n.feeds {
			it.awaiting += by
		}
	}
}
