package search

import "slices"

// graph keeps the transitions, to find states that can go on for ever but never
// reach the goal, as when a token circles past a process that will never get it.
type graph struct {
	hopeful []bool   // for each state, whether it is known to lead to the goal
	newest  []uint32 // for each state, 1 + the index of the latest edge into it
	edges   []edge
}

type edge struct {
	from  uint32
	older uint32 // as in newest
}

// extend adds the next states, and the transitions out of them.
func (g *graph) extend(reached []bool, transitions []probe) {
	g.hopeful = append(g.hopeful, reached...)
	for _, t := range transitions {
		for int(t.index) >= len(g.newest) {
			g.newest = append(g.newest, 0)
		}
		if !g.hopeful[t.parent] {
			g.edges = append(g.edges, edge{t.parent, g.newest[t.index]})
			g.newest[t.index] = uint32(len(g.edges))
		}
	}
}

// firstHopeless finds the nearest state from which the goal cannot be reached.
func (g *graph) firstHopeless() (uint32, bool) {
	var todo []uint32
	for i := range g.newest {
		if g.hopeful[i] {
			todo = append(todo, uint32(i))
		}
	}
	for len(todo) > 0 {
		to := todo[len(todo)-1]
		todo = todo[:len(todo)-1]
		for e := g.newest[to]; e != 0; e = g.edges[e-1].older {
			if from := g.edges[e-1].from; !g.hopeful[from] {
				g.hopeful[from] = true
				todo = append(todo, from)
			}
		}
	}
	i := slices.Index(g.hopeful, false)
	return uint32(i), i >= 0
}
