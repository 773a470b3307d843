// Package ricart is Ricart and Agrawala's algorithm for mutual exclusion, as the
// tutorial writes it.
package ricart

import (
	"fmt"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/protocol"
)

// Message is a request for the lock, or an OK.
type Message struct {
	OK   bool
	Time clock.Lamport
}

func (m Message) String() string {
	if m.OK {
		return "OK"
	}
	return fmt.Sprint("REQUEST ", m.Time)
}

// Env is all that a Lock may do to the world.
type Env = protocol.Env[Message]

// Lock is one of N processes.
type Lock struct {
	N int

	clock    clock.Lamport
	wanted   bool // from Acquire to Release
	stamp    clock.Stamp
	missing  int // OKs
	deferred []protocol.ID
}

// Acquire asks everyone else.
func (l *Lock) Acquire(env Env) {
	l.wanted, l.missing = true, l.N-1
	l.stamp = clock.Stamp{Time: l.clock.Tick(), Process: int(env.Self())}
	for id := range protocol.ID(l.N) {
		if id != env.Self() {
			env.Send(id, Message{Time: l.stamp.Time})
		}
	}
}

// Held reports whether everyone has agreed.
func (l *Lock) Held() bool { return l.wanted && l.missing == 0 }

// Release answers those who were kept waiting.
func (l *Lock) Release(env Env) {
	for _, id := range l.deferred {
		env.Send(id, Message{OK: true, Time: l.clock})
	}
	l.wanted, l.deferred = false, nil
}

// Receive agrees to a request, unless this process goes first.
func (l *Lock) Receive(env Env, from protocol.ID, m Message) {
	l.clock.Receive(m.Time)
	theirs := clock.Stamp{Time: m.Time, Process: int(from)}
	switch {
	case m.OK:
		l.missing--
	case l.Held() || l.wanted && l.stamp.Before(theirs):
		l.deferred = append(l.deferred, from)
	default:
		env.Send(from, Message{OK: true, Time: l.clock})
	}
}
