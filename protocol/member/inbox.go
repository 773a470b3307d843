package member

import (
	"slices"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/election"
)

// inbox is what has been delivered and the application has yet to read. Views and
// the markers of snapshots queue among the messages, so that the application's state
// is taken at exactly their place.
type inbox struct {
	items     []item
	stateless bool    // nothing may be read until a donor's state has come
	state     *[]byte // it has come, and is the next thing to read

	reading *view // the view that the application has read up to
	giving  bool  // the needy of that view wait for the application's state
	audit
}

// item is a delivery, or else the start of a view.
type item struct {
	from    *contact
	payload Payload
	direct  bool
	view    *view
}

// Input is the next thing for the application.
type Input struct {
	Kind   InputKind
	From   Peer
	Data   []byte
	Direct bool
	View   View
}

// InputKind is the sort of an [Input].
type InputKind uint8

// The kinds of input.
const (
	Nothing     InputKind = iota
	Delivered             // Data has come From a member
	Entered               // what follows was sent in View
	Restored              // Data is the state to begin with
	StateWanted           // call GiveState before Next, and let nothing be sent in between
)

// Multicast sends data to every member. It reports false, and sends nothing, while
// the view is changing or a member has too much to read.
func (m *Machine) Multicast(env Env, data []byte) bool {
	v := m.view
	if m.Changing() || slices.ContainsFunc(v.contacts, func(c *contact) bool { return !c.window.Open() }) {
		return false
	}
	for _, c := range v.contacts {
		c.window.Sent(len(data))
	}
	v.cast.Multicast(v.castEnv(env), m.payload(data))
	m.takeDeliveries()
	return true
}

// Send is like Multicast, but to one member, which must be in the view.
func (m *Machine) Send(env Env, to protocol.ID, data []byte) bool {
	v := m.view
	if m.Changing() || !v.contact(to).window.Open() {
		return false
	}
	v.contact(to).window.Sent(len(data))
	v.cast.Send(v.castEnv(env), to, m.payload(data))
	m.takeDeliveries()
	return true
}

func (m *Machine) payload(data []byte) Payload {
	if m.config.Fair && m.locksRun() {
		return Payload{Data: data, Time: *m.view.mutex.Clock()}
	}
	return Payload{Data: data}
}

// Spread reports whether this member's multicasts would outlive it.
func (m *Machine) Spread() bool { return m.view == nil || m.view.cast.Spread() }

func (m *Machine) takeDeliveries() {
	v := m.view
	for d := range v.cast.Deliveries.Drain {
		if v.mutex != nil {
			v.mutex.Clock().Merge(d.Payload.Time)
		}
		m.inbox.items = append(m.inbox.items, item{from: v.contact(d.From), payload: d.Payload, direct: d.Direct})
	}
}

func (m *Machine) enqueueView(env Env) {
	in := &m.inbox
	if in.stateless {
		// The state will cover all that has come so far, but for what came only to us.
		in.items = slices.DeleteFunc(in.items, func(it item) bool {
			if it.view == nil && !it.direct {
				m.credit(env, it)
			}
			return !it.direct || it.payload.Snapshot != nil
		})
		// A view that we only pass through settles nothing: we have asked again.
		in.stateless = m.changing || m.view.donor != election.Nobody
	}
	// Of views with no message between them the last will do, so a member that only
	// takes locks, and never reads, piles nothing up.
	if n := len(in.items); n > 0 && in.items[n-1].view != nil {
		in.items = in.items[:n-1]
	}
	in.items = append(in.items, item{view: m.view})
}

func (m *Machine) onState(state []byte, size int) {
	switch {
	case !m.inbox.stateless:
	case size > MaxState:
		m.Events.Emit(Event{Kind: StateTooBig})
	default:
		m.inbox.stateless, m.inbox.state = false, &state
	}
}

// Readable reports whether Next has work to do.
func (m *Machine) Readable() bool {
	in := &m.inbox
	return !in.stateless && (len(in.items) > 0 || in.state != nil || in.giving || in.pending())
}

// Next hands the application its next input. The application must have dealt with all
// the earlier ones by the time it calls GiveState.
func (m *Machine) Next(env Env) Input {
	in := &m.inbox
	if state := in.state; state != nil {
		in.state = nil
		return Input{Kind: Restored, Data: *state}
	}
	for !in.stateless {
		if m.startSnapshots(env); in.giving || len(in.due) > 0 {
			return Input{Kind: StateWanted}
		}
		if len(in.items) == 0 {
			break
		}
		it := in.items[0]
		in.items[0] = item{}
		in.items = in.items[1:]
		switch {
		case it.view != nil:
			in.reading, in.giving = it.view, it.view.donor == m.self() && len(it.view.needy) > 0
			m.restartSnapshots()
			return Input{Kind: Entered, View: it.view.View}
		case it.payload.Snapshot != nil:
			m.onSnapshot(env, it.from.ID, *it.payload.Snapshot)
		default:
			m.credit(env, it)
			in.observe(it.from.ID, it.payload.Data)
			from := it.from.Peer
			from.Left = false
			return Input{Kind: Delivered, From: from, Data: it.payload.Data, Direct: it.direct}
		}
	}
	return Input{}
}

func (m *Machine) credit(env Env, it item) {
	c := it.from
	switch n := c.window.Read(len(it.payload.Data)); {
	case n == 0 || m.contacts[c.ID] != c || c.Left:
	case c.ID == m.self():
		m.takeCredit(c, n)
	default:
		env.Send(c.ID, Message{Kind: Credit, Life: c.Life, Bytes: n})
	}
}

func (m *Machine) takeCredit(from *contact, n int) {
	from.window.Credit(n)
	m.Events.Emit(Event{Kind: Credited})
}

// GiveState answers StateWanted.
func (m *Machine) GiveState(env Env, state []byte) {
	in, size := &m.inbox, len(state)
	if size > MaxState {
		state = nil
		in.snapshots.Spoil()
	}
	if in.giving && m.readsCurrentView() {
		msg := Message{Kind: State, View: m.view.version, Bytes: size}
		msg.Cast.Payload.Data = state
		for _, id := range m.view.needy {
			env.Send(id, msg)
		}
	}
	in.giving = false
	m.record(env, state)
}

func (m *Machine) readsCurrentView() bool { return m.inbox.reading == m.view && !m.changing }
