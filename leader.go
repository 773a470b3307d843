package takt

import (
	"context"
	"iter"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/session"
)

// Lead runs fn whenever this client leads the election name. Each term is higher
// than all before it, and serves as a fencing token.
//
// fn's context ends when the leadership is about to be lost, and nobody else leads
// until fn has returned or its [Grace] has run out. Lead then campaigns again. It
// returns when ctx ends, or with fn's result if fn returns while it still leads.
func (c *Client) Lead(ctx context.Context, name string, fn func(ctx context.Context, term uint64) error, options ...LockOption) error {
	campaign := func(ctx context.Context) (*grant.Lock, error) {
		l, err := c.Campaign(ctx, name, options...)
		return (*grant.Lock)(l), err
	}
	return grant.Lead(ctx, campaign, func(ctx context.Context, term uint64) error {
		c.leading.RLock()
		defer c.leading.RUnlock()
		if c.session.Context().Err() != nil {
			return ErrClosed
		}
		return fn(ctx, term)
	})
}

// Campaign is one round of [Client.Lead]: it waits until this client leads, and
// returns the leadership as a lock whose token is the term. Unlock resigns. An
// election and a lock of the same name are unrelated.
func (c *Client) Campaign(ctx context.Context, name string, options ...LockOption) (*Lock, error) {
	return c.acquire(ctx, api.Space_SPACE_LEADER, []string{name}, false, options)
}

// Leader says who leads an election. Its Term is 0 if nobody does.
type Leader struct {
	Term uint64 `json:"term"`
	Party
}

func leaderOf(p *api.Party) Leader {
	if p == nil {
		return Leader{}
	}
	return Leader{Term: p.Token, Party: partyOf(p)}
}

// Leader says who leads the election name now.
func (c *Client) Leader(ctx context.Context, name string) (Leader, error) {
	reply, err := session.Call(ctx, c.session, true, func(ctx context.Context, service api.TaktClient) (*api.LeaderReply, error) {
		return service.Leader(ctx, &api.LeaderRequest{Name: name})
	})
	return leaderOf(reply.GetLeader()), err
}

// WatchLeader yields who leads now, and then each change, "nobody" included. It
// carries on through failovers, and ends with an error when ctx or the client does.
// A term that begins and ends while the client is cut off is not seen.
func (c *Client) WatchLeader(ctx context.Context, name string) iter.Seq2[Leader, error] {
	return func(yield func(Leader, error) bool) {
		var last *Leader
		for holders, err := range c.session.Observe(ctx, api.Space_SPACE_LEADER, name) {
			var leader Leader
			if len(holders.GetHolders()) > 0 {
				leader = leaderOf(holders.Holders[0])
			}
			if (err != nil || last == nil || leader.Term != last.Term) && !yield(leader, err) {
				return
			}
			last = &leader
		}
	}
}

// Handover asks the leader of name to make way for the candidate whose [Value], or
// else whose [Note] or host, is to. It does not wait for the leader to stop. If there
// is no such candidate it fails with [ErrNotFound].
func (c *Client) Handover(ctx context.Context, name, to string) error {
	_, err := session.Call(ctx, c.session, true, func(ctx context.Context, service api.TaktClient) (*api.HandoverReply, error) {
		return service.Handover(ctx, &api.HandoverRequest{Name: name, To: to})
	})
	return err
}
