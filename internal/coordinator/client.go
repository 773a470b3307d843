package coordinator

import (
	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol"
)

// client is the far end of a stream or of a unary call.
type client struct {
	id       protocol.ID
	identity string
	stream   bool
	polls    map[uint64]*poll // that wait, by request
	lease    *lease           // of a stream, from its Hello until a later one elsewhere
	abandon  func()           // of a call: undoes what it began, if it ends unanswered
}

// Open begins a stream from a client of the given identity.
func (m *Machine) Open(env Env, id protocol.ID, identity string) {
	m.env = env
	c := &client{id: id, identity: identity, stream: true}
	m.clients[id] = c
	m.greet(c)
}

func (m *Machine) greet(c *client) {
	greeting := &api.Greeting{Epoch: m.known.GetEpoch(), Coordinating: m.term != nil, MaxTtlNs: int64(m.config.MaxTTL)}
	m.send(c, &api.Reply{Kind: &api.Reply_Greeting{Greeting: greeting}})
}

// Requests handles a batch from a stream.
func (m *Machine) Requests(env Env, id protocol.ID, batch []*api.Request) {
	m.env = env
	if c := m.clients[id]; c != nil && m.term != nil {
		for _, request := range batch {
			m.term.onStream(c, request)
		}
		m.finishStep()
	}
}

// Call begins a unary call. It ends with one Reply, or with a Hangup if this
// server has to be the coordinator and is not, or stops being it.
func (m *Machine) Call(env Env, id protocol.ID, identity string, request *api.Request) {
	m.env = env
	c := &client{id: id, identity: identity}
	m.clients[id] = c
	switch {
	case request.GetRead() != nil:
		m.causalRead(asker{client: c}, request.GetRead())
	case request.GetChanges() != nil:
		m.changes(asker{client: c}, request.GetChanges())
	case m.term == nil:
		m.hangUp(c)
	default:
		m.term.onCall(c, request)
	}
	m.finishStep()
}

// Closed says that a stream has ended, or that a caller has stopped waiting. A
// lease outlives its stream.
func (m *Machine) Closed(env Env, id protocol.ID) {
	m.env = env
	c := m.clients[id]
	if c == nil {
		return
	}
	delete(m.clients, id)
	if c.lease != nil {
		m.term.detach(c.lease)
	}
	if c.abandon != nil {
		c.abandon()
	}
	m.finishStep()
}

// present reports whether c is still there to be told anything.
func (m *Machine) present(c *client) bool { return c != nil && m.clients[c.id] == c }

func (m *Machine) send(c *client, reply *api.Reply) {
	if m.present(c) {
		m.env.Send(c.id, Message{Reply: reply})
	}
}

// answer ends a call.
func (m *Machine) answer(c *client, reply *api.Reply) {
	m.send(c, reply)
	delete(m.clients, c.id)
}

func (m *Machine) hangUp(c *client) {
	m.env.Send(c.id, Message{Hangup: true})
	delete(m.clients, c.id)
}

func failed(id uint64, why *api.Failure) *api.Reply {
	return &api.Reply{Id: id, Kind: &api.Reply_Failure{Failure: why}}
}

func done() *api.Reply { return &api.Reply{Kind: &api.Reply_Done{Done: &api.Nothing{}}} }
