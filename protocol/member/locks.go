package member

import (
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/protocol/mutex"
)

// queue is this member's requests for one lock. The first of them takes part in the
// algorithm. Unlike the algorithm's state, a queue lasts from one view to the next.
type queue struct {
	waiters []waiter
	room    [1]waiter // for the first, which is usually the only one
	held    bool      // the first has been told that it holds the lock
	token   uint64    // the first has entered with this token, and has yet to be told
}

type waiter struct {
	ticket Ticket
	try    bool
	office *office // if the lock confirms an election
}

// Acquire asks for a lock. The answer is Granted, or with try it may be Busy.
func (m *Machine) Acquire(env Env, ticket Ticket, name string, try bool) {
	m.enqueue(env, name, waiter{ticket: ticket, try: try})
}

func (m *Machine) enqueue(env Env, name string, w waiter) {
	switch q := m.queues[name]; {
	case q == nil:
		q = &queue{room: [1]waiter{w}}
		q.waiters, m.queues[name] = q.room[:], q
		m.ask(env, name, w)
		m.takeEntries(env)
	case w.try:
		m.Events.Emit(Event{Kind: Busy, Ticket: w.ticket})
	default:
		q.waiters = append(q.waiters, w)
	}
}

// Release gives a lock back, or cancels the wait for it.
func (m *Machine) Release(env Env, ticket Ticket, name string) {
	q := m.queues[name]
	if q == nil {
		return
	}
	switch i := slices.IndexFunc(q.waiters, func(w waiter) bool { return w.ticket == ticket }); {
	case i > 0:
		q.waiters = slices.Delete(q.waiters, i, i+1)
	case i == 0:
		if m.locksRun() {
			m.view.mutex.Release(m.view.lockEnv(env), name)
		}
		m.advance(env, name, q)
		m.takeEntries(env)
	}
}

func (m *Machine) locksRun() bool { return m.view != nil && m.view.mutex != nil }

// advance drops the first request of a queue, and lets the next one ask.
func (m *Machine) advance(env Env, name string, q *queue) {
	if q.waiters, q.held, q.token = q.waiters[1:], false, 0; len(q.waiters) == 0 {
		delete(m.queues, name)
	} else {
		m.ask(env, name, q.waiters[0])
	}
}

func (m *Machine) ask(env Env, name string, w waiter) {
	switch v := m.view; {
	case !m.locksRun():
	case w.try:
		v.mutex.Try(v.lockEnv(env), name)
	default:
		v.mutex.Acquire(v.lockEnv(env), name)
	}
}

func (m *Machine) onLock(env Env, from protocol.ID, msg Message) {
	v := m.view
	if v.mutex == nil {
		v.earlyLocks = append(v.earlyLocks, arrival{from, msg})
		return
	}
	v.mutex.Receive(v.lockEnv(env), from, msg.Lock)
	m.takeEntries(env)
}

func (m *Machine) takeEntries(env Env) {
	if !m.locksRun() {
		return
	}
	for e := range m.view.mutex.Events().Drain {
		if q := m.queues[e.Name]; e.Busy {
			m.Events.Emit(Event{Kind: Busy, Ticket: q.waiters[0].ticket})
			m.advance(env, e.Name, q)
		} else {
			q.token = e.Token
			m.grant(env, q)
		}
	}
}

// grant announces an entry, unless it has to be held back. A permission that was kept
// says nothing about whether this member is still in the group, so the lease must.
func (m *Machine) grant(env Env, q *queue) {
	if !m.view.mayIssue(env, q.token) || !m.fixed() && env.Now() >= m.Deadline {
		if !m.retrying {
			m.retrying = true
			env.After(time.Millisecond, Message{Kind: retry})
		}
		return
	}
	w := q.waiters[0]
	m.Events.Emit(Event{Kind: Granted, Ticket: w.ticket, Token: q.token})
	q.held, q.token = true, 0
	if w.office != nil {
		w.office.election.Seat()
	}
}

func (m *Machine) retryEntries(env Env) {
	m.retrying = false
	for _, name := range slices.Sorted(maps.Keys(m.queues)) {
		if q := m.queues[name]; q.token != 0 && m.locksRun() {
			m.grant(env, q)
		}
	}
}

// Coordinator is the member that keeps the centralized lock's queues, or [election.Nobody].
func (m *Machine) Coordinator() protocol.ID {
	if m.view == nil {
		return election.Nobody
	}
	return m.view.coordinator
}

// resumeLocks starts the algorithm of a new view, after electing a coordinator if it
// needs one. The election has no timeout, so it has the same winner everywhere.
func (m *Machine) resumeLocks(env Env) {
	v := m.view
	if m.config.Locks != mutex.Centralized {
		m.startMutex(env)
		return
	}
	v.election = election.New(m.self(), election.Config{Algorithm: m.config.Election, Members: v.ids, Priorities: v.priorities})
	if m.self() == v.ids[0] {
		v.election.Start(v.electionEnv(env))
		m.takeCoordinator(env)
	}
}

func (v *view) electionEnv(env Env) election.Env {
	return protocol.Child(env, func(e election.Message) Message {
		return Message{Kind: Coordinate, View: v.version, Ballot: &Ballot{Message: e}}
	})
}

func (m *Machine) onCoordinate(env Env, from protocol.ID, msg election.Message) {
	if v := m.view; v.election != nil {
		v.election.Receive(v.electionEnv(env), from, msg)
		m.takeCoordinator(env)
	}
}

func (m *Machine) takeCoordinator(env Env) {
	for e := range m.view.election.Events.Drain {
		if m.view.mutex == nil {
			m.view.coordinator = e.Leader
			m.startMutex(env)
		}
	}
}

func (m *Machine) startMutex(env Env) {
	v := m.view
	v.mutex = mutex.New(v.lockEnv(env), mutex.Config{
		Algorithm: m.config.Locks, Fair: m.config.Fair, Members: v.ids, Coordinator: v.coordinator, Held: v.held, Floor: v.floor,
	})
	for _, name := range slices.Sorted(maps.Keys(v.held)) {
		if q := m.queues[name]; v.held[name] == m.self() && (q == nil || !q.held) { // released since the report
			v.mutex.Release(v.lockEnv(env), name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.queues)) {
		if q := m.queues[name]; !q.held {
			q.token = 0
			m.ask(env, name, q.waiters[0])
		}
	}
	m.takeEntries(env)
	for _, a := range v.earlyLocks {
		m.onLock(env, a.from, a.message)
	}
	v.earlyLocks = nil
}
