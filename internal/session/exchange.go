package session

import (
	"context"
	"sync/atomic"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/lease"
)

// exchange is a call on the stream, and the way back to its goroutine.
type exchange chan lease.Event[listener]

func (x exchange) handle(event lease.Event[listener]) { x <- event }

// closed is why the calls of a closing session fail.
var closed = &api.Failure{}

// Exchange sends a request on the stream, again after each failover, and waits for its
// reply. With an error, sent says whether a coordinator may have seen the request.
func (s *Session) Exchange(ctx context.Context, request *api.Request) (reply *api.Reply, sent bool, err error) {
	if ctx.Err() != nil {
		return nil, false, ctx.Err()
	}
	x := make(exchange, 1)
	call := &lease.Call[listener]{Owner: x, Request: request}
	open := false
	s.host.Do(func(env lease.Env) {
		if open = s.life.Err() == nil; open {
			s.machine.Ask(env, call)
		}
	})
	if !open {
		return nil, false, grant.ErrClosed
	}
	select {
	case event := <-x:
		switch event.Why {
		case nil:
			return event.Reply, true, nil
		case closed:
			return nil, call.Sent, grant.ErrClosed
		}
		return nil, call.Sent, s.errorOf(event.Why)
	case <-ctx.Done():
		s.host.Do(func(env lease.Env) { s.machine.Withdraw(env, call) })
		return nil, call.Sent, ctx.Err()
	}
}

// Tell sends a request that has no reply, if there is a stream to the coordinator.
func (s *Session) Tell(_ context.Context, request *api.Request) {
	s.host.Do(func(env lease.Env) { s.machine.Tell(env, request) })
}

// FromService reports whether a session granted l, rather than a group.
func FromService(l *grant.Lock) bool {
	_, ok := l.Issuer().(*hold)
	return ok
}

var standbyTurn atomic.Uint32

// Standby is a connection to one of the servers that do not coordinate, or nil.
func (s *Session) Standby() (client api.TaktClient) {
	s.host.Do(func(lease.Env) {
		if standbys := s.machine.Standbys(); len(standbys) > 0 {
			client = s.streams[standbys[standbyTurn.Add(1)%uint32(len(standbys))]].client
		}
	})
	return client
}
