package simcluster

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol"
)

// Message is a packet of a stream, of a call or of the engine, or a timer.
type Message struct {
	// Stream and Sequence make a lossy link behave as a connection does: what arrives
	// is a prefix of what was sent. For the engine, Stream numbers the operation.
	Stream, Sequence uint64
	Dial, Call       bool
	Hangup           bool
	Request          *api.Request
	Reply            *api.Reply
	Op               *journal.Op
	Result           *journal.Result

	timer func(Env)
}

// Env is the world of a simulated process.
type Env = protocol.Env[Message]

func after(env Env, d time.Duration, f func(Env)) { env.After(d, Message{timer: f}) }

// Routine reports whether m is one of those that never stop: a timer, a keep-alive, a
// renewal, or a read of the journal.
func (m Message) Routine() bool {
	switch {
	case m.Op != nil:
		return m.Op.Kind == journal.Read || m.Op.Kind == journal.Peek
	case m.Result != nil:
		return !m.Result.Applied
	case m.Request != nil || m.Reply != nil:
		return m.Request.GetRenew() != nil || m.Reply.GetRenewed() != nil
	}
	return !m.Dial && !m.Hangup
}

func (m Message) String() string {
	switch {
	case m.Request.GetAcquire() != nil:
		return "acquire " + strings.Join(m.Request.GetAcquire().Names, " ")
	case m.Reply.GetGreeting() != nil:
		return fmt.Sprint("epoch ", m.Reply.GetGreeting().Epoch)
	case m.Request != nil:
		return kindOf(m.Request)
	case m.Reply != nil:
		return kindOf(m.Reply)
	case m.Op != nil && m.Op.Kind == journal.Append:
		kinds := make([]string, len(m.Op.Record.Entries))
		for i, e := range m.Op.Record.Entries {
			kinds[i] = kindOf(e)
		}
		return fmt.Sprintf("write %d: %s", m.Op.Record.Number, strings.Join(kinds, " "))
	case m.Op != nil && m.Op.Kind == journal.Raise:
		return fmt.Sprint("raise epoch to ", m.Op.Head.Epoch)
	case m.Op != nil:
		return "read"
	case m.Result != nil && m.Result.Applied:
		return "written"
	case m.Result != nil:
		return "result"
	case m.Dial:
		return "dial"
	case m.Hangup:
		return "hang up"
	case m.timer != nil:
		return "timer"
	}
	return "keep-alive"
}

func kindOf(m proto.Message) string {
	r := m.ProtoReflect()
	return string(r.WhichOneof(r.Descriptor().Oneofs().ByName("kind")).Name())
}

// connection is one end of a stream or a call.
type connection struct {
	peer           protocol.ID
	stream         uint64
	sent, received uint64
}

func (c *connection) send(env Env, m Message) {
	c.sent++
	m.Stream, m.Sequence = c.stream, c.sent
	env.Send(c.peer, m)
}

// accept says whether m is the next message, and whether the connection has broken.
func (c *connection) accept(m Message) (next, broken bool) {
	if next = m.Sequence == c.received+1; next {
		c.received++
	}
	return next && !m.Hangup, m.Hangup || m.Sequence > c.received
}
