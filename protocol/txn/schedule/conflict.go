package schedule

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// MaxFullGraph is the most transactions for which every edge of the conflict
// graph is listed. Their number grows with its square.
const MaxFullGraph = 100

// Edge says that From must come before To in an equivalent serial order.
type Edge struct {
	From, To Txn
	Items    []string // on which they conflict in that order, sorted
}

func conflicts(s Schedule) []Edge {
	type users struct{ readers, writers map[Txn]bool }
	full := len(s.Txns()) <= MaxFullGraph
	earlier := map[string]users{}
	items := map[[2]Txn]map[string]bool{}
	follow := func(op Op, txns map[Txn]bool) {
		for t := range txns {
			if pair := [2]Txn{t, op.Txn}; t != op.Txn {
				if items[pair] == nil {
					items[pair] = map[string]bool{}
				}
				items[pair][op.Item] = true
			}
		}
	}
	for _, op := range s {
		if op.Item == "" {
			continue
		}
		u, known := earlier[op.Item]
		follow(op, u.writers)
		if op.Kind == Write {
			follow(op, u.readers)
		}
		// Whatever follows a write follows all that came before it.
		if !known || op.Kind == Write && !full {
			u = users{map[Txn]bool{}, map[Txn]bool{}}
			earlier[op.Item] = u
		}
		if op.Kind == Write {
			u.writers[op.Txn] = true
		} else {
			u.readers[op.Txn] = true
		}
	}
	edges := make([]Edge, 0, len(items))
	for pair, on := range items {
		edges = append(edges, Edge{pair[0], pair[1], slices.Sorted(maps.Keys(on))})
	}
	slices.SortFunc(edges, func(a, b Edge) int { return cmp.Or(cmp.Compare(a.From, b.From), cmp.Compare(a.To, b.To)) })
	return edges
}

// sortGraph places each transaction, lowest number first, straight after all that
// must precede it. If it meets one that is waiting to be placed, that is a cycle.
func sortGraph(txns []Txn, edges []Edge) (Verdict, []Edge) {
	into := map[Txn][]Edge{}
	for _, e := range edges {
		into[e.To] = append(into[e.To], e)
	}
	var order []Txn
	var cycle []Edge
	seen, placed := map[Txn]bool{}, map[Txn]bool{}
	var place func(t Txn) bool
	place = func(t Txn) bool {
		if seen[t] {
			if !placed[t] {
				cycle = shortestCycle(t, into)
			}
			return placed[t]
		}
		seen[t] = true
		for _, e := range into[t] {
			if !place(e.From) {
				return false
			}
		}
		order, placed[t] = append(order, t), true
		return true
	}
	for _, t := range txns {
		if !place(t) {
			steps := []string{cycle[0].From.String()}
			for _, e := range cycle {
				steps = append(steps, e.To.String())
			}
			return no("the cycle %s", strings.Join(steps, " -> ")), cycle
		}
	}
	return Verdict{Answer: Yes, Order: order}, nil
}

// shortestCycle searches backwards from a transaction that is on some cycle.
func shortestCycle(start Txn, into map[Txn][]Edge) []Edge {
	next := map[Txn]Edge{} // the first step of the way to start
	for queue := []Txn{start}; len(queue) > 0; queue = queue[1:] {
		for _, e := range into[queue[0]] {
			if _, seen := next[e.From]; !seen {
				next[e.From], queue = e, append(queue, e.From)
			}
		}
	}
	cycle := []Edge{next[start]}
	for at := next[start].To; at != start; at = next[at].To {
		cycle = append(cycle, next[at])
	}
	return cycle
}
