// Package mutex holds three algorithms for mutual exclusion among a fixed set of
// processes: [RicartAgrawala], [Centralized] and [TokenRing].
//
// All three assume reliable FIFO links and no crash. They outlive a crash through
// a view change: each survivor stops its machine and reports what it holds, and
// all start new machines with the union of the reports as [Config.Held].
package mutex

import (
	"fmt"
	"slices"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/protocol"
)

// Algorithm selects an implementation of [Mutex].
type Algorithm string

// The algorithms.
const (
	RicartAgrawala Algorithm = "ricart-agrawala" // ask everyone; the default
	Centralized    Algorithm = "central"         // ask one coordinator
	TokenRing      Algorithm = "token-ring"      // wait for a token that goes round
)

// Config must be the same at every process. With Fair and Spin set, each
// algorithm runs as it is taught.
type Config struct {
	Algorithm Algorithm
	// Members lists every process, in the order of the ring.
	Members []protocol.ID
	// Coordinator is the member that keeps the queues of Centralized.
	Coordinator protocol.ID
	// Fair makes RicartAgrawala ask everyone for every entry, so that grants follow
	// the happened-before order of requests. Otherwise a process keeps a permission
	// until it is asked back, and entering again costs nothing.
	Fair bool
	// Spin names the locks of TokenRing whose token goes round even when nobody wants
	// it. Any other token rests until it is called for.
	Spin []string

	// Held gives the holder of each lock that is carried over from an earlier view.
	Held map[string]protocol.ID
	// Floor is a number that all fencing tokens exceed.
	Floor uint64
}

// Env is the environment of a [Mutex].
type Env = protocol.Env[Message]

// Mutex is one process's part in any number of named locks.
type Mutex interface {
	protocol.Machine[Message]
	// Acquire asks for a lock that is Released here. An [Event] announces the entry.
	Acquire(env Env, name string)
	// Try is like Acquire, but gives up, with a Busy event, where Acquire would have
	// to wait for another process to leave.
	Try(env Env, name string)
	// Release leaves a lock that is Held, or cancels the wait for one that is Wanted.
	Release(env Env, name string)

	// State is this process's state for a lock.
	State(name string) State
	// Awaited lists the processes from which a Wanted lock still needs a message.
	Awaited(name string) []protocol.ID
	// Events is the queue of results.
	Events() *protocol.Output[Event]
	// Clock stamps requests. Carry it on the application's messages too, if Fair is
	// to respect the order that they create.
	Clock() *clock.Lamport
}

// New starts the machine of the process env.Self(). It panics if the algorithm is
// unknown.
func New(env Env, c Config) Mutex {
	p := process{self: env.Self(), members: c.Members, token: c.Floor}
	switch c.Algorithm {
	case RicartAgrawala, "":
		return newRicartAgrawala(p, c)
	case Centralized:
		return newCentral(p, c)
	case TokenRing:
		return newRing(env, p, c)
	}
	panic(fmt.Sprintf("mutex: unknown algorithm %q", c.Algorithm))
}

// State is where a process stands with one lock.
type State uint8

// The states.
const (
	Released State = iota
	Wanted
	Held
)

func (s State) String() string { return [...]string{"RELEASED", "WANTED", "HELD"}[s] }

// Event is the outcome of Acquire or Try.
type Event struct {
	Name  string
	Token uint64 // the fencing token, which rises from one entry to the next
	Busy  bool   // a Try failed, and the lock is Released again
}

// process is what the algorithms have in common.
type process struct {
	self    protocol.ID
	members []protocol.ID
	clock   clock.Lamport
	token   uint64 // the highest fencing token known; it travels with the right to enter
	events  protocol.Output[Event]
}

func (p *process) Events() *protocol.Output[Event] { return &p.events }
func (p *process) Clock() *clock.Lamport           { return &p.clock }

func (p *process) rank(id protocol.ID) int { return slices.Index(p.members, id) }

func (p *process) announceEntry(name string) {
	p.token++
	p.events.Emit(Event{Name: name, Token: p.token})
}

// request is this process's interest in one lock. An answer names the time of the
// request, so that one that crossed a cancellation is not taken for the next.
type request struct {
	state State
	time  clock.Lamport
}

func (r request) answeredBy(m Message) bool { return r.state == Wanted && r.time == m.Time }

// idleLocks is how many locks a process remembers before it forgets the idle
// ones. Remembering them is what makes entering again free.
const idleLocks = 4096
