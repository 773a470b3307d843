// Package simcluster runs the service in the simulator: the real coordinator and the
// real client, with a faulty engine in the place of etcd, and a judge that sees all.
package simcluster

import (
	"cmp"
	"fmt"
	"time"

	"github.com/takt/takt/internal/coordinator"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
)

// Config describes a cluster. The zero value is three servers with the usual limits.
type Config struct {
	Servers         int
	MaxTTL          time.Duration
	Limits          coordinator.Limits
	CheckpointAfter uint64
}

// Cluster is a world with an engine and servers in it, to which clients can be added.
type Cluster struct {
	*sim.World[Message]
	Engine  *Engine
	Servers []*Server
	Clients []*Client
	Callers []*Caller

	config  Config
	judge   judge
	nominee *Server
	streams uint64 // numbers every stream and call of the run
}

// New returns a cluster on a fast network. Nobody is nominated yet.
func New(seed uint64, config Config) *Cluster {
	config.MaxTTL = cmp.Or(config.MaxTTL, time.Minute)
	config.Limits = cmp.Or(config.Limits, coordinator.Limits{Leases: 10_000, Requests: 100_000})
	c := &Cluster{World: sim.New[Message](seed, sim.Network{MinDelay: 100 * time.Microsecond, MaxDelay: time.Millisecond}), config: config}
	c.judge.world = c.World
	c.Engine = &Engine{cluster: c, heard: map[protocol.ID]time.Duration{}}
	c.Engine.ID = c.Add("etcd", func(Env) protocol.Machine[Message] { return c.Engine })
	for i := range cmp.Or(config.Servers, 3) {
		s := &Server{cluster: c}
		s.ID = c.Add(fmt.Sprint("server", i+1), s.boot)
		c.Servers = append(c.Servers, s)
	}
	return c
}

// Nominate tells one server that it should coordinate, or that it should not.
func (c *Cluster) Nominate(s *Server, nominated bool) {
	c.Do(s.ID, 0, func(env Env) { s.Machine.Nominate(s.env(env), nominated) })
}

// Elect stands in for etcd's election from now on: whenever the engine stops hearing from
// the nominee, it picks another. The old one may take up to overlap to find out.
func (c *Cluster) Elect(overlap time.Duration) {
	const silence, every = 300 * time.Millisecond, 100 * time.Millisecond
	audible := func(s *Server) bool { return c.Now()-c.Engine.heard[s.ID] < silence }
	if s := c.Servers[c.Rand.IntN(len(c.Servers))]; (c.nominee == nil || !audible(c.nominee)) && audible(s) {
		c.Transfer(s, overlap)
	}
	c.After(every, func() { c.Elect(overlap) })
}

// Transfer makes s the nominee. The old one may take up to overlap to find out.
func (c *Cluster) Transfer(s *Server, overlap time.Duration) {
	if old := c.nominee; old != nil {
		c.After(c.Between(0, overlap), func() { c.Nominate(old, old == c.nominee) })
	}
	c.nominee = s
	c.Nominate(s, true)
}

// Coordinator is the server that the engine's epoch belongs to, or nil.
func (c *Cluster) Coordinator() *Server {
	for _, s := range c.Servers {
		if c.Up(s.ID) && s.Machine.Coordinating() && s.Machine.Coordinator().Epoch == c.Engine.head.Epoch {
			return s
		}
	}
	return nil
}

// Separate cuts both directions between one process and each of some others.
func (c *Cluster) Separate(id protocol.ID, others ...protocol.ID) {
	for _, other := range others {
		c.Cut(id, other)
		c.Cut(other, id)
	}
}
