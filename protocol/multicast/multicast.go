// Package multicast delivers every member's messages to every member, in FIFO,
// causal or total order.
//
// It assumes reliable FIFO links. A crash is dealt with by a view change, for which
// each member keeps every message until it knows that all have it. The survivors
// [Machine.Suspend], give each other what they [Machine.Lacks], and once all of
// them have done [Machine.Absorb], they [Machine.Flush]. They have then delivered the
// same messages, even those of a sender that died part of the way through sending.
package multicast

import (
	"slices"
	"time"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/protocol"
)

// Order is a promise about the order of delivery. Each includes the one before.
type Order string

// The orders.
const (
	FIFO   Order = "fifo"   // each sender's messages in the order that it sent them
	Causal Order = "causal" // after every multicast that its sender had delivered
	Total  Order = "total"  // in one order everywhere, and only once all have it; the default
)

// Config must be the same at every process.
type Config struct {
	Order   Order
	Members []protocol.ID
	// AckDelay is how long an acknowledgement waits for more messages to cover.
	// Total order ignores it, since there delivery waits for acknowledgements.
	AckDelay time.Duration
}

// Delivery is a message whose turn has come.
type Delivery[P any] struct {
	From    protocol.ID
	Payload P
	Direct  bool // it came from Send
}

// Machine is one member of a group whose messages carry a P.
type Machine[P any] struct {
	Deliveries protocol.Output[Delivery[P]]

	config    Config
	self      int // here and in messages, a member is its index in config.Members
	clock     clock.Lamport
	streams   []stream[P]
	delivered clock.Dense   // how many of each member's multicasts we have delivered
	has       []clock.Dense // has[k][j] is how many of j's multicasts k is known to have
	ackDue    bool
	suspended bool
}

// stream is what we hold of one sender's messages.
type stream[P any] struct {
	forgotten uint64       // this many multicasts are delivered here and held by everyone
	kept      []Message[P] // the rest, in order
	stable    uint64       // the sender's word for how many everyone has
	direct    []Message[P] // waiting for the multicasts that were sent before them
}

// New returns the machine of the member self.
func New[P any](self protocol.ID, c Config) *Machine[P] {
	if c.Order == "" {
		c.Order = Total
	}
	n := len(c.Members)
	m := &Machine[P]{config: c, self: slices.Index(c.Members, self), streams: make([]stream[P], n), delivered: make(clock.Dense, n)}
	for range n {
		m.has = append(m.has, make(clock.Dense, n))
	}
	return m
}

// Multicast sends payload to every member, this one included.
func (m *Machine[P]) Multicast(env protocol.Env[Message[P]], payload P) {
	data := Message[P]{Kind: Data, Sender: m.self, Seq: m.has[m.self][m.self] + 1, Stable: m.heldByAll(m.self), Payload: payload}
	switch m.config.Order {
	case Causal:
		data.Vector = m.delivered.Clone()
		data.Vector.Tick(m.self)
	case Total:
		data.Time = m.clock.Tick()
	case FIFO:
	}
	m.tellOthers(env, data)
	m.keep(data)
	m.deliverReady()
}

// Send sends payload to one member. It keeps its place among this sender's
// multicasts, so that the two together make one FIFO channel.
func (m *Machine[P]) Send(env protocol.Env[Message[P]], to protocol.ID, payload P) {
	direct := Message[P]{Kind: Direct, Sender: m.self, Seq: m.has[m.self][m.self], Payload: payload}
	if to == env.Self() {
		m.Receive(env, to, direct)
	} else {
		env.Send(to, direct)
	}
}

// Receive implements [protocol.Machine].
func (m *Machine[P]) Receive(env protocol.Env[Message[P]], from protocol.ID, msg Message[P]) {
	sender := slices.Index(m.config.Members, from)
	switch {
	case sender < 0:
	case msg.Kind == Direct:
		m.streams[sender].direct = append(m.streams[sender].direct, msg)
		m.deliverDirect(sender)
	case m.suspended:
	case msg.Kind == Data && msg.Sender == sender:
		m.keep(msg)
		m.scheduleAck(env)
		m.deliverReady()
	case msg.Kind == Ack && len(msg.Vector) == len(m.has):
		m.has[sender].Merge(msg.Vector)
		m.deliverReady()
	case msg.Kind == ackTimer:
		m.ackDue = false
		m.tellOthers(env, Message[P]{Kind: Ack, Vector: m.has[m.self].Clone()})
	}
}

// keep stores a multicast, if it is the next of its sender.
func (m *Machine[P]) keep(data Message[P]) {
	j := data.Sender
	if j < 0 || j >= len(m.streams) || data.Seq != m.has[m.self][j]+1 {
		return
	}
	s := &m.streams[j]
	s.kept, s.stable = append(s.kept, data), data.Stable
	m.has[m.self][j] = data.Seq
	m.has[j][j] = max(m.has[j][j], data.Seq)
	m.clock.Merge(data.Time)
}

// scheduleAck acknowledges after this step at the earliest, so that a host that
// hands over many messages in one step pays for one acknowledgement.
func (m *Machine[P]) scheduleAck(env protocol.Env[Message[P]]) {
	switch {
	case m.ackDue:
	case m.config.Order == Total || m.config.AckDelay == 0:
		env.Send(env.Self(), Message[P]{Kind: ackTimer})
	default:
		env.After(m.config.AckDelay, Message[P]{Kind: ackTimer})
	}
	m.ackDue = true
}

// heldByAll is how many of a sender's multicasts every member is known to have.
func (m *Machine[P]) heldByAll(sender int) uint64 {
	n := m.has[m.self][sender]
	for _, has := range m.has {
		n = min(n, has[sender])
	}
	return n
}

func (m *Machine[P]) tellOthers(env protocol.Env[Message[P]], msg Message[P]) {
	for i, id := range m.config.Members {
		if i != m.self {
			env.Send(id, msg)
		}
	}
}

// Spread reports whether every member is known to have all of this one's multicasts.
func (m *Machine[P]) Spread() bool { return m.heldByAll(m.self) == m.has[m.self][m.self] }
