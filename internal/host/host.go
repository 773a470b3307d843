// Package host runs a [protocol.Machine] in real time.
//
// A step runs on the goroutine that brought its input, under a mutex. A
// goroutine of the machine's own would add two hand-offs to every request.
package host

import (
	"sync"
	"time"

	"github.com/takt/takt/protocol"
)

// Effects connects a machine to the world. Its methods are called during a step,
// so they must neither block nor call the Host.
type Effects[M any] interface {
	// Send takes a message for another process, usually into a [Mailbox].
	Send(to protocol.ID, m M)
	// AfterStep drains the machine's output. It may call the machine with env.
	AfterStep(env protocol.Env[M])
}

// Host owns one machine. It is safe for concurrent use.
type Host[M any] struct {
	mu      sync.Mutex
	machine protocol.Machine[M]
	env     env[M]
	stopped bool
}

// New hosts machine as the process self.
func New[M any](self protocol.ID, machine protocol.Machine[M], effects Effects[M]) *Host[M] {
	h := &Host[M]{machine: machine}
	h.env = env[M]{host: h, self: self, effects: effects}
	return h
}

// Do runs op as one step. It reports false, and does nothing, after Stop.
func (h *Host[M]) Do(op func(env protocol.Env[M])) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.stopped {
		return false
	}
	e := &h.env
	e.now = 0
	op(e)
	e.effects.AfterStep(e)
	for m := range e.toSelf.Drain {
		h.machine.Receive(e, e.self, m)
		e.effects.AfterStep(e)
	}
	return true
}

// Deliver hands the machine a message.
func (h *Host[M]) Deliver(from protocol.ID, m M) bool {
	return h.Do(func(env protocol.Env[M]) { h.machine.Receive(env, from, m) })
}

// Stop ends the machine: no step runs after it returns.
func (h *Host[M]) Stop() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.stopped = true
}

type env[M any] struct {
	host    *Host[M]
	self    protocol.ID
	effects Effects[M]
	toSelf  protocol.Output[M]
	now     time.Duration // 0 until this step has read the clock
}

func (e *env[M]) Self() protocol.ID { return e.self }

// Now stands still during a step, as it does in the simulator. The reading is
// later than the step's input and earlier than anything sent after it.
func (e *env[M]) Now() time.Duration {
	if e.now == 0 {
		e.now = Now()
	}
	return e.now
}

func (e *env[M]) Send(to protocol.ID, m M) {
	if to == e.self {
		e.toSelf.Emit(m)
	} else {
		e.effects.Send(to, m)
	}
}

func (e *env[M]) After(d time.Duration, m M) {
	time.AfterFunc(d, func() { e.host.Deliver(e.self, m) })
}
