package session

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/lease"
	"github.com/takt/takt/protocol"
)

// stream has a connection to itself, so that dialling again leaves behind a
// connection that has gone silent.
type stream struct {
	number uint64
	server protocol.ID
	outbox *host.Mailbox[*api.Request]
	cancel context.CancelFunc
	client api.TaktClient // set before the first reply
}

func (st *stream) id() uint64 {
	if st == nil {
		return 0
	}
	return st.number
}

func (s *Session) open(server protocol.ID, dial lease.Message) *stream {
	ctx, cancel := context.WithCancel(context.Background())
	if dial.Relay {
		ctx = metadata.AppendToOutgoingContext(ctx, api.RelayHeader, "1")
	}
	st := &stream{number: dial.Stream, server: server, outbox: host.NewMailbox[*api.Request](), cancel: cancel}
	s.readers.Go(func() {
		err := s.carry(ctx, st)
		givenUp := ctx.Err() != nil // by the machine, which tries again
		cancel()
		st.outbox.Close()
		s.host.Do(func(env lease.Env) {
			if !givenUp {
				s.noteFailure(server, err)
			}
			s.machine.Receive(env, server, lease.Message{Stream: st.number, Hangup: true})
			delete(s.streams, st.number)
		})
	})
	return st
}

func (s *Session) carry(ctx context.Context, st *stream) error {
	conn, err := Dial(s.Servers[st.server], s.config.TLS)
	if err != nil {
		return err
	}
	defer conn.Close()
	st.client = api.NewTaktClient(conn)
	wire, err := st.client.Session(ctx)
	if err != nil {
		return err
	}
	go func() {
		for batch := range st.outbox.Batches {
			for chunk := range api.Chunks(batch) {
				if wire.Send(&api.Requests{Batch: chunk}) != nil {
					return // Recv says why
				}
			}
		}
	}()
	for {
		replies, err := wire.Recv()
		if err != nil {
			return err
		}
		s.host.Do(func(env lease.Env) {
			if s.opening != nil {
				s.opening.greeted = true
				for _, reply := range replies.Batch {
					if greeting := reply.GetGreeting(); greeting.GetCoordinating() {
						s.opening.maxTTL = time.Duration(greeting.MaxTtlNs)
					}
				}
			}
			for _, reply := range replies.Batch {
				s.machine.Receive(env, st.server, lease.Message{Stream: st.number, Reply: reply})
			}
		})
	}
}

// Call makes a unary call on the connection to the coordinator. If that fails, and
// the call is safe to repeat, it tries the next coordinator. It gives up after a TTL
// with none.
func Call[R any](ctx context.Context, s *Session, repeatable bool, call func(context.Context, api.TaktClient) (R, error)) (R, error) {
	var none R
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(s.life, func() { cancel(grant.ErrClosed) })()
	for {
		var (
			current *stream
			changed chan struct{}
		)
		if !s.host.Do(func(lease.Env) { current, changed = s.current, s.changed }) {
			return none, grant.ErrClosed
		}
		if current != nil {
			reply, err := call(ctx, current.client)
			why := api.FailureOf(err)
			switch code := status.Code(err); {
			case err == nil:
				return reply, nil
			case ctx.Err() != nil:
				return none, context.Cause(ctx)
			case code == codes.DeadlineExceeded:
				return none, context.DeadlineExceeded
			case why != nil:
				return none, s.errorOf(why)
			case code != codes.Unavailable && code != codes.Canceled:
				return none, fmt.Errorf("%s: %w", s.Servers[current.server], err)
			case !repeatable:
				return none, s.errorOf(api.Fail(api.Reason_REASON_UNAVAILABLE, "the connection broke, and the outcome is unknown"))
			}
		}
		if err := s.awaitChange(ctx, changed); err != nil {
			return none, err
		}
	}
}

func (s *Session) awaitChange(ctx context.Context, changed chan struct{}) error {
	unavailable := s.errorOf(api.Fail(api.Reason_REASON_UNAVAILABLE, "no coordinator answered for %v", s.config.TTL))
	ctx, cancel := context.WithTimeoutCause(ctx, s.config.TTL, unavailable)
	defer cancel()
	select {
	case <-changed:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
