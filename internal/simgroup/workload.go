package simgroup

import (
	"errors"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
)

// Work schedules random operations of every kind over the next d.
func (g *Group) Work(operations int, d time.Duration) {
	for range operations {
		g.After(g.Between(0, d), func() {
			if n := g.pick(); n != nil {
				n.Do(0, n.operate)
			}
		})
	}
}

func (g *Group) pick() *Node {
	alive := g.Alive()
	if len(alive) == 0 {
		return nil
	}
	return alive[g.Rand.IntN(len(alive))]
}

func (n *Node) operate(env member.Env) {
	g := n.group
	name := string(rune('a' + g.Rand.IntN(2)))
	switch kind := g.Rand.IntN(40); {
	case kind < 14:
		r := n.Lock(env, name, g.Chance(0.2), g.Between(0, Lease/10))
		if g.Chance(0.2) {
			n.Do(g.Between(0, Lease/10), func(env member.Env) { n.Release(env, r) })
		}
	case kind < 16:
		n.Lead(env, name, g.Rand.IntN(3), g.Chance(0.3), g.Between(0, Lease))
	case kind < 17:
		n.Snapshot()
	case kind < 24:
		if members := n.Machine.View().Members; len(members) > 0 {
			n.Send(env, members[g.Rand.IntN(len(members))])
		}
	default:
		n.Multicast(env)
	}
}

// Harm schedules random faults over the next d. All have ended by then, and whoever
// was lost has been replaced.
func (g *Group) Harm(faults int, d time.Duration) {
	end := g.Now() + d
	for range faults {
		// Faults come in bursts, so that they strike during each other's view changes.
		at := g.Between(0, d)/(Lease/2)*(Lease/2) + g.Between(0, 10*g.Network.MaxDelay)
		g.After(min(at, d), func() {
			if n := g.pick(); n != nil {
				g.After(min(g.Between(0, 2*Lease), end-g.Now()), g.strike(n))
			}
		})
	}
}

// strike begins a fault, and returns what ends it.
func (g *Group) strike(n *Node) func() {
	comeBack := func() {
		if g.config.Fixed {
			g.Restart(n.ID)
		} else {
			g.Join()
		}
	}
	other := protocol.ID(g.Rand.IntN(len(g.Nodes)))
	switch g.Rand.IntN(8) {
	case 0:
		g.Crash(n.ID)
		return comeBack
	case 1: // in the middle of sending
		g.Cut(n.ID, other)
		n.Do(0, func(env member.Env) { n.Multicast(env) })
		g.After(g.Between(0, g.Network.MaxDelay), func() { g.Crash(n.ID); g.drop(n) })
		return func() { g.Mend(n.ID, other); comeBack() }
	case 2:
		g.Leave(n)
		return comeBack
	case 3:
		g.Pause(n.ID)
		return func() { g.Resume(n.ID) }
	case 4:
		g.Cut(n.ID, other)
		return func() { g.Mend(n.ID, other) }
	case 5:
		g.Partition(n.ID, other)
		return g.Heal
	case 6:
		n.CutOff = true
		return func() { n.CutOff = false }
	default:
		n.Stalled = true
		return func() { n.Stalled = false; n.Do(0, func(member.Env) {}) }
	}
}

// ErrStuck says that a group with no fault left has not finished its work.
var ErrStuck = errors.New("the group is stuck")

// Settle brings back whoever is down, and runs until every request has been served
// and every message delivered. It returns a broken promise or [ErrStuck].
func (g *Group) Settle() error {
	for range 200 {
		if err := g.Run(Lease); err != nil {
			return err
		}
		for _, n := range g.Nodes {
			if g.config.Fixed {
				g.Restart(n.ID)
			}
		}
		if g.Agreed() && !slices.ContainsFunc(g.Alive(), (*Node).busy) {
			return g.checkAgreement()
		}
	}
	return ErrStuck
}

func (n *Node) busy() bool { return len(n.requests) > 0 || n.snapshots > 0 || n.evicted }
