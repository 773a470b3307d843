package takt

import (
	"context"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/session"
)

// LockInfo is the state of one name.
type LockInfo struct {
	Name string `json:"name"`
	Kind string `json:"kind"` // "lock", "leader" or "group"
	// Holders, and Waiters in the order of their turns, stop at 1,000 each in
	// [Client.Locks], and at 10,000 in [Client.Inspect]. The counts do not.
	Holders     []Party `json:"holders"`
	Waiters     []Party `json:"waiters"`
	HolderCount int     `json:"holder_count"`
	WaiterCount int     `json:"waiter_count"`
}

// Party is a holder or a waiter.
type Party struct {
	Host     string        `json:"host"`
	PID      int           `json:"pid"`
	Note     string        `json:"note,omitempty"`
	Value    string        `json:"value,omitempty"`
	Token    uint64        `json:"token,omitempty"` // 0 for a waiter
	Since    time.Time     `json:"since,omitzero"`  // it was granted or began to wait, by the service's clock
	Age      time.Duration `json:"age_ns"`
	Shared   bool          `json:"shared,omitempty"`
	Limit    int           `json:"limit,omitempty"`
	Priority int           `json:"priority,omitempty"`
	Evicted  bool          `json:"evicted,omitempty"` // it has been told to let go, and has not yet
}

func partyOf(p *api.Party) Party {
	return Party{
		Host: p.Host, PID: int(p.Pid), Note: p.Note, Value: p.Value, Token: p.Token, Since: p.Since.AsTime(), Age: p.Age.AsDuration(),
		Shared: p.Shared, Limit: int(p.Limit), Priority: int(p.Priority), Evicted: p.Evicted,
	}
}

func partiesOf(list []*api.Party) []Party {
	parties := make([]Party, len(list))
	for i, p := range list {
		parties[i] = partyOf(p)
	}
	return parties
}

var kindNames = map[api.Space]string{api.Space_SPACE_LOCK: "lock", api.Space_SPACE_LEADER: "leader", api.Space_SPACE_GROUP: "group"}

// Locks lists, by name, all that is held or awaited and starts with prefix. A long
// list is read in pages, so it is not of one instant.
func (c *Client) Locks(ctx context.Context, prefix string) ([]LockInfo, error) {
	return c.list(ctx, &api.LocksRequest{Prefix: prefix, PageSize: 10_000})
}

// Inspect is [Client.Locks] for exactly one name.
func (c *Client) Inspect(ctx context.Context, name string) ([]LockInfo, error) {
	if why := api.CheckName(name); why != nil {
		return nil, session.ErrorOf(why)
	}
	return c.list(ctx, &api.LocksRequest{Name: name})
}

func (c *Client) list(ctx context.Context, request *api.LocksRequest) ([]LockInfo, error) {
	list := []LockInfo{}
	for {
		page, err := session.Call(ctx, c.session, true, func(ctx context.Context, service api.TaktClient) (*api.LocksReply, error) {
			return service.Locks(ctx, request)
		})
		if err != nil {
			return nil, err
		}
		for _, l := range page.Locks {
			list = append(list, LockInfo{
				Name: l.Name, Kind: kindNames[l.Space], Holders: partiesOf(l.Holders), Waiters: partiesOf(l.Waiters),
				HolderCount: int(l.HolderCount), WaiterCount: int(l.WaiterCount),
			})
		}
		if request.After = page.Next; page.Next == "" {
			return list, nil
		}
	}
}

// Evict takes the lock name away from its holders, or if it has none, unseats the
// leader of that name, and returns whom it told. The lock passes on once they have
// let go or their leases have expired. With no holder it fails with [ErrNotFound].
func (c *Client) Evict(ctx context.Context, name string) ([]Party, error) {
	return c.EvictToken(ctx, name, 0)
}

// EvictToken is [Client.Evict] for only the holder that has this token.
func (c *Client) EvictToken(ctx context.Context, name string, token uint64) ([]Party, error) {
	reply, err := session.Call(ctx, c.session, false, func(ctx context.Context, service api.TaktClient) (*api.EvictReply, error) {
		return service.Evict(ctx, &api.EvictRequest{Name: name, Token: token})
	})
	return partiesOf(reply.GetEvicted()), err
}
