package member_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/takt/takt/internal/simgroup"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/protocol/multicast"
	"github.com/takt/takt/protocol/mutex"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/simtest"
)

const (
	hop   = time.Millisecond
	lease = simgroup.Lease
)

var (
	algorithms = []mutex.Algorithm{mutex.RicartAgrawala, mutex.Centralized, mutex.TokenRing}
	orders     = []multicast.Order{multicast.FIFO, multicast.Causal, multicast.Total}
)

func TestRandomFaults(t *testing.T) {
	for _, views := range []string{"service", "fixed"} {
		for _, algorithm := range algorithms {
			t.Run(fmt.Sprint(views, "/", algorithm), func(t *testing.T) {
				simtest.Seeds(t, 48, func(seed uint64) error {
					w := sim.New[member.Message](seed, sim.Network{MinDelay: hop / 10, MaxDelay: 2 * hop, Stall: 0.01, MaxStall: 20 * hop, Reliable: true})
					size, transfer := 1+int(seed%16), w.Chance(0.5)
					if seed > 16 { // small groups are quicker, and find more
						size = 2 + int(seed%4)
					}
					g := simgroup.New(w, simgroup.Config{Size: size, Fixed: views == "fixed", Member: member.Config{
						Locks: algorithm, Fair: w.Chance(0.3), Order: orders[w.Rand.IntN(3)],
						Election:   []election.Algorithm{election.Bully, election.Ring}[w.Rand.IntN(2)],
						GivesState: transfer, TakesState: transfer,
					}})
					for _, n := range g.Nodes {
						w.Drift(n.ID, w.Rand.IntN(60_000)-30_000)
					}
					g.Work(300, 6*lease)
					g.Harm(w.Rand.IntN(14), 6*lease)
					if err := g.Run(6 * lease); err != nil {
						return err
					}
					return g.Settle()
				})
			})
		}
	}
}

// group is a group on a steady network, in its first view.
type group struct {
	*simgroup.Group
	t *testing.T
}

func start(t *testing.T, c simgroup.Config) group {
	g := group{simgroup.New(sim.New[member.Message](1, sim.Network{MinDelay: hop, MaxDelay: hop, Reliable: true}), c), t}
	g.run(20 * hop)
	g.want(g.Agreed(), "no first view")
	return g
}

func (g group) run(d time.Duration) {
	g.t.Helper()
	if err := g.Run(d); err != nil {
		g.t.Fatal(err)
	}
}

func (g group) want(ok bool, format string, args ...any) {
	g.t.Helper()
	if !ok {
		g.t.Fatalf(format, args...)
	}
}

func (g group) do(id int, op func(*simgroup.Node, member.Env)) {
	g.t.Helper()
	n := g.Nodes[id]
	n.Do(0, func(env member.Env) { op(n, env) })
	g.run(0)
}

func (g group) lock(id int, name string) (r *simgroup.Request) {
	g.do(id, func(n *simgroup.Node, env member.Env) { r = n.Lock(env, name, false, simgroup.Forever) })
	return r
}

func (g group) lead(id int) (r *simgroup.Request) {
	g.do(id, func(n *simgroup.Node, env member.Env) { r = n.Lead(env, "a", 0, false, simgroup.Forever) })
	return r
}

func (g group) release(id int, r *simgroup.Request) {
	g.do(id, func(n *simgroup.Node, env member.Env) { n.Release(env, r) })
}

func (g group) multicast(id int) (text string) {
	g.do(id, func(n *simgroup.Node, env member.Env) { text = n.Multicast(env) })
	return text
}

func (g group) alive() (ids []int) {
	for _, n := range g.Alive() {
		ids = append(ids, int(n.ID))
	}
	return ids
}

// Member 0 is the ring's home, and member 3 the coordinator.
func TestLocksOutliveAnyCrash(t *testing.T) {
	for _, algorithm := range algorithms {
		for victim := range 4 {
			g := start(t, simgroup.Config{Size: 4, Member: member.Config{Locks: algorithm}})
			holder, waiter := (victim+1)%4, (victim+2)%4
			g.lock(victim, "a")
			kept := g.lock(holder, "b")
			g.run(20 * hop)
			a, b := g.lock(waiter, "a"), g.lock(waiter, "b")
			g.Crash(g.Nodes[victim].ID)
			g.run(2 * lease)
			g.want(a.Token != 0 && b.Token == 0, "%s, %d dead: the waiter has tokens %d and %d", algorithm, victim, a.Token, b.Token)
			g.release(holder, kept)
			g.run(20 * hop)
			g.want(b.Token != 0, "%s, %d dead: a lock from the last view did not pass on", algorithm, victim)
		}
	}
}

func TestCoordinatorIsElected(t *testing.T) {
	for _, algorithm := range []election.Algorithm{election.Bully, election.Ring} {
		g := start(t, simgroup.Config{Size: 4, Member: member.Config{Locks: mutex.Centralized, Election: algorithm}})
		g.Crash(3)
		g.run(2 * lease)
		for _, n := range g.Alive() {
			g.want(n.Machine.Coordinator() == 2, "%s: %d takes %d for the coordinator", algorithm, n.ID, n.Machine.Coordinator())
		}
	}
}

// reenter takes a lock again and again, as fast as its tokens allow.
func (g group) reenter(id int, d time.Duration) (entries int) {
	n, end := g.Nodes[id], g.Now()+d
	g.OnEvent = func(_ *simgroup.Node, e member.Event) {
		if e.Kind == member.Granted && g.Now() < end {
			entries++
			n.Do(0, func(env member.Env) { n.Lock(env, "a", false, 0) })
		}
		if entries > 200_000 {
			end = 0
		}
	}
	n.Do(0, func(env member.Env) { n.Lock(env, "a", false, 0) })
	g.run(d)
	g.OnEvent = nil
	return entries
}

func TestTokensRiseAboveSilentReentries(t *testing.T) {
	g := start(t, simgroup.Config{Size: 3})
	before := g.Stats().Messages
	entries := g.reenter(0, 5*hop)
	g.want(entries > 1000 && g.Stats().Messages-before < 10, "%d entries took %d messages", entries, g.Stats().Messages-before)
	g.Crash(0)
	// The service's clock is of no help: it has been set back.
	next := member.Proposal{Version: 100, Peers: []member.Peer{g.Nodes[1].Peer, g.Nodes[2].Peer}}
	g.do(1, func(n *simgroup.Node, env member.Env) { n.Machine.Propose(env, next) })
	r := g.lock(1, "a")
	g.run(20 * hop)
	g.want(r.Token != 0, "the survivor did not enter")
}

func TestTokensRiseAfterEveryoneRestarts(t *testing.T) {
	g := start(t, simgroup.Config{Size: 1, Fixed: true})
	g.reenter(0, 5*hop)
	g.Crash(0)
	g.Restart(0)
	r := g.lock(0, "a")
	g.want(r.Token != 0, "it did not enter")
}

func TestKeptPermissionsEndWithTheView(t *testing.T) {
	g := start(t, simgroup.Config{Size: 2})
	g.reenter(0, 5*hop)
	g.run(5 * hop)
	g.Delay(1, 0, 50*hop)
	g.Join()
	g.run(20 * hop) // 0 has reported that it holds nothing
	r := g.lock(0, "a")
	g.lock(2, "a")
	g.want(r.Token == 0, "it entered during a view change")
	g.run(lease)
}

func TestEachEntryChecksTheLease(t *testing.T) {
	g := start(t, simgroup.Config{Size: 3})
	g.reenter(0, 5*hop)
	g.run(5 * hop)
	g.Pause(0)
	g.Nodes[0].Do(0, func(env member.Env) { g.Nodes[0].Lock(env, "a", false, simgroup.Forever) })
	r := g.lock(1, "a")
	g.Cut(1, 0)
	g.Cut(2, 0)
	g.run(2 * lease)
	g.want(r.Token != 0, "the survivor did not enter")
	g.Resume(0)
	g.run(lease)
}

func TestSenderCannotDeliverAlone(t *testing.T) {
	g := start(t, simgroup.Config{Size: 3})
	g.Partition(0)
	g.multicast(0)
	g.run(10 * hop)
	g.Crash(0)
	g.run(2 * lease)
	g.multicast(1)
	g.run(10 * hop)
	g.want(len(g.Nodes[0].Log) == 0 && len(g.Nodes[2].Log) == 1, "the sender delivered %v and a survivor %v", g.Nodes[0].Log, g.Nodes[2].Log)
}

func TestSurvivorsRelayAHalfSentMessage(t *testing.T) {
	for _, order := range orders {
		g := start(t, simgroup.Config{Size: 3, Member: member.Config{Order: order}})
		g.Cut(0, 2)
		text := g.multicast(0)
		g.Crash(0)
		g.run(2 * lease)
		for _, n := range g.Alive() {
			g.want(slices.Equal(n.Log, []string{text}), "%s: %d delivered %v", order, n.ID, n.Log)
		}
	}
}

func TestUnreachableMemberIsDropped(t *testing.T) {
	for name, c := range map[string]struct {
		harm func(group)
		left []int
	}{
		"one link":       {func(g group) { g.Cut(1, 2); g.Cut(2, 1) }, []int{0, 1, 3}},
		"one direction":  {func(g group) { g.Cut(0, 3) }, []int{1, 2, 3}},
		"the oldest":     {func(g group) { g.Partition(0) }, []int{1, 2, 3}},
		"an even split":  {func(g group) { g.Partition(0, 1) }, []int{0, 1}},
		"a short outage": {func(g group) { g.Partition(0); g.After(lease/2, g.Heal) }, []int{0, 1, 2, 3}},
	} {
		g := start(t, simgroup.Config{Size: 4})
		c.harm(g)
		g.run(8 * lease)
		r := g.lock(1, "a")
		g.run(20 * hop)
		g.want(slices.Equal(g.alive(), c.left) && r.Token != 0, "%s: %v are left, want %v; token %d", name, g.alive(), c.left, r.Token)
	}
}

func TestFixedListWaitsForADeadPeerButElects(t *testing.T) {
	g := start(t, simgroup.Config{Size: 3, Fixed: true})
	g.lock(2, "a")
	g.run(10 * hop)
	g.Crash(2)
	lock, lead := g.lock(0, "a"), g.lead(1)
	g.run(10 * lease)
	g.want(lock.Token == 0 && g.Nodes[1].Holds(lead), "with a peer dead: token %d, term %d", lock.Token, lead.Token)
	g.Restart(2)
	g.run(lease / 2)
	g.want(lock.Token == 0, "the dead holder's work got no time to stop")
	g.run(lease)
	g.want(lock.Token != 0, "the peer is back, and the lock still waits")
}

func TestFixedListGoesOnAfterAGoodbye(t *testing.T) {
	g := start(t, simgroup.Config{Size: 3, Fixed: true})
	g.Leave(g.Nodes[0])
	g.Leave(g.Nodes[1])
	g.run(20 * hop)
	g.Restart(0)
	r := g.lock(0, "a")
	g.run(20 * hop)
	g.want(r.Token != 0 && g.Agreed(), "0 and 2 did not go on without 1")
}

func TestRestartedPeerDoesNotVoteTwice(t *testing.T) {
	g := start(t, simgroup.Config{Size: 3, Fixed: true})
	g.Cut(0, 2)
	first := g.lead(0)
	g.run(3*lease + 10*hop) // between two heartbeats
	g.want(g.Nodes[0].Holds(first), "0 does not lead")
	g.Crash(1)
	g.Cut(0, 1)
	g.Restart(1)
	second := g.lead(2)
	g.run(3 * lease)
	g.want(g.Nodes[2].Holds(second), "2 does not lead")
}

// What a crashed leader had started is stopped only by the end of its mandate.
func TestRestartedLeaderWaitsOutItsLastMandate(t *testing.T) {
	g := start(t, simgroup.Config{Size: 3, Fixed: true})
	first := g.lead(2)
	g.run(3 * lease)
	g.want(g.Nodes[2].Holds(first), "2 does not lead")
	g.Crash(2)
	g.Restart(2)
	second := g.lead(2)
	g.run(lease * 3 / 4)
	g.want(second.Token == 0, "it leads again within its last mandate")
	g.run(lease)
	g.want(g.Nodes[2].Holds(second), "it does not lead again")
}

func TestLeaderThatLeavesIsReplacedAtOnce(t *testing.T) {
	g := start(t, simgroup.Config{Size: 3, Fixed: true})
	g.lead(2)
	next := g.lead(1)
	g.run(3 * lease)
	g.want(next.Token == 0, "1 leads before 2")
	g.Leave(g.Nodes[2])
	g.run(lease / 2)
	g.want(g.Nodes[1].Holds(next), "1 waits for the votes to run out")
}

func TestSlowReaderSlowsTheSender(t *testing.T) {
	g := start(t, simgroup.Config{Size: 3})
	g.Nodes[2].Stalled = true
	for range 100 {
		g.multicast(0)
		g.run(3 * hop)
	}
	sent := len(g.Nodes[1].Log)
	g.want(sent > 0 && sent < 10, "%d messages fit in a window of 1 KiB", sent)
	g.do(2, func(n *simgroup.Node, _ member.Env) { n.Stalled = false })
	g.run(3 * hop)
	g.want(g.multicast(0) != "" && len(g.Nodes[2].Log) == sent, "the reader has caught up, and the sender still waits")
}

func TestJoinerGetsTheStateAlthoughItsDonorDies(t *testing.T) {
	g := start(t, simgroup.Config{Size: 2, Member: member.Config{GivesState: true, TakesState: true}})
	g.multicast(1)
	g.run(10 * hop)
	g.Nodes[0].Stalled = true
	joiner := g.Join()
	g.run(20 * hop)
	g.multicast(1)
	g.run(10 * hop)
	g.Crash(0)
	g.run(2 * lease)
	g.multicast(1)
	g.run(10 * hop)
	g.want(slices.Equal(joiner.Log, []string{"m0", "m1", "m2"}), "the joiner has %v", joiner.Log)
}
