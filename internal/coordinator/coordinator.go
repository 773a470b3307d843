// Package coordinator is a server of the takt service, as a deterministic machine.
//
// A server is a standby, which follows the journal, until it is nominated and
// takes over. It then serves one term, from tables in memory, until it finds that
// another has raised the epoch. Nomination is only a hint: safety rests on the
// epoch alone.
//
// To the machine, each stream and each unary call is a process with an ID of its
// own, and the journal's engine is one more.
package coordinator

import (
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol"
)

// Engine is the ID of the journal's engine.
const Engine protocol.ID = -1

// Tick is how often a standby reads the journal and a coordinator looks at its
// clock. A lease expires up to this much late.
const Tick = 50 * time.Millisecond

// retakeDelay keeps two servers that both think they are nominated from taking
// turns as fast as they can write.
const retakeDelay = 500 * time.Millisecond

// Message is what a Machine sends and receives. One field is set, or none for its
// own timer.
type Message struct {
	Op     *journal.Op     // to the engine
	Result *journal.Result // from the engine
	Reply  *api.Reply      // to a stream or a call
	Errand *Errand         // to a site

	gathered bool // a timer that is not the tick
	Hangup   bool // ends a stream or a call, whose client is to try again
}

// Env is the world of a Machine.
type Env = protocol.Env[Message]

// Config is what a Machine is told by its host.
type Config struct {
	Address string        // where clients reach this server
	MaxTTL  time.Duration // the longest lease that it accepts
	Limits  Limits
	// Wall reads the wall clock, in microseconds since 1970. It is the floor of tokens
	// and what periods and ages are counted by. Leases do not depend on it.
	Wall func() int64
	// Sites names the places in which it finishes branches that have been prepared
	// for longer than RecoverAfter.
	Sites        []string
	RecoverAfter time.Duration
	// CheckpointAfter, if set, replaces the number of records between checkpoints.
	CheckpointAfter uint64
}

// Limits bounds what a coordinator holds. Past one, it refuses.
type Limits struct {
	Leases   int
	Requests int // locks held or awaited, and subscriptions, of all leases together
	// StoreBytes is the capacity of all stores together; 0 is txn.DefaultCapacity.
	StoreBytes int
}

// Machine is one server.
type Machine struct {
	config Config
	env    Env // of the current step
	err    error

	nominated bool
	follower  *journal.Follower // one of these two is set
	term      *term

	op         *journal.Op // in flight
	opSent     time.Duration
	resting    bool          // whether the next operation waits for a tick
	retakeFrom time.Duration // no takeover begins before this

	clients map[protocol.ID]*client
	polls   polls
	known   *api.Takeover // the latest, which the streams have been told of
}

// New returns a standby.
func New(env Env, config Config) *Machine {
	m := &Machine{config: config, follower: journal.NewFollower(), clients: map[protocol.ID]*client{}, polls: polls{idle: newIdleWatches()}, retakeFrom: env.Now()}
	env.After(0, Message{})
	return m
}

// Err is set once the machine has stopped for good, because it cannot read the journal.
func (m *Machine) Err() error { return m.err }

// Coordinating reports whether this server believes that it is the coordinator.
func (m *Machine) Coordinating() bool { return m.term != nil }

// Coordinator is the latest takeover that this server knows of, or nil.
func (m *Machine) Coordinator() *api.Takeover { return m.known }

// ShortestTTL is the life of the shortest lease that this server knows of, or 0.
func (m *Machine) ShortestTTL() time.Duration {
	var shortest int64
	if m.term != nil {
		shortest, _ = m.term.log.Ledger.TTLsNs()
	} else {
		shortest, _ = m.follower.Ledger.TTLsNs()
	}
	return time.Duration(shortest)
}

// Nominate says whether this server should be the coordinator.
func (m *Machine) Nominate(env Env, nominated bool) {
	m.env, m.nominated, m.resting = env, nominated, false
	if !nominated && m.term != nil {
		m.stepDown()
	}
	m.finishStep()
}

// Receive handles the engine's results and the machine's timer.
func (m *Machine) Receive(env Env, _ protocol.ID, message Message) {
	m.env = env
	if message.Result != nil {
		m.settle(message.Result)
	} else if !message.gathered {
		m.resting = false
		env.After(Tick, Message{})
		m.expirePolls()
		if m.term != nil {
			m.term.tick()
		}
	}
	m.finishStep()
}

func (m *Machine) settle(result *journal.Result) {
	op := m.op
	m.op, m.resting = nil, result.Err != nil
	switch {
	case op == abandoned:
	case m.term != nil:
		if op.Kind == journal.Append {
			m.term.activity.JournalWrite.Add(m.env.Now() - m.opSent)
			m.term.txns.gathering.written(m.env.Now())
		}
		if !m.term.log.Settle(*op, result) {
			m.stepDown()
			m.retakeFrom = m.env.Now() + retakeDelay
		}
	default:
		var writer *journal.Writer
		if writer, m.err = m.follower.Settle(*op, result); writer != nil && m.nominated {
			m.follower, m.term = nil, newTerm(m, writer)
			m.learn(writer.Ledger.Takeover())
			return
		}
		if m.follower.Whole() {
			m.learn(m.follower.Ledger.Takeover())
		}
		m.polls.noteRead(op, result, m.follower.CaughtUp())
		m.resting = m.resting || m.follower.CaughtUp() && !m.mayTakeOver()
	}
}

// abandoned stands for an operation of a term that has ended.
var abandoned = &journal.Op{}

func (m *Machine) mayTakeOver() bool { return m.nominated && m.env.Now() >= m.retakeFrom }

// stepDown starts over, since the term's ledger has entries that may never land.
func (m *Machine) stepDown() {
	m.term, m.follower = nil, journal.NewFollower()
	if m.op != nil {
		m.op = abandoned
	}
	for _, id := range slices.Sorted(maps.Keys(m.clients)) {
		m.env.Send(id, Message{Hangup: true})
	}
	clear(m.clients)
}

// learn tells the streams of a new coordinator.
func (m *Machine) learn(takeover *api.Takeover) {
	if takeover.GetEpoch() > m.known.GetEpoch() {
		m.known = takeover
		for _, id := range slices.Sorted(maps.Keys(m.clients)) {
			if c := m.clients[id]; c.stream {
				m.greet(c)
			}
		}
	}
}

// finishStep does once what many inputs of one step may have called for.
func (m *Machine) finishStep() {
	if m.term != nil {
		m.term.finishStep()
	}
	m.servePolls()
	if m.op != nil || m.resting && !m.hurried() || m.err != nil {
		return
	}
	if m.term == nil {
		m.perform(m.hurry(m.follower.Next(m.mayTakeOver())))
	} else if m.term.gather() {
		return
	} else if op, ok := m.term.log.Next(); ok {
		m.perform(op)
	}
}

func (m *Machine) perform(op journal.Op) {
	m.op, m.opSent = &op, m.env.Now()
	m.env.Send(Engine, Message{Op: m.op})
}
