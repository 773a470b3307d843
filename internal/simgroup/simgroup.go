// Package simgroup runs a peer group in the simulator: the real member machines, a
// stand-in for the service's views, a random workload, and checks of every promise.
package simgroup

import (
	"fmt"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/sim"
)

// Lease is the lease of every member.
const Lease = 400 * time.Millisecond

// wall is the time since 1970 at which a run begins.
const wall = 1_800_000_000 * time.Second

// Config describes a group.
type Config struct {
	Size  int
	Fixed bool // a fixed peer list, and no service
	// Member is the pattern for all. Its Self, List, Lease and Wall are filled in.
	Member member.Config
}

// Group is a simulated group. A broken promise stops its World.
type Group struct {
	*sim.World[member.Message]
	// Nodes has the latest life of each process. With a service, a process that
	// comes back is a new one.
	Nodes []*Node
	// OnEvent, if set, is told of each event once it has been checked.
	OnEvent func(*Node, member.Event)

	config  Config
	service service
	history history
	tickets member.Ticket
}

// New adds a group to an empty world, whose links must be reliable and FIFO.
func New(w *sim.World[member.Message], c Config) *Group {
	g := &Group{World: w, config: c, history: newHistory()}
	if c.Member.Window == 0 {
		g.config.Member.Window = 1 << 10
	}
	w.AfterStep = func(id protocol.ID) { g.Nodes[id].afterStep(w.Env(id)) }
	for range c.Size {
		g.add()
	}
	for _, n := range g.Nodes {
		g.admit(n)
	}
	return g
}

// Join adds a member to a group that has a service.
func (g *Group) Join() *Node {
	n := g.add()
	g.admit(n)
	return n
}

func (g *Group) add() *Node {
	id := protocol.ID(len(g.Nodes))
	g.Nodes = append(g.Nodes, nil)
	g.Add(fmt.Sprint("p", id), func(env member.Env) protocol.Machine[member.Message] {
		c := g.config.Member
		c.Self = member.Peer{ID: id, Life: uint64(len(g.history.lives) + 1)}
		c.Lease, c.Wall = Lease, wall+g.Now()
		if g.config.Fixed {
			c.List = make([]string, g.config.Size)
		}
		g.Nodes[id] = newNode(g, c.Self, member.New(env, c))
		g.history.lives = append(g.history.lives, g.Nodes[id])
		g.Do(id, 0, func(member.Env) {}) // a step, in which its first events are taken
		return g.Nodes[id].Machine
	})
	return g.Nodes[id]
}

// Leave makes a member say goodbye and stop.
func (g *Group) Leave(n *Node) {
	n.Do(0, func(env member.Env) {
		n.Machine.Leave(env)
		g.Crash(n.ID)
		g.drop(n)
	})
}

// Alive lists the members that are running and have not lost their lease.
func (g *Group) Alive() []*Node {
	return slices.DeleteFunc(slices.Clone(g.Nodes), func(n *Node) bool { return !n.Alive() })
}

// Agreed reports whether the members that are alive are in a view of just themselves.
func (g *Group) Agreed() bool {
	alive := g.Alive()
	return !slices.ContainsFunc(alive, func(n *Node) bool {
		return n.Machine.Changing() || !slices.EqualFunc(n.Machine.View().Members, alive, func(p member.Peer, o *Node) bool { return p == o.Peer })
	})
}

// service stands in for the lock service: a member is a lease.
type service struct {
	version uint64
	members []*Node
}

func (g *Group) admit(n *Node) {
	if g.config.Fixed {
		return
	}
	g.service.members = append(g.service.members, n)
	g.renew(n)
	g.publish()
}

func (g *Group) renew(n *Node) {
	if !n.CutOff && !n.evicted {
		n.Machine.Deadline, n.expires = g.Env(n.ID).Now()+Lease*9/10, g.Now()+Lease
		g.After(Lease, func() {
			if g.Now() >= n.expires {
				g.drop(n)
			}
		})
	}
	g.Do(n.ID, Lease/4, func(member.Env) {
		if n.Alive() {
			g.renew(n)
		} else {
			g.Crash(n.ID)
		}
	})
}

func (g *Group) drop(n *Node) {
	if i := slices.Index(g.service.members, n); i >= 0 {
		g.service.members = slices.Delete(g.service.members, i, i+1)
		g.publish()
	}
}

// publish tells the members who they are, each after a delay of its own.
func (g *Group) publish() {
	g.service.version++
	p := member.Proposal{Version: g.service.version, Wall: wall + g.Now()}
	for _, n := range g.service.members {
		p.Peers = append(p.Peers, n.Peer)
	}
	for _, n := range g.service.members {
		var tell func(member.Env)
		tell = func(env member.Env) {
			if n.CutOff {
				n.Do(Lease/4, tell)
			} else {
				n.Machine.Propose(env, p)
			}
		}
		n.Do(g.Between(g.Network.MinDelay, 4*g.Network.MaxDelay), tell)
	}
}
