package server

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/ntpsource"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/internal/timekeeper"
	"github.com/takt/takt/protocol/timesync"
)

// clocks is a server's part in keeping time. Its own clock is the system's, or
// follows NTP. The cluster's is the median of the servers' own; every server follows
// it, so that the next coordinator has it ready. No lease depends on either.
type clocks struct {
	server  *Server
	ntp     *timekeeper.Follower // nil without Config.NTP
	cluster *timekeeper.Follower

	mu     sync.Mutex
	warned map[string]time.Time
}

func newClocks(s *Server, ntp []timekeeper.Source) *clocks {
	c := &clocks{server: s, warned: map[string]time.Time{}}
	if len(ntp) > 0 {
		c.ntp = timekeeper.Follow(ntpsource.Polite, ntp, c.reviewNTP)
	}
	c.cluster = timekeeper.Follow(session.ServerPace, nil, c.reviewCluster)
	return c
}

// run keeps the list of servers up to date until ctx ends.
func (c *clocks) run(ctx context.Context) {
	defer c.cluster.Close()
	if c.ntp != nil {
		defer c.ntp.Close()
	}
	for {
		if servers, err := c.server.engine.Servers(ctx); err == nil {
			c.cluster.SetSources(c.sources(servers))
		}
		pause := 2 * time.Second
		if _, ok := c.cluster.Read(); !ok {
			pause = 100 * time.Millisecond // a new cluster's servers are yet to give their addresses
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (c *clocks) sources(servers []*api.ServerInfo) (sources []timekeeper.Source) {
	for _, server := range servers {
		sources = append(sources, timekeeper.Source{Name: sourceName(server), Ask: func(ctx context.Context) (timekeeper.Answer, error) {
			return c.ask(ctx, server.Address)
		}})
	}
	return sources
}

func sourceName(server *api.ServerInfo) string { return server.Name + " at " + server.Address }

func (c *clocks) ask(ctx context.Context, address string) (timekeeper.Answer, error) {
	switch address {
	case "":
		return timekeeper.Answer{}, errors.New("it has not started yet")
	case c.server.config.Advertise:
		asked := host.Now()
		reply, err := c.own()
		return session.AnswerOf(asked, reply), err
	}
	conn, err := c.server.peers.dial(address)
	if err != nil {
		return timekeeper.Answer{}, err
	}
	return session.AskOwnClock(ctx, conn)
}

func (c *clocks) own() (*api.TimeReply, error) {
	if c.ntp == nil {
		return &api.TimeReply{Time: timestamppb.Now(), Bound: durationpb.New(timekeeper.Resolution)}, nil
	}
	now, ok := c.ntp.Read()
	if !ok {
		return nil, c.ntp.Trouble()
	}
	return timeReply(now), nil
}

// shared refuses a stale time, so that the clients' clocks go stale too.
func (c *clocks) shared() (*api.TimeReply, error) {
	now, ok := c.cluster.Read()
	if !ok || now.Stale() {
		return nil, c.cluster.Trouble()
	}
	return timeReply(now), nil
}

// timeReply gives the interval and not the estimate, which may still be slewing.
func timeReply(now timekeeper.Time) *api.TimeReply {
	bound := (now.Latest().Sub(now.Earliest()) + 1) / 2
	return &api.TimeReply{Time: timestamppb.New(now.Earliest().Add(bound)), Bound: durationpb.New(bound)}
}

func (s service) Time(_ context.Context, request *api.TimeRequest) (*api.TimeReply, error) {
	read := s.clocks.shared
	if request.Own {
		read = s.clocks.own
	}
	reply, err := read()
	if err != nil {
		return nil, api.Fail(api.Reason_REASON_UNAVAILABLE, "%v", err).Err()
	}
	return reply, nil
}

// measure adds the clocks of the reachable servers to a status.
func (c *clocks) measure(ctx context.Context, status *api.StatusReply) {
	var servers []*api.ServerInfo
	for _, server := range status.Servers {
		if server.Reachable {
			servers = append(servers, server)
		}
	}
	pace := session.ServerPace
	pace.Window = probeTimeout / 4
	survey, err := timekeeper.Once(ctx, pace, c.sources(servers))
	if err != nil {
		return
	}
	skew, _ := survey.Skew()
	status.Skew = durationpb.New(skew)
	for _, f := range survey.Sources {
		for _, server := range servers {
			if f.Err == nil && f.Name == sourceName(server) {
				server.ClockOffset, server.ClockBound = durationpb.New(f.Offset-survey.Offset), durationpb.New(f.Bound)
			}
		}
	}
}

func (c *clocks) reviewCluster(s timekeeper.Survey) {
	if skew, bound := s.Skew(); skew-bound > session.MaxSkew {
		c.warn("the servers' clocks are far apart; `takt time` says which is wrong", slog.Duration("skew", skew.Round(time.Millisecond)))
	}
	if s.Offset.Abs()-s.Bound > session.MaxSkew {
		c.warn("this machine's clock is far from the cluster's; check its NTP daemon", slog.String("clock", s.Standing()))
	}
}

func (c *clocks) reviewNTP(s timekeeper.Survey) {
	if err := s.Err(); err != nil {
		c.warn("the NTP servers give no time; check --ntp", slog.String("error", err.Error()))
	}
	for _, f := range s.Sources {
		if f.Verdict == timesync.Liar {
			c.warn("an NTP server is at odds with the others, and is ignored", slog.String("server", f.Name))
		}
	}
}

// warn logs a message that it has not logged in the last ten minutes.
func (c *clocks) warn(message string, detail slog.Attr) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.warned[message]) > 10*time.Minute {
		c.warned[message] = time.Now()
		c.server.config.Logger.Warn(message, detail)
	}
}
