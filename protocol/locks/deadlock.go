package locks

import "slices"

// Keeper is a party, such as a transaction, that waits for one request at a time
// and meanwhile keeps all that it holds. That is the same as nesting the one in
// each of the others, at a cost that does not grow with their number.
type Keeper[O any] struct {
	Awaits *Request[O] // nil while it waits for nothing
}

// nesting is one end of the link between an outer and an inner request.
type nesting[O any] struct {
	*Request[O]     // at the other end
	back        int // the index of this link there, so that undoing it takes no search
}

// Nest declares that the held request outer will be kept while r, or anything
// nested in r, waits. Only declared waits can be found to deadlock.
func (r *Request[O]) Nest(outer *Request[O]) {
	if slices.ContainsFunc(r.outer, func(n nesting[O]) bool { return n.Request == outer }) {
		return
	}
	r.outer = append(r.outer, nesting[O]{outer, len(outer.inner)})
	outer.inner = append(outer.inner, nesting[O]{r, len(r.outer) - 1})
	if !r.tied {
		r.tied = true
		for i := range r.places {
			if q := r.places[i].queue; r.held {
				q.holders.tied++
			} else {
				q.waiters.tied++
			}
		}
	}
}

// unnest takes r out of the nesting, and leaves what was in it in what it was in.
func (r *Request[O]) unnest() {
	for _, outer := range r.outer {
		moved := outer.inner[len(outer.inner)-1]
		moved.outer[moved.back].back = outer.back
		outer.inner = replaceByLast(outer.inner, outer.back)
	}
	for _, inner := range r.inner {
		moved := inner.outer[len(inner.outer)-1]
		moved.inner[moved.back].back = inner.back
		inner.outer = replaceByLast(inner.outer, inner.back)
		for _, outer := range r.outer {
			inner.Nest(outer.Request)
		}
	}
	r.inner, r.outer = nil, nil
}

func replaceByLast[E any](s []E, i int) []E {
	s[i] = s[len(s)-1]
	return slices.Delete(s, len(s)-1, len(s))
}

// Deadlock returns a cycle of requests, starting with the waiting request r, in
// which none can finish before the next. It returns nil if there is none.
//
// A deadlock can only begin with a new wait. Asking after each Add, and removing
// r if there is a cycle, therefore breaks every deadlock with exactly one victim.
//
// A cycle alone is not enough, since a semaphore's waiter needs only some of the
// holders to finish. So this works out which requests can finish, assuming that
// each does once nothing holds it up, and looks for a cycle among the rest.
func (t *Table[O]) Deadlock(r *Request[O]) []*Request[O] {
	if !r.Waiting() || r.Keeper == nil && !r.mayHoldItselfUp() {
		return nil
	}
	g := graph[O]{nodes: map[subject[O]]*node[O]{}}
	start := g.node(subject[O]{request: r})
	for i := 0; i < len(g.all); i++ {
		g.expand(g.all[i])
	}
	g.reduce()
	return start.cycle()
}

// mayHoldItselfUp follows the waits backwards from r, and is false if they do not lead
// back to it. Few usually wait for a newcomer, so this spares it a search of all that
// are ahead of it. It gives up, with true, once that search would be the cheaper.
func (r *Request[O]) mayHoldItselfUp() bool {
	budget := 16
	for i := range r.places {
		q := r.places[i].queue
		budget += int(q.holders.len + q.waiters.len)
	}
	seen := map[*Request[O]]bool{}
	for todo := r.appendHeldUp(nil); len(todo) > 0; todo = todo[1:] {
		next := todo[0]
		if budget--; next == r || next.Keeper != nil || budget < 0 {
			return true
		}
		if !seen[next] {
			seen[next] = true
			todo = next.appendHeldUp(todo)
		}
	}
	return false
}

// appendHeldUp appends the requests that r's not finishing holds up first. It leaves out
// a queue in which no waiter is tied, since no cycle can go on from there.
func (r *Request[O]) appendHeldUp(requests []*Request[O]) []*Request[O] {
	for _, outer := range r.outer {
		requests = append(requests, outer.Request)
	}
	for i := range r.places {
		p := &r.places[i]
		behind := p.next
		if r.held {
			behind = p.queue.waiters.first
		}
		if behind != nil && p.queue.waiters.tied > 0 {
			requests = append(requests, behind.request)
		}
	}
	return requests
}

// subject is what a node stands for: either that a request finishes, or that a
// queue's holders (other than except) make room for a mode.
type subject[O any] struct {
	request *Request[O]
	queue   *queue[O]
	mode    Mode
	except  *Request[O]
	alike   bool // the holders of that mode, of whom some may stay, or else the rest, who must all go
}

// node comes true once `missing` more of its causes have.
type node[O any] struct {
	subject[O]
	causes, effects []*node[O]
	missing         int
	reachedFrom     *node[O]
}

type graph[O any] struct {
	nodes map[subject[O]]*node[O]
	all   []*node[O]
}

func (g *graph[O]) node(s subject[O]) *node[O] {
	n := g.nodes[s]
	if n == nil {
		n = &node[O]{subject: s}
		g.nodes[s] = n
		g.all = append(g.all, n)
	}
	return n
}

func (g *graph[O]) expand(n *node[O]) {
	needs := func(s subject[O]) {
		cause := g.node(s)
		n.causes = append(n.causes, cause)
		cause.effects = append(cause.effects, n)
		n.missing++
	}
	switch r, q := n.request, n.queue; {
	case r == nil:
		for holder := range q.holders.requests {
			if holder != n.except && (holder.Mode == n.mode) == n.alike {
				needs(subject[O]{request: holder})
			}
		}
		if n.alike {
			n.missing -= int(min(uint64(n.mode-1), uint64(n.missing))) // this many may stay
		}
	case r.held:
		if r.Keeper != nil && r.Keeper.Awaits != nil && r.Keeper.Awaits != r {
			needs(subject[O]{request: r.Keeper.Awaits})
		}
		for _, inner := range r.inner {
			needs(subject[O]{request: inner.Request})
		}
	default:
		for i := range r.places {
			p := &r.places[i]
			needs(subject[O]{queue: p.queue, mode: r.Mode, except: r.Upgrades})
			needs(subject[O]{queue: p.queue, mode: r.Mode, except: r.Upgrades, alike: true})
			if p.prev != nil {
				needs(subject[O]{request: p.prev.request})
			}
		}
	}
}

// reduce leaves missing > 0 on exactly the nodes that can never come true.
func (g *graph[O]) reduce() {
	done := slices.DeleteFunc(slices.Clone(g.all), func(n *node[O]) bool { return n.missing > 0 })
	for ; len(done) > 0; done = done[1:] {
		for _, effect := range done[0].effects {
			if effect.missing--; effect.missing == 0 {
				done = append(done, effect)
			}
		}
	}
}

// cycle finds a shortest way from n back to itself through stuck nodes.
func (n *node[O]) cycle() []*Request[O] {
	for todo := []*node[O]{n}; len(todo) > 0 && n.reachedFrom == nil; todo = todo[1:] {
		for _, cause := range todo[0].causes {
			if cause.missing > 0 && cause.reachedFrom == nil {
				cause.reachedFrom = todo[0]
				todo = append(todo, cause)
			}
		}
	}
	var cycle []*Request[O]
	for at := n.reachedFrom; at != nil; at = at.reachedFrom {
		if at.request != nil {
			cycle = append(cycle, at.request)
		}
		if at == n {
			break
		}
	}
	slices.Reverse(cycle)
	return cycle
}
