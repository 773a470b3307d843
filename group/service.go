package group

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
)

// service is a membership as the service keeps it: a place in a semaphore that has the
// group's name, with the member's address as its value. The holders are the members.
type service struct {
	session  *session.Session
	giveBack func()
	place    *grant.Lock
}

func (g *Group) enrol(ctx context.Context, listening net.Addr) error {
	s := &service{}
	s.session, s.giveBack = session.Borrow(g.config.Client)
	addr, places := cmp.Or(g.config.Advertise, listening.String()), maxMembers
	var err error
	s.place, err = s.session.Acquire(ctx, api.Space_SPACE_GROUP, []string{g.config.Name}, true, grant.Options{Limit: &places, Value: addr})
	if err != nil {
		s.giveBack()
		if errors.Is(err, grant.ErrBusy) {
			return grant.Errorf(grant.ErrOverLimit, "the group %q is full: it has %d members", g.config.Name, maxMembers)
		}
		return err
	}
	g.service, g.self = s, peerOf(&api.Party{Token: s.place.Token(), Value: addr})
	g.config.TTL, g.config.Peers = s.session.TTL(), nil
	return nil
}

func peerOf(p *api.Party) member.Peer {
	return member.Peer{ID: protocol.ID(p.Token), Life: p.Token, Addr: p.Value}
}

func proposalOf(holders *api.Holders) member.Proposal {
	p := member.Proposal{Version: holders.Version}
	for _, party := range holders.Holders {
		p.Peers = append(p.Peers, peerOf(party))
		p.Wall = max(p.Wall, time.Duration(party.Since.AsTime().UnixNano())+party.Age.AsDuration())
	}
	slices.SortFunc(p.Peers, func(a, b member.Peer) int { return cmp.Compare(a.ID, b.ID) })
	return p
}

// followService feeds the machine the service's lists, for as long as it has its place.
func (g *Group) followService() {
	place := g.service.place
	for holders, err := range g.service.session.Observe(place.Context(), api.Space_SPACE_GROUP, g.config.Name) {
		if err == nil {
			err = g.checkAddresses(holders)
		}
		if err != nil {
			if err = cmp.Or(place.Err(), err); errors.Is(err, grant.ErrLost) {
				err = fmt.Errorf("no longer a member of %q: %w", g.config.Name, err)
			}
			g.fail(err)
			return
		}
		g.host.Do(func(env member.Env) {
			g.machine.Deadline = g.deadline()
			g.machine.Propose(env, proposalOf(holders))
		})
	}
}

// checkAddresses keeps a member without TLS from joining those that are beyond loopback.
func (g *Group) checkAddresses(holders *api.Holders) error {
	for _, party := range holders.Holders {
		if _, err := g.config.address(party.Value, false); err != nil && party.Token < g.self.Life {
			return fmt.Errorf("a member of %q: %w", g.config.Name, err)
		}
	}
	return nil
}

// deadline is the reading of host.Now before which the others cannot go on without us.
func (g *Group) deadline() time.Duration {
	if g.service == nil {
		return grant.Never
	}
	return g.service.place.Deadline()
}

// report has the service drop a member. The machine asks again if this fails.
func (g *Group) report(p member.Peer) {
	ctx, cancel := context.WithTimeout(g.life, g.config.TTL)
	defer cancel()
	_, err := session.Call(ctx, g.service.session, true, func(ctx context.Context, service api.TaktClient) (*api.EvictReply, error) {
		return service.Evict(ctx, &api.EvictRequest{Space: api.Space_SPACE_GROUP, Name: g.config.Name, Token: p.Life})
	})
	if err == nil {
		g.config.Logger.Warn("takt: reported a member that cannot be reached", "group", g.config.Name, "peer", p.Addr)
	}
}

func (s *service) resign() {
	_ = s.place.Unlock() // if it was lost, the group has said so
	s.giveBack()
}

// Members lists the members of a group that has its views from the service, oldest
// first, without joining it.
func Members(ctx context.Context, c *takt.Client, name string) ([]Member, error) {
	s, giveBack := session.Borrow(c)
	defer giveBack()
	for holders, err := range s.Observe(ctx, api.Space_SPACE_GROUP, name) {
		if err != nil {
			return nil, err
		}
		return viewOf(member.View{Members: proposalOf(holders).Peers}).Members, nil
	}
	return nil, grant.ErrClosed
}
