package server

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"google.golang.org/grpc/status"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/internal/transact"
)

// callLink carries a caller's transaction to the coordinator by unary calls.
type callLink struct{ *Server }

func newTransactor(s *Server) *transact.Client { return transact.NewClient(callLink{s}, rand.Uint64()) }

func (l callLink) Exchange(ctx context.Context, request *api.Request) (*api.Reply, bool, error) {
	if why := denied(maySend(callerOf(ctx), request)); why != nil {
		return nil, false, session.ErrorOf(why)
	}
	reply, err := l.call(ctx, request)
	if why := api.FailureOf(err); why != nil {
		err = session.ErrorOf(why)
	}
	return reply, true, err
}

func (l callLink) Tell(ctx context.Context, request *api.Request) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
	defer cancel()
	_, _ = l.attempt(ctx, request) // if this fails, the transaction is aborted when it has been idle
}

// writing is what the requests that write have in common.
type writing interface {
	inStore
	GetRequestId() string
	GetFence() []uint64
}

// write runs fn for a request. what is the rest of the request, so that a requestId
// that is used again for something else does not swallow that.
func (s *Server) write(ctx context.Context, r writing, what string, o transact.Options, fn func(*transact.Tx) error) (transact.Outcome, error) {
	if o.Store = storeOf(r); r.GetRequestId() != "" {
		o.Identity = hashOf(fmt.Appendf(nil, "%q %q %q %s", identityOf(ctx), r.GetRequestId(), o.Store, what))
	}
	return s.txns.Run(ctx, o, func(tx *transact.Tx) error {
		tx.Fence(r.GetFence()...)
		return fn(tx)
	})
}

// statusOf is the error of a transaction as that of a method.
func statusOf(err error) error {
	for _, kind := range []struct {
		err    error
		reason api.Reason
	}{
		{grant.ErrInvalid, api.Reason_REASON_INVALID}, {grant.ErrNotFound, api.Reason_REASON_NOT_FOUND},
		{grant.ErrOverLimit, api.Reason_REASON_OVER_LIMIT}, {grant.ErrDenied, api.Reason_REASON_DENIED},
		{grant.ErrLost, api.Reason_REASON_FENCED}, {grant.ErrIdle, api.Reason_REASON_IDLE},
		{grant.ErrUnavailable, api.Reason_REASON_UNAVAILABLE},
	} {
		if errors.Is(err, kind.err) {
			return api.Fail(kind.reason, "%v", err).Err()
		}
	}
	if errors.Is(err, grant.ErrUnknown) {
		return api.Fail(api.Reason_REASON_UNAVAILABLE, "%v; if the request has a requestId, repeating it is safe", err).Err()
	}
	if _, ok := status.FromError(err); ok {
		return err
	}
	return status.FromContextError(err).Err()
}
