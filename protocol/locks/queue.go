package locks

// queue is the holders and waiters of one key.
type queue[O any] struct {
	key Key
	// holders is in order of mode, so its two ends show whether all have the same.
	// They differ only after an upgrade or a Restore.
	holders     list[O]
	waiters     list[O]
	suspensions int32
	slot        int32 // in order.unsorted, or inSorted
}

// place is a request's position in one queue.
type place[O any] struct {
	request    *Request[O]
	queue      *queue[O]
	prev, next *place[O]
}

// admits reports whether the holders leave room for r.
func (q *queue[O]) admits(r *Request[O]) bool {
	h := &q.holders
	switch {
	case q.suspensions > 0:
		return false
	case h.len == 0 || h.len == 1 && h.first.request == r.Upgrades:
		return true
	}
	return q.allHold(r.Mode) && uint64(h.len) < uint64(r.Mode)
}

func (q *queue[O]) allHold(mode Mode) bool {
	return q.holders.first.request.Mode == mode && q.holders.last.request.Mode == mode
}

func (q *queue[O]) hold(p *place[O]) {
	after := q.holders.last
	for after != nil && after.request.Mode > p.request.Mode {
		after = after.prev
	}
	q.holders.insert(p, after)
}

func (q *queue[O]) wait(p *place[O]) {
	after := q.waiters.last
	for after != nil && p.request.precedes(after.request) {
		after = after.prev
	}
	q.waiters.insert(p, after)
}

func (r *Request[O]) precedes(other *Request[O]) bool {
	switch {
	case (r.Upgrades == nil) != (other.Upgrades == nil):
		return r.Upgrades != nil
	case r.Priority != other.Priority:
		return r.Priority > other.Priority
	}
	return r.Ticket < other.Ticket
}

// list is linked through the places themselves, so joining one allocates nothing.
type list[O any] struct {
	first, last *place[O]
	len         int32
	tied        int32 // how many of the requests are
}

// insert puts p behind after, or first if after is nil.
func (l *list[O]) insert(p, after *place[O]) {
	p.prev = after
	if after == nil {
		p.next, l.first = l.first, p
	} else {
		p.next, after.next = after.next, p
	}
	if p.next == nil {
		l.last = p
	} else {
		p.next.prev = p
	}
	l.len++
	if p.request.tied {
		l.tied++
	}
}

func (l *list[O]) remove(p *place[O]) {
	if p.prev == nil {
		l.first = p.next
	} else {
		p.prev.next = p.next
	}
	if p.next == nil {
		l.last = p.prev
	} else {
		p.next.prev = p.prev
	}
	p.prev, p.next = nil, nil
	l.len--
	if p.request.tied {
		l.tied--
	}
}

func (l *list[O]) requests(yield func(*Request[O]) bool) {
	for p := l.first; p != nil && yield(p.request); p = p.next {
	}
}
