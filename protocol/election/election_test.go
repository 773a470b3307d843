package election

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/simtest"
)

const (
	hop     = time.Millisecond
	timeout = 10 * hop
	lease   = 8 * timeout
)

var (
	steady     = sim.Network{MinDelay: hop, MaxDelay: hop}
	algorithms = []Algorithm{Bully, Ring}
	leased     = Config{Timeout: timeout, Lease: lease, Voluntary: true}
)

// world checks that mandates never overlap, and that their terms rise.
type world struct {
	*sim.World[Message]
	ids      []protocol.ID
	machines []*Machine
	mandates []Event // the latest of each process
	term     uint64
	sent     []string
	booted   func(Env)
}

func newWorld(seed uint64, n int, network sim.Network, algorithm Algorithm, c Config) *world {
	w := &world{World: sim.New[Message](seed, network), machines: make([]*Machine, n), mandates: make([]Event, n)}
	for i := range n {
		w.ids = append(w.ids, protocol.ID(i))
	}
	c.Algorithm, c.Members = algorithm, w.ids
	for _, id := range w.ids {
		w.Add("p", func(env Env) protocol.Machine[Message] {
			c.Started, c.Wall = env.Now(), time.Hour+w.Now()
			w.machines[id], w.mandates[id] = New(id, c), Event{}
			if w.booted != nil {
				w.booted(env)
			}
			return w
		})
	}
	w.AfterStep = w.check
	return w
}

func (w *world) Receive(env Env, from protocol.ID, m Message) {
	w.machines[env.Self()].Receive(env, from, m)
}

func (w *world) check(id protocol.ID) {
	if w.Stats().Messages > 200_000 {
		w.Failf("a storm of messages")
	}
	for e := range w.machines[id].Events.Drain {
		switch e.Kind {
		case Mandate:
			if e.Term != w.mandates[id].Term && e.Term <= w.term {
				w.Failf("%d begins term %d after term %d", id, e.Term, w.term)
			}
			w.mandates[id], w.term = e, e.Term
			if leaders := w.leaders(); len(leaders) > 1 {
				w.Failf("%v all lead", leaders)
			}
		case Challenged:
			w.withdraw(w.Env(id))
		}
	}
}

func (w *world) withdraw(env Env) {
	w.mandates[env.Self()] = Event{}
	w.machines[env.Self()].Withdraw(env)
}

func (w *world) leaders() (ids []protocol.ID) {
	for _, id := range w.ids {
		if w.Up(id) && w.Env(id).Now() < w.mandates[id].Until {
			ids = append(ids, id)
		}
	}
	return ids
}

func (w *world) start(ids ...protocol.ID) {
	for _, id := range ids {
		w.Do(id, 0, func(env Env) { w.machines[id].Start(env) })
	}
}

func (w *world) stand(id protocol.ID, priority int, preempt bool) {
	w.Do(id, 0, func(env Env) { w.machines[id].Stand(env, priority, preempt) })
}

func (w *world) record() {
	w.Observe = func(e sim.Event[Message]) {
		if e.Kind == sim.Sent {
			w.sent = append(w.sent, fmt.Sprintf("%d>%d %v", e.From, e.To, e.Message))
		}
	}
}

func (w *world) wantSent(t *testing.T, messages ...string) {
	t.Helper()
	for _, m := range messages {
		if !slices.Contains(w.sent, m) {
			t.Errorf("no %q among %q", m, w.sent)
		}
	}
}

// wantFollowed lets things settle, and checks whom the given processes follow.
func (w *world) wantFollowed(t *testing.T, leader protocol.ID, by ...protocol.ID) {
	t.Helper()
	if err := w.Run(time.Second); err != nil {
		t.Fatal(err)
	}
	for _, id := range by {
		if got := w.machines[id].Leader(); got != leader {
			t.Errorf("%d follows %d, want %d", id, got, leader)
		}
	}
}

func (w *world) wantMandate(t *testing.T, want ...protocol.ID) {
	t.Helper()
	if err := w.Run(time.Second); err != nil || !slices.Equal(w.leaders(), want) {
		t.Fatalf("%v lead, want %v (%v)", w.leaders(), want, err)
	}
}

func TestBullyExample(t *testing.T) {
	w := newWorld(1, 8, steady, Bully, Config{Timeout: timeout})
	w.record()
	w.Crash(7)
	w.start(4)
	w.wantFollowed(t, 6, w.ids[:7]...)
	w.wantSent(t, "4>7 ELECTION", "5>4 OK", "6>4 OK", "5>6 ELECTION", "6>7 ELECTION", "6>5 OK", "6>0 COORDINATOR 6")
	w.Restart(7)
	w.start(7)
	w.wantFollowed(t, 7, w.ids...)
}

func TestRingExample(t *testing.T) {
	w := newWorld(1, 8, steady, Ring, Config{Timeout: timeout})
	w.record()
	w.Crash(7)
	w.start(2, 5)
	w.wantFollowed(t, 6, w.ids[:7]...)
	w.wantSent(t, "2>3 ELECTION [2]", "3>4 ELECTION [2 3]", "5>6 ELECTION [5]", "6>0 ELECTION [5 6]", "0>1 ELECTION [5 6 0]", "2>3 COORDINATOR 6", "5>6 COORDINATOR 6")
}

func TestAsTaughtAPartitionHasTwoLeaders(t *testing.T) {
	for _, algorithm := range algorithms {
		w := newWorld(1, 5, steady, algorithm, Config{Timeout: timeout})
		w.Partition(0, 1)
		w.start(0, 2)
		w.wantFollowed(t, 1, 0, 1)
		w.wantFollowed(t, 4, 2, 3, 4)
	}
}

func TestPriorityDecidesWithinAView(t *testing.T) {
	for _, algorithm := range algorithms {
		w := newWorld(1, 5, steady, algorithm, Config{Priorities: map[protocol.ID]int{1: 3, 2: 3, 4: -1}})
		w.start(0)
		w.wantFollowed(t, 2, w.ids...)
	}
}

func TestOnlyAMajorityHasALeader(t *testing.T) {
	for _, algorithm := range algorithms {
		w := newWorld(1, 5, steady, algorithm, leased)
		for _, id := range w.ids {
			w.stand(id, 0, false)
		}
		w.wantMandate(t, 4)
		w.Partition(3, 4)
		w.wantMandate(t, 2)
		w.Crash(0)
		w.wantMandate(t)
	}
}

func TestPriorityUnseatsOnlyWithPreemption(t *testing.T) {
	for _, algorithm := range algorithms {
		w := newWorld(1, 4, steady, algorithm, leased)
		w.stand(3, 0, false)
		w.wantMandate(t, 3)
		w.stand(1, 5, false)
		w.wantMandate(t, 3)
		w.stand(0, 9, true)
		w.wantMandate(t, 0)
		w.Do(0, 0, w.withdraw)
		w.wantMandate(t, 1)
	}
}

// 0 leads with the vote of 1, which restarts and is then asked by 2.
func TestRestartedVoterKeepsSilent(t *testing.T) {
	w := newWorld(1, 3, steady, Bully, leased)
	w.Cut(0, 2)
	w.stand(0, 0, false)
	w.wantMandate(t, 0)
	w.Cut(0, 1)
	w.RunUntil(2*hop, func() bool { return false }) // no heartbeat is on its way
	w.Crash(1)
	w.Restart(1)
	w.stand(2, 0, false)
	w.wantMandate(t, 2)
}

func TestRandomFaults(t *testing.T) {
	for _, algorithm := range algorithms {
		t.Run(string(algorithm), func(t *testing.T) {
			simtest.Seeds(t, 96, func(seed uint64) error {
				network := sim.Network{MinDelay: hop / 10, MaxDelay: 2 * hop, Stall: 0.01, MaxStall: lease, Loss: 0.02}
				w := newWorld(seed, 1+int(seed%16), network, algorithm, leased)
				w.booted = func(env Env) { w.machines[env.Self()].Stand(env, w.Rand.IntN(3), false) }
				for _, id := range w.ids {
					w.Drift(id, w.Rand.IntN(80_000)-40_000)
					w.Do(id, 0, w.booted)
					w.Do(id, w.Between(0, 15*lease), func(env Env) {
						w.withdraw(env)
						w.booted(env)
					})
				}
				w.Inflict(sim.Faults{Crash: w.ids, Pause: w.ids, Partition: w.ids, Every: lease / 2, Longest: 3 * lease}, 15*lease)
				if err := w.Run(15 * lease); err != nil {
					return err
				}
				w.Network = steady
				if !w.RunUntil(20*lease, func() bool { return len(w.leaders()) == 1 }) {
					w.Failf("nobody leads")
				}
				return w.Err()
			})
		})
	}
}
