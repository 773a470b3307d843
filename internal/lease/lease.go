// Package lease is the client's half of the service's protocol, as a deterministic
// machine. It finds the coordinator, keeps a lease alive, tells each new
// coordinator what it holds and awaits, and gives up before the coordinator does.
//
// The servers have the IDs 0 to Config.Servers-1.
package lease

import (
	"math"
	"math/rand/v2"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol"
)

// Message is something that happens on a stream, or with Stream 0 the machine's timer.
type Message struct {
	Stream uint64 // never reused
	// To a server:
	Dial    bool
	Relay   bool // with Dial: the server is to pass the stream on to the coordinator
	Request *api.Request
	// From a server:
	Reply *api.Reply
	// Either way:
	Hangup bool

	wakeAt time.Duration // names a timer, which may fire early if its clock is another than Now's
}

// Env is the world of a Machine.
type Env = protocol.Env[Message]

// Config is what a Machine is told by its host.
type Config struct {
	Servers int
	TTL     time.Duration
	Host    string
	Pid     uint32
	Rand    *rand.Rand // for the ids of leases, which must not repeat
	// Foreseen, if set, has the names that it is about to ask for. That saves a write.
	Foreseen *api.Stake
}

// Event is a result. Owner is that of the request or the subscription, if there is one.
type Event[O any] struct {
	Kind    Kind
	Owner   O
	Token   uint64       // of Granted
	Why     *api.Failure // of Refused, Lost and Ended
	Holders *api.Holders // of Observed
	Reply   *api.Reply   // of Answered
}

// Kind is the sort of an Event.
type Kind uint8

// The kinds of Event.
const (
	// Granted says that a request holds its lock.
	Granted Kind = iota
	// Refused ends a request that was waiting, or a subscription.
	Refused
	// Lost tells a holder to stop, and then to Release.
	Lost
	// Observed gives a subscriber the holders of its name.
	Observed
	// Answered ends a Call, with a Reply or else with Why its lease has ended.
	Answered
	// Renewed says that Deadline has moved.
	Renewed
	// Ended says that the lease is over. Unless the machine was closed, a new one follows.
	Ended
)

// Machine is one client. Its requests have owners of type O.
type Machine[O any] struct {
	Events protocol.Output[Event[O]]

	config Config
	env    Env           // of the current step
	wakeAt time.Duration // when the earliest timer that still matters fires
	lastID uint64

	term
	links     []link // one to each server, and last the relayed one
	current   *link  // that leads to the coordinator, or nil
	lostAt    time.Duration
	streams   uint64
	relayVia  int
	relayFrom time.Duration

	crowd      int  // how many clients the coordinator last said that it had
	unreported bool // whether it awaits its turn to report on the current link

	requests      map[uint64]*Request[O]
	subscriptions map[uint64]*subscription[O]
	calls         map[uint64]*Call[O]
	closing, done bool
}

// term is the state of one lease.
type term struct {
	lease    *api.Lease
	epoch    uint64 // the highest that it has reported to
	attempt  uint64
	welcomed bool          // whether a coordinator has confirmed it
	deadline time.Duration // until it is welcomed: when to stop trying

	pace       time.Duration
	renewAt    time.Duration
	unanswered time.Duration // when the oldest renewal without an answer was sent, or never

	longestGrace time.Duration
	nextGrace    time.Duration // the longest that has not begun
	acks         []ack
}

const never = time.Duration(math.MaxInt64)

// New returns a client that begins to look for the coordinator.
func New[O any](env Env, config Config) *Machine[O] {
	m := &Machine[O]{
		config: config, env: env, wakeAt: never, lostAt: env.Now(),
		links:         make([]link, config.Servers+1),
		requests:      map[uint64]*Request[O]{},
		subscriptions: map[uint64]*subscription[O]{},
		calls:         map[uint64]*Call[O]{},
	}
	m.newLease()
	m.wakeBy(env.Now())
	return m
}

func (m *Machine[O]) newLease() {
	c := m.config
	m.term = term{
		lease:    &api.Lease{Id: max(c.Rand.Uint64(), 1), TtlNs: int64(c.TTL), Host: c.Host, Pid: c.Pid},
		deadline: m.env.Now() + c.TTL, pace: c.TTL / 10, unanswered: never,
	}
}

// Deadline is the reading of this process's clock before which the lease cannot
// expire at any coordinator. It means nothing before the lease's first Renewed.
func (m *Machine[O]) Deadline() time.Duration { return m.deadline }

// Done reports whether the machine has been closed and has nothing left to say.
func (m *Machine[O]) Done() bool { return m.done }

// giveUpAt is early enough for a timer that is a little late.
func (m *Machine[O]) giveUpAt() time.Duration { return m.deadline - m.config.TTL/100 }

// begin starts a step. It does not count on timers: after a pause they are yet to fire.
func (m *Machine[O]) begin(env Env) {
	m.env = env
	switch {
	case m.done || env.Now() < m.giveUpAt():
	case m.welcomed:
		m.end(notRenewed)
	default:
		m.end(api.Fail(api.Reason_REASON_UNAVAILABLE, "no coordinator answered for %v", m.config.TTL))
	}
}

var notRenewed = api.Fail(api.Reason_REASON_LEASE_ENDED, "its lease could not be renewed in time")

// Receive handles what happens on a stream, and the machine's timer.
func (m *Machine[O]) Receive(env Env, _ protocol.ID, message Message) {
	m.begin(env)
	if m.done {
		return
	}
	if message.Stream == 0 {
		if message.wakeAt == m.wakeAt {
			m.wakeAt = never
			m.attend()
		}
		return
	}
	switch l := m.linkOf(message.Stream); {
	case l == nil: // what a stream that we have left still delivers may be from an older epoch
	case message.Hangup:
		m.forget(l)
		m.attend()
	case message.Reply.GetGreeting() != nil:
		m.greeted(l, message.Reply.GetGreeting())
		m.attend()
	case l == m.current:
		m.onReply(message.Reply)
	}
}

func (m *Machine[O]) onReply(reply *api.Reply) {
	switch kind := reply.Kind.(type) {
	case *api.Reply_Renewed:
		m.renewed(time.Duration(reply.Id), kind.Renewed)
	case *api.Reply_Turn:
		m.finishReport()
	case *api.Reply_Ended:
		m.end(kind.Ended)
	case *api.Reply_Holders:
		m.observed(reply.Id, kind.Holders)
	default:
		if r := m.requests[reply.Id]; r != nil {
			m.onRequestReply(r, reply)
		} else if c := m.calls[reply.Id]; c != nil {
			m.answer(c, reply, nil)
		} else if s := m.subscriptions[reply.Id]; s != nil && reply.GetFailure() != nil {
			delete(m.subscriptions, reply.Id)
			m.Events.Emit(Event[O]{Kind: Refused, Owner: s.owner, Why: reply.GetFailure()})
		}
	}
}

// attend does whatever is due, and sets the timer for what is not yet.
func (m *Machine[O]) attend() {
	if m.done {
		return
	}
	m.wakeBy(m.giveUpAt())
	m.warnOfExpiry()
	m.acknowledgeEvictions()
	m.steer()
	if m.current != nil {
		if m.env.Now() >= m.renewAt {
			m.renew(&api.Request{Kind: &api.Request_Renew{Renew: &api.Nothing{}}})
		}
		m.wakeBy(m.renewAt)
	}
}

func (m *Machine[O]) wakeBy(at time.Duration) {
	if at < m.wakeAt {
		m.wakeAt = at
		m.env.After(at-m.env.Now(), Message{wakeAt: at})
	}
}

// due reports whether a time has come, and otherwise sets the timer for it.
func (m *Machine[O]) due(at time.Duration) bool {
	if m.env.Now() < at {
		m.wakeBy(at)
		return false
	}
	return true
}

// renew sends a renewal. Its id is the time, which the answer is counted from.
func (m *Machine[O]) renew(request *api.Request) {
	now := m.env.Now()
	request.Id = uint64(now)
	m.send(request)
	m.renewAt, m.unanswered = now+m.pace, min(m.unanswered, now)
}

func (m *Machine[O]) renewed(sent time.Duration, renewed *api.Renewed) {
	m.unanswered, m.current.backoff = never, 0
	m.pace, m.crowd = time.Duration(renewed.PaceNs), int(renewed.Crowd)
	if renewed.ValidNs == 0 {
		m.finishReport() // only then is it told which eviction to acknowledge
		return
	}
	if until := sent + time.Duration(renewed.ValidNs); !m.welcomed || until > m.deadline {
		m.deadline, m.nextGrace = until, m.longestGrace
	}
	m.Events.Emit(Event[O]{Kind: Renewed})
	if !m.welcomed {
		m.welcomed = true
		m.sendAll()
	}
	m.attend()
}

// end gives up the lease and all that hangs on it.
func (m *Machine[O]) end(why *api.Failure) {
	m.failAll(why)
	m.FailCalls(why)
	m.Events.Emit(Event[O]{Kind: Ended, Why: why})
	if m.closing {
		m.finish()
		return
	}
	if m.current != nil {
		m.hangUp(m.current)
	}
	m.newLease()
	m.wakeBy(m.env.Now())
}

// Close gives up everything, with no event for any request. Done becomes true when
// a coordinator has confirmed that, or the lease has run out.
func (m *Machine[O]) Close(env Env) {
	m.begin(env)
	if m.closing {
		return
	}
	m.closing = true
	clear(m.requests)
	clear(m.subscriptions)
	clear(m.calls)
	switch {
	case m.current != nil:
		m.sayGoodbye()
	case !m.welcomed:
		m.finish()
	}
}

func (m *Machine[O]) sayGoodbye() {
	m.send(&api.Request{Kind: &api.Request_Goodbye{Goodbye: &api.Nothing{}}})
}

func (m *Machine[O]) finish() {
	m.done = true
	for i := range m.links {
		m.hangUp(&m.links[i])
	}
}
