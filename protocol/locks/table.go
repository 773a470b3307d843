// Package locks is a lock table: who holds each name, who waits for it and in
// what order, and who is deadlocked. It does no I/O and keeps no time.
//
// A request for several keys takes its place in all their queues at once and is
// granted all or none. Every queue has the same order, so such requests cannot
// deadlock with each other.
package locks

import (
	"math"

	"github.com/takt/takt/protocol"
)

// Key names one lock. Keys in different spaces are unrelated.
type Key struct {
	Space uint32
	Name  string
}

// Mode is how many requests of that same mode may hold a key together. Requests
// of different modes never do.
type Mode uint32

// The modes of a reader-writer lock. Any number between them is a semaphore.
const (
	Exclusive Mode = 1
	Shared    Mode = math.MaxUint32
)

// Semaphore reports whether m is neither Exclusive nor Shared.
func (m Mode) Semaphore() bool { return m != Exclusive && m != Shared }

// Request is one demand for one or more keys. The caller fills in the exported
// fields, and leaves them alone while the request is in a table.
type Request[O any] struct {
	Owner    O     // the caller's own data
	Keys     []Key // distinct
	Mode     Mode
	Priority int64  // waiters stand in order of falling priority,
	Ticket   uint64 // and then of rising ticket
	// Upgrades is the shared hold, on the same keys, that this exclusive request
	// is to join. It waits ahead of all others, since they wait for that hold.
	Upgrades *Request[O]
	// Keeper, if set, stands for a party that has many requests; see [Keeper].
	Keeper *Keeper[O]

	held         bool
	tied         bool         // whether its wait may hold up more than the waiters behind it in one queue
	places       []place[O]   // one for each key; nil outside a table
	onePlace     [1]place[O]  // saves an allocation in the usual case
	inner, outer []nesting[O] // see Nest
}

// Held reports whether r has been granted and not removed.
func (r *Request[O]) Held() bool { return r.held }

// Waiting reports whether r is in a table and not yet granted.
func (r *Request[O]) Waiting() bool { return r.places != nil && !r.held }

// Table holds requests whose owners have type O. The zero value is empty.
type Table[O any] struct {
	// Granted receives each request as it is granted.
	Granted protocol.Output[*Request[O]]

	queues map[Key]*queue[O] // only those in use
	order  *order[O]         // the same; nil until the first listing
	unsure []*queue[O]       // queues whose first waiter may have become grantable
}

// Add queues r, and grants it if it can.
func (t *Table[O]) Add(r *Request[O]) {
	t.place(r)
	for i := range r.places {
		r.places[i].queue.wait(&r.places[i])
	}
	t.consider(r)
	t.settle()
}

// Free reports whether Add would grant r at once.
func (t *Table[O]) Free(r *Request[O]) bool {
	for _, key := range r.Keys {
		q := t.queues[key]
		if q != nil && (!q.admits(r) || q.waiters.first != nil && !r.precedes(q.waiters.first.request)) {
			return false
		}
	}
	return true
}

// Restore records r as held, whoever else holds its keys. It is for rebuilding a
// table from the holders' own word.
func (t *Table[O]) Restore(r *Request[O]) {
	t.place(r)
	r.held = true
	for i := range r.places {
		r.places[i].queue.hold(&r.places[i])
	}
}

// Remove releases or cancels r, and grants what that makes way for. It does
// nothing if r is not in the table.
func (t *Table[O]) Remove(r *Request[O]) {
	for i := range r.places {
		p := &r.places[i]
		if r.held {
			p.queue.holders.remove(p)
		} else {
			p.queue.waiters.remove(p)
		}
		t.unsure = append(t.unsure, p.queue)
	}
	r.places, r.held = nil, false
	r.unnest()
	t.settle()
}

// Downgrade makes a held request shared without letting go of it.
func (t *Table[O]) Downgrade(r *Request[O]) {
	r.Mode = Shared
	for i := range r.places {
		p := &r.places[i]
		p.queue.holders.remove(p)
		p.queue.hold(p)
		t.unsure = append(t.unsure, p.queue)
	}
	t.settle()
}

// Reprioritize moves a waiting request to its place at another priority.
func (t *Table[O]) Reprioritize(r *Request[O], priority int64) {
	r.Priority = priority
	for i := range r.places {
		p := &r.places[i]
		p.queue.waiters.remove(p)
		p.queue.wait(p)
		t.unsure = append(t.unsure, p.queue)
	}
	t.settle()
}

// Suspend stops grants of key until a matching Resume.
func (t *Table[O]) Suspend(key Key) { t.queue(key).suspensions++ }

// Resume undoes one Suspend.
func (t *Table[O]) Resume(key Key) {
	q := t.queues[key]
	q.suspensions--
	t.unsure = append(t.unsure, q)
	t.settle()
}

func (t *Table[O]) queue(key Key) *queue[O] {
	q := t.queues[key]
	if q == nil {
		if t.queues == nil {
			t.queues = map[Key]*queue[O]{}
		}
		q = &queue[O]{key: key}
		t.queues[key] = q
		if t.order != nil {
			t.order.add(q)
		}
	}
	return q
}

// forget may be called twice for one queue.
func (t *Table[O]) forget(q *queue[O]) {
	before := len(t.queues)
	if delete(t.queues, q.key); t.order != nil && len(t.queues) < before {
		t.order.remove(q)
	}
}

func (t *Table[O]) place(r *Request[O]) {
	r.tied = r.tied || r.Keeper != nil || len(r.Keys) > 1
	r.places = r.onePlace[:]
	if len(r.Keys) != 1 {
		r.places = make([]place[O], len(r.Keys))
	}
	for i, key := range r.Keys {
		r.places[i] = place[O]{request: r, queue: t.queue(key)}
	}
}

// consider grants r if it is first in each of its queues and each admits it.
func (t *Table[O]) consider(r *Request[O]) {
	for i := range r.places {
		if p := &r.places[i]; p.prev != nil || !p.queue.admits(r) {
			return
		}
	}
	r.held = true
	for i := range r.places {
		p := &r.places[i]
		p.queue.waiters.remove(p)
		p.queue.hold(p)
		t.unsure = append(t.unsure, p.queue)
	}
	t.Granted.Emit(r)
}

// settle grants until nothing more can be. It looks only at the head of a queue
// that has changed, so a grant costs the same however many wait.
func (t *Table[O]) settle() {
	for i := 0; i < len(t.unsure); i++ {
		switch q := t.unsure[i]; {
		case q.waiters.first != nil:
			t.consider(q.waiters.first.request)
		case q.holders.first == nil && q.suspensions == 0:
			t.forget(q)
		}
	}
	clear(t.unsure)
	t.unsure = t.unsure[:0]
}
