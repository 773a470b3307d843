package takt

import (
	"context"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/session"
)

// Status describes a cluster.
type Status struct {
	Coordinator string         `json:"coordinator"` // its client address; empty while there is none
	Epoch       uint64         `json:"epoch"`       // rises with each takeover
	Servers     []ServerStatus `json:"servers"`
	Skew        time.Duration  `json:"skew_ns"` // between the clocks of the reachable servers
	Sites       []SiteStatus   `json:"sites"`

	Leases  int `json:"leases"`
	Holders int `json:"holders"`
	Waiters int `json:"waiters"`
	// Unreported is the leases that have yet to report after a failover. The names that
	// they have used lately wait for them.
	Unreported int `json:"unreported"`
	// Quarantine is how long a cluster that was restored from a backup has yet to wait before it grants.
	Quarantine time.Duration `json:"quarantine_ns,omitempty"`
	Grants     uint64        `json:"grants"`  // since the takeover
	Journal    uint64        `json:"journal"` // the number of its last record
}

// ServerStatus describes one server.
type ServerStatus struct {
	Name        string `json:"name"`
	Address     string `json:"address"`
	Coordinator bool   `json:"coordinator"`
	Reachable   bool   `json:"reachable"` // from the server that was asked
	// ClockOffset is how far its clock is ahead of the servers' median, measured to
	// within ClockBound. Both are zero if it gave no time.
	ClockOffset time.Duration `json:"clock_offset_ns"`
	ClockBound  time.Duration `json:"clock_bound_ns"`
}

// StatusOf asks the servers in a comma-separated list about their cluster. It needs no
// lease, so it answers even while there is no coordinator.
func StatusOf(ctx context.Context, servers string, options ...Option) (Status, error) {
	reply, err := session.Ask(ctx, servers, configOf(options), func(ctx context.Context, service api.TaktClient) (*api.StatusReply, bool, error) {
		reply, err := service.Status(ctx, &api.StatusRequest{})
		return reply, reply.GetCoordinator() != "", err
	})
	return statusOf(reply), err
}

// Status describes the client's cluster.
func (c *Client) Status(ctx context.Context) (Status, error) {
	reply, err := session.Call(ctx, c.session, true, func(ctx context.Context, service api.TaktClient) (*api.StatusReply, error) {
		return service.Status(ctx, &api.StatusRequest{})
	})
	return statusOf(reply), err
}

func statusOf(reply *api.StatusReply) Status {
	usage := reply.GetUsage()
	status := Status{
		Coordinator: reply.GetCoordinator(), Epoch: reply.GetEpoch(), Skew: reply.GetSkew().AsDuration(), Sites: sitesOf(reply.GetSites()),
		Leases: int(usage.GetLeases()), Holders: int(usage.GetHolders()), Waiters: int(usage.GetWaiters()),
		Unreported: int(usage.GetUnreported()), Quarantine: usage.GetQuarantine().AsDuration(), Grants: usage.GetGrants(), Journal: usage.GetJournal(),
	}
	for _, s := range reply.GetServers() {
		status.Servers = append(status.Servers, ServerStatus{
			Name: s.Name, Address: s.Address, Coordinator: s.Coordinator, Reachable: s.Reachable,
			ClockOffset: s.ClockOffset.AsDuration(), ClockBound: s.ClockBound.AsDuration(),
		})
	}
	return status
}
