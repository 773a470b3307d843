package lease

import (
	"maps"
	"slices"

	"github.com/takt/takt/api"
)

// Call is a request that gets one reply. It is sent again with each report, so the
// coordinator has to make a repeat harmless.
type Call[O any] struct {
	Owner   O
	Request *api.Request // without an id
	// Sent says that a coordinator may have seen the request.
	Sent bool
}

// Ask begins a call. It ends in Answered, unless it is withdrawn first.
func (m *Machine[O]) Ask(env Env, c *Call[O]) {
	m.begin(env)
	m.finishReport()
	m.lastID++
	c.Request.Id = m.lastID
	m.calls[m.lastID] = c
	if m.welcomed {
		m.sendCall(c)
	}
}

func (m *Machine[O]) sendCall(c *Call[O]) {
	c.Sent = c.Sent || m.current != nil
	m.send(c.Request)
}

func (m *Machine[O]) sendCalls() {
	for _, id := range slices.Sorted(maps.Keys(m.calls)) {
		m.sendCall(m.calls[id])
	}
}

// Withdraw gives up on a call.
func (m *Machine[O]) Withdraw(env Env, c *Call[O]) {
	m.begin(env)
	if id := c.Request.Id; m.calls[id] != nil {
		delete(m.calls, id)
		m.send(&api.Request{Id: id, Kind: releaseKind})
	}
}

// Tell sends a request that has no reply, and that is moot if the stream is lost.
func (m *Machine[O]) Tell(env Env, request *api.Request) {
	m.begin(env)
	m.send(request)
}

func (m *Machine[O]) answer(c *Call[O], reply *api.Reply, why *api.Failure) {
	delete(m.calls, c.Request.Id)
	m.Events.Emit(Event[O]{Kind: Answered, Owner: c.Owner, Reply: reply, Why: why})
}

// FailCalls ends every call without a reply.
func (m *Machine[O]) FailCalls(why *api.Failure) {
	for _, id := range slices.Sorted(maps.Keys(m.calls)) {
		m.answer(m.calls[id], nil, why)
	}
}
