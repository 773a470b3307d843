package simcluster

import (
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/coordinator"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol"
)

// Server hosts the coordinator's machine.
type Server struct {
	ID      protocol.ID
	Machine *coordinator.Machine
	// Skew is how far its wall clock is ahead.
	Skew time.Duration

	cluster     *Cluster
	connections map[uint64]*connection // nil once ended, so that a duplicate does not reopen one
	op          uint64                 // the operation in flight, or 0
}

const (
	opTimeout = time.Second
	wallStart = 1_800_000_000 * time.Second
)

func (s *Server) boot(env Env) protocol.Machine[Message] {
	c := s.cluster
	s.connections, s.op = map[uint64]*connection{}, 0
	s.Machine = coordinator.New(s.env(env), coordinator.Config{
		Address: c.Name(env.Self()), MaxTTL: c.config.MaxTTL, Limits: c.config.Limits, CheckpointAfter: c.config.CheckpointAfter,
		Wall: func() int64 { return (wallStart + c.Now() + s.Skew).Microseconds() },
	})
	if c.nominee == s {
		s.Machine.Nominate(s.env(env), true)
	}
	return s
}

// Receive implements [protocol.Machine].
func (s *Server) Receive(outer Env, from protocol.ID, m Message) {
	switch {
	case m.timer != nil:
		m.timer(outer)
	case m.Result != nil:
		s.settle(outer, m.Stream, m.Result)
	default:
		s.onConnection(outer, from, m)
	}
	if err := s.Machine.Err(); err != nil {
		s.cluster.Failf("%s: %w", s.cluster.Name(s.ID), err)
	}
}

func (s *Server) settle(outer Env, op uint64, result *journal.Result) {
	if s.op == op {
		s.op = 0
		s.Machine.Receive(s.env(outer), coordinator.Engine, coordinator.Message{Result: result})
	}
}

func (s *Server) onConnection(outer Env, from protocol.ID, m Message) {
	env, id := s.env(outer), protocol.ID(m.Stream)
	conn, known := s.connections[m.Stream]
	if !known && (m.Dial || m.Call) {
		conn = &connection{peer: from, stream: m.Stream}
		s.connections[m.Stream] = conn
	}
	if conn == nil {
		if s.connections[m.Stream] = nil; !m.Hangup {
			outer.Send(from, Message{Stream: m.Stream, Hangup: true})
		}
		return
	}
	switch next, broken := conn.accept(m); {
	case broken:
		env.Send(id, coordinator.Message{Hangup: true})
		s.Machine.Closed(env, id)
	case !next:
	case m.Dial:
		s.Machine.Open(env, id, "")
	case m.Call:
		s.Machine.Call(env, id, "", m.Request)
	case m.Request != nil:
		s.Machine.Requests(env, id, []*api.Request{m.Request})
	default:
		conn.send(outer, Message{})
	}
}

func (s *Server) env(outer Env) coordinator.Env { return serverEnv{outer, s} }

type serverEnv struct {
	Env
	server *Server
}

func (e serverEnv) After(d time.Duration, m coordinator.Message) {
	after(e.Env, d, func(Env) { e.server.Machine.Receive(e, e.Self(), m) })
}

func (e serverEnv) Send(to protocol.ID, m coordinator.Message) {
	s := e.server
	if to == coordinator.Engine {
		s.cluster.streams++
		op := s.cluster.streams
		s.op = op
		e.Env.Send(s.cluster.Engine.ID, Message{Stream: op, Op: m.Op})
		after(e.Env, opTimeout, func(env Env) { s.settle(env, op, &journal.Result{Err: errEngine}) })
	} else if conn := s.connections[uint64(to)]; conn != nil {
		if conn.send(e.Env, Message{Reply: m.Reply, Hangup: m.Hangup}); m.Hangup {
			s.connections[uint64(to)] = nil
		}
	}
}
