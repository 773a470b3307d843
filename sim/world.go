// Package sim runs [protocol.Machine]s in virtual time, under faults drawn
// from a seed. The same seed gives the same run on any computer.
//
// A [World] is driven by hand. Package lab, built on it, takes one description
// of a system and runs, searches, shrinks and draws it.
package sim

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/takt/takt/protocol"
)

// World is a set of processes and the network between them. It is not safe
// for concurrent use; run one World on each goroutine.
type World[M any] struct {
	// Rand is the run's only source of chance. Workloads draw from it too.
	Rand *rand.Rand
	// Network may be changed at any point of a run.
	Network Network
	// AfterStep, if set, runs after each step of a process. It is the place to
	// drain the machine's output and to check invariants.
	AfterStep func(id protocol.ID)
	// Observe, if set, is told of everything that happens.
	Observe func(Event[M])
	// Copies, if set, decides how many copies of a message arrive, in place of the
	// Network's Loss and Duplication.
	Copies func(from, to protocol.ID) int

	now       time.Duration
	agenda    agenda[M]
	processes []*process[M]
	inFlight  int
	stats     Stats
	err       error
}

// Stats counts what a run has done.
type Stats struct {
	Steps    int    // messages, timers and local operations handled
	Messages int    // messages sent from one process to another
	Digest   uint64 // a hash of who stepped when; equal for equal runs
}

// New returns an empty world.
func New[M any](seed uint64, network Network) *World[M] {
	return &World[M]{Rand: rand.New(rand.NewPCG(seed, 0x74616b74)), Network: network}
}

// Add starts a process and returns its ID; IDs count up from 0. boot makes the
// machine, now and after each restart, so whatever it captures is the
// process's disk. What it sends may be addressed to processes added later.
func (w *World[M]) Add(name string, boot func(env protocol.Env[M]) protocol.Machine[M]) protocol.ID {
	p := &process[M]{world: w, id: protocol.ID(len(w.processes)), name: name, boot: boot}
	w.processes = append(w.processes, p)
	p.machine = boot(p)
	return p.id
}

// Name is the name that a process was added under.
func (w *World[M]) Name(id protocol.ID) string { return w.processes[id].name }

// Now is the true time since the run began. No machine can see it.
func (w *World[M]) Now() time.Duration { return w.now }

// Env is a process's environment, for calling its machine's methods from
// AfterStep. Elsewhere use [World.Do], which respects crashes and pauses.
func (w *World[M]) Env(id protocol.ID) protocol.Env[M] { return w.processes[id] }

// Stats reports on the run so far.
func (w *World[M]) Stats() Stats { return w.stats }

// InFlight is how many messages are on their way. Those that a cut holds back are not.
func (w *World[M]) InFlight() int { return w.inFlight }

// Do runs a local operation as a step of a process, after d of true time. It
// waits for a pause to end and is forgotten in a crash.
func (w *World[M]) Do(id protocol.ID, d time.Duration, op func(env protocol.Env[M])) {
	*w.agenda.add(w.now + max(d, 0)) = item[M]{to: id, from: id, life: w.processes[id].life, op: op}
}

// After runs f, outside any process, after d of true time.
func (w *World[M]) After(d time.Duration, f func()) {
	*w.agenda.add(w.now + max(d, 0)) = item[M]{to: outside, op: func(protocol.Env[M]) { f() }}
}

// Between draws a duration from [lo, hi].
func (w *World[M]) Between(lo, hi time.Duration) time.Duration {
	if hi <= lo {
		return lo
	}
	return lo + time.Duration(w.Rand.Int64N(int64(hi-lo)+1))
}

// Chance is true with probability p.
func (w *World[M]) Chance(p float64) bool { return p > 0 && w.Rand.Float64() < p }

// Failf records a violation, which stops the run. Only the first is kept.
func (w *World[M]) Failf(format string, args ...any) {
	if w.err == nil {
		w.err = fmt.Errorf("at %v: %w", w.now, fmt.Errorf(format, args...))
	}
}

// Err is the violation that stopped the run, if any.
func (w *World[M]) Err() error { return w.err }

// Run advances true time by d, or until a violation, which it returns.
func (w *World[M]) Run(d time.Duration) error {
	w.RunUntil(d, func() bool { return false })
	return w.err
}

// RunUntil runs until done is true, and reports whether that happened within
// limit and with no violation.
func (w *World[M]) RunUntil(limit time.Duration, done func() bool) bool {
	end := w.now + max(limit, 0)
	for w.err == nil && !done() {
		if w.agenda.empty() || w.agenda.soonest() > end {
			w.now = end
			return false
		}
		w.Step()
	}
	return w.err == nil
}

// Step takes the next item off the agenda, and reports whether there was one.
func (w *World[M]) Step() bool {
	if w.agenda.empty() {
		return false
	}
	next := w.agenda.take()
	it := &w.agenda.items[next.slot]
	w.now = next.at
	if it.number != 0 {
		w.inFlight--
	}
	if it.to == outside {
		it.op(nil)
	} else {
		w.processes[it.to].handle(it)
	}
	w.agenda.recycle(next.slot)
	return true
}

// outside is the addressee of agenda items that belong to no process.
const outside protocol.ID = -1
