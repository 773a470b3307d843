//go:build linux

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/host"
)

// groups are those that every client belongs to.
var groups = []group.Config{
	{Name: "ricart", Locks: group.RicartAgrawala, Election: group.Bully},
	{Name: "central", Locks: group.Centralized, Election: group.Ring},
	{Name: "ring", Locks: group.TokenRing, Election: group.Bully},
}

// member is a client's place in a group, which it takes again whenever it is dropped.
type member struct {
	*group.Group
	config group.Config
	echo   atomic.Pointer[string] // the latest of its own messages that it has delivered
}

// addMember takes LISTEN=ADVERTISE for the next of the groups.
func (c *client) addMember(addresses string) error {
	m := &member{config: groups[len(c.members)]}
	m.config.Listen, m.config.Advertise, _ = strings.Cut(addresses, "=")
	c.members = append(c.members, m)
	return nil
}

func (c *client) workInGroups(ctx context.Context) error {
	for _, m := range c.members {
		if err := m.join(c.Client); err != nil {
			return err
		}
		for kind, take := range map[string]func(context.Context, string, ...takt.LockOption) (*takt.Lock, error){"lock": m.Lock, "election": m.Campaign} {
			h := hold{Limit: exclusive, Asked: host.Now()}
			l, err := take(ctx, kind)
			if err != nil {
				return err
			}
			if err := c.use(l, h, upTo(10*time.Millisecond), m.config.Name+" "+kind); err != nil {
				return err
			}
		}
		if err := m.multicast(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) join(c *takt.Client) (err error) {
	if m.Group != nil {
		if m.Err() == nil {
			return nil
		}
		_ = m.Close() // it has failed already
	}
	m.config.Client = c
	if m.Group, err = group.Join(context.Background(), m.config); err != nil {
		return err
	}
	go func(g *group.Group) {
		self := g.Self()
		for message, err := range g.Messages(context.Background()) {
			if err != nil {
				return // the next operation meets it too
			}
			text := string(message.Data)
			report(event{Delivered: &delivery{Member: self.ID, Message: text}})
			if message.From == self {
				m.echo.Store(&text)
			}
		}
	}(m.Group)
	return nil
}

// multicast sends a few messages, and waits for the last to come back.
func (m *member) multicast(ctx context.Context) error {
	var text string
	for range 1 + rand.N(3) {
		text = fmt.Sprintf("%s %x", m.config.Name, rand.Uint64())
		if err := m.Multicast(ctx, []byte(text)); err != nil {
			return err
		}
	}
	for m.Err() == nil {
		if echo := m.echo.Load(); echo != nil && *echo == text {
			return nil
		}
		time.Sleep(5 * time.Millisecond)
	}
	return m.Err()
}
