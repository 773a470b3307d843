package member_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/takt/takt/internal/simgroup"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/protocol/timesync"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/simtest"
)

func TestTheGroupsTimeOutlivesItsDaemon(t *testing.T) {
	simtest.Seeds(t, 40, func(seed uint64) error {
		w := sim.New[member.Message](seed, sim.Network{MinDelay: hop / 10, MaxDelay: hop, Reliable: true})
		size, fixed := 3+w.Rand.IntN(3), seed%2 == 0
		g := simgroup.New(w, simgroup.Config{Size: size, Fixed: fixed, Member: member.Config{
			Averaging: seed%4 < 2, Election: []election.Algorithm{election.Bully, election.Ring}[w.Rand.IntN(2)],
		}})
		for _, n := range g.Nodes {
			w.Drift(n.ID, w.Rand.IntN(401)-200)
		}
		read := func(n *simgroup.Node) timesync.Reading {
			clock := n.Machine.Clock()
			return clock.Read(w.Env(n.ID).Now())
		}
		inStep := func(when string, wait time.Duration) {
			_ = w.Run(wait) // its error is returned at the end
			for _, a := range g.Alive() {
				for _, b := range g.Alive() {
					if x, y := read(a), read(b); x.Stale || x.Earliest > y.Latest || x.Bound() > 20*hop {
						w.Failf("%s, %d reads %+v and %d reads %+v", when, a.ID, x, b.ID, y)
					}
				}
			}
		}
		startClock := func(n *simgroup.Node) { n.Do(0, n.Machine.StartClock) }

		startClock(g.Nodes[w.Rand.IntN(size)])
		inStep("after one member has asked", 3*time.Second)
		daemon := protocol.ID(size - 1)
		w.Crash(daemon)
		inStep("after the daemon's crash", 15*time.Second)
		if fixed {
			w.Restart(daemon)
		} else {
			g.Join()
		}
		startClock(g.Nodes[len(g.Nodes)-1])
		inStep(fmt.Sprint("after a newcomer has asked, with fixed ", fixed), 4*time.Second)
		return w.Err()
	})
}
