package transact

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/protocol/txn"
)

// watchWait is short so that an idle watch's position keeps up with the commits that it
// does not want. A new coordinator must still have all those after it.
const watchWait = time.Second

// Watch yields the commits after a position, or with nil from now, that wrote under a
// prefix. It asks for more only when the last have been taken, so nothing piles up.
func (c *Client) Watch(ctx context.Context, store, prefix string, from *uint64) iter.Seq2[*api.Commit, error] {
	return func(yield func(*api.Commit, error) bool) {
		if err := cmp.Or(txn.CheckStoreName(store), txn.CheckPrefix(prefix)); err != nil {
			yield(nil, grant.Errorf(grant.ErrInvalid, "%v", err))
			return
		}
		for after := from; ; {
			request := &api.ChangesRequest{Store: store, Prefix: prefix, After: after, WaitNs: int64(watchWait)}
			reply, _, err := c.link.Exchange(ctx, &api.Request{Kind: &api.Request_Changes{Changes: request}})
			if why := reply.GetFailure(); why != nil {
				err = session.ErrorOf(why)
			}
			if errors.Is(err, grant.ErrExpired) || errors.Is(err, grant.ErrUnavailable) {
				continue // a watch needs no lease, and outlasts any outage
			}
			if err != nil {
				yield(nil, err)
				return
			}
			for _, commit := range reply.GetChanges().Commits {
				if c.Observe(commit.Position); !yield(commit, nil) {
					return
				}
			}
			after = &reply.GetChanges().Position
		}
	}
}
