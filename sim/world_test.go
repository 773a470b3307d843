package sim_test

import (
	"errors"
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/simtest"
)

const ms = time.Millisecond

// stage is a world of processes that only note what they receive.
type stage struct {
	*sim.World[int]
	t      *testing.T
	inbox  [][]int
	boots  int
	events []sim.Event[int]
}

func newStage(t *testing.T, seed uint64, network sim.Network) *stage {
	s := &stage{World: sim.New[int](seed, network), t: t, inbox: make([][]int, 3)}
	s.Observe = func(e sim.Event[int]) { s.events = append(s.events, e) }
	for range s.inbox {
		s.Add("p", func(protocol.Env[int]) protocol.Machine[int] { s.boots++; return s })
	}
	return s
}

func (s *stage) Receive(env protocol.Env[int], _ protocol.ID, m int) {
	s.inbox[env.Self()] = append(s.inbox[env.Self()], m)
}

func (s *stage) send(from, to protocol.ID, messages ...int) {
	for _, m := range messages {
		s.Env(from).Send(to, m)
	}
}

func (s *stage) run(d time.Duration) {
	if err := s.Run(d); err != nil {
		s.t.Error(err)
	}
}

// expect runs for a second, and checks all that a process has received so far.
func (s *stage) expect(id protocol.ID, want ...int) {
	s.t.Helper()
	if s.run(time.Second); !slices.Equal(s.inbox[id], want) {
		s.t.Errorf("process %d has %v, want %v", id, s.inbox[id], want)
	}
}

func (s *stage) count(kind sim.Kind) (n int) {
	for _, e := range s.events {
		if e.Kind == kind {
			n++
		}
	}
	return n
}

func upTo(n int) []int {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i
	}
	return numbers
}

func TestThingsHappenInOrderOfTimeAndThenOfScheduling(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := sim.New[int](1, sim.Network{})
		var due []time.Duration
		var got []int
		for _, d := range rapid.SliceOfN(rapid.IntRange(-1, 9), 0, 200).Draw(t, "delays") {
			if d < 0 {
				w.Step()
				continue
			}
			i := len(due)
			due = append(due, w.Now()+time.Duration(d))
			w.After(time.Duration(d), func() { got = append(got, i) })
		}
		for w.Step() {
		}
		want := upTo(len(due))
		slices.SortStableFunc(want, func(a, b int) int { return int(due[a] - due[b]) })
		if !slices.Equal(got, want) {
			t.Fatalf("got %v, want %v", got, want)
		}
	})
}

func TestTimeNeverRunsBackwards(t *testing.T) {
	s := newStage(t, 1, sim.Network{})
	s.run(time.Second)
	s.After(-ms, func() {})
	s.Do(0, -ms, func(env protocol.Env[int]) { env.After(-ms, 1) })
	for s.Step() {
		if s.Now() != time.Second {
			t.Fatalf("a step ran at %v", s.Now())
		}
	}
	if s.run(-ms); s.Now() != time.Second {
		t.Errorf("Run went to %v", s.Now())
	}
}

func TestTheFirstViolationStopsTheRun(t *testing.T) {
	s, broken := newStage(t, 1, sim.Network{}), errors.New("broken")
	s.After(ms, func() { s.Failf("lock: %w", broken); s.Failf("second") })
	s.After(2*ms, func() { t.Error("the run went on") })
	if err := s.Run(time.Second); !errors.Is(err, broken) || err.Error() != "at 1ms: lock: broken" {
		t.Errorf("got %v", err)
	}
}

func TestRunUntil(t *testing.T) {
	s := newStage(t, 1, sim.Network{MinDelay: 5 * ms})
	s.send(0, 1, 1)
	arrived := func() bool { return len(s.inbox[1]) > 0 }
	if s.RunUntil(4*ms, arrived) || s.Now() != 4*ms || !s.RunUntil(time.Second, arrived) || s.Now() != 5*ms {
		t.Errorf("stopped at %v", s.Now())
	}
}

func TestLinksAreFIFO(t *testing.T) {
	for _, reorder := range []bool{false, true} {
		s := newStage(t, 1, sim.Network{MinDelay: ms, MaxDelay: 9 * ms, Stall: 0.1, MaxStall: 100 * ms, Reorder: reorder})
		s.send(0, 1, upTo(200)...)
		s.run(time.Second)
		if len(s.inbox[1]) != 200 || slices.IsSorted(s.inbox[1]) == reorder {
			t.Errorf("with Reorder %v: %v", reorder, s.inbox[1])
		}
		if first, last := s.events[200].At, s.events[399].At; first < ms || last <= 9*ms || last > 109*ms {
			t.Errorf("messages arrived from %v to %v", first, last)
		}
	}
}

func TestLossAndDuplicationHaveTheirRates(t *testing.T) {
	s := newStage(t, 1, sim.Network{Loss: 0.2, Duplication: 0.5})
	s.send(0, 1, upTo(10000)...)
	s.run(time.Second)
	lost := s.count(sim.Dropped)
	if twice := len(s.inbox[1]) - (10000 - lost); lost < 1800 || lost > 2200 || twice < 3700 || twice > 4300 {
		t.Errorf("%d lost and %d duplicated", lost, twice)
	}
}

func TestACutIsOneWay(t *testing.T) {
	s := newStage(t, 1, sim.Network{MinDelay: ms})
	s.send(0, 1, 1)
	s.Cut(0, 1)
	s.send(0, 1, 2)
	s.send(1, 0, 3)
	s.Mend(0, 1)
	s.send(0, 1, 4)
	s.expect(1, 1, 4)
	s.expect(0, 3)
}

func TestAReliablePartitionHoldsMessagesBack(t *testing.T) {
	s := newStage(t, 1, sim.Network{MaxDelay: 9 * ms, Reliable: true})
	s.Partition(0)
	s.send(0, 1, 1, 2)
	s.send(1, 0, 3)
	s.send(1, 2, 4)
	s.expect(0)
	s.expect(1)
	s.expect(2, 4)
	s.Heal()
	s.send(0, 1, 5)
	s.expect(0, 3)
	s.expect(1, 1, 2, 5)
}

func TestDelaySlowsOneLink(t *testing.T) {
	s := newStage(t, 1, sim.Network{})
	s.Delay(0, 2, ms)
	s.send(0, 2, 1)
	s.send(1, 2, 2)
	s.expect(2, 2, 1)
}

func TestCrashDestroysTimers(t *testing.T) {
	s := newStage(t, 1, sim.Network{})
	s.Env(0).After(5*ms, 1)
	s.Do(0, 5*ms, func(protocol.Env[int]) { t.Error("an operation outlived its process") })
	s.Crash(0)
	s.send(1, 0, 2)
	s.run(ms)
	s.Restart(0)
	s.Restart(0)
	s.send(1, 0, 3)
	s.expect(0, 3)
	if s.boots != 4 {
		t.Errorf("3 processes and a restart made %d boots", s.boots)
	}
}

func TestAPauseDefersMessagesAndTimersInEitherOrder(t *testing.T) {
	orders := map[string]bool{}
	for seed := range uint64(20) {
		s := newStage(t, seed, sim.Network{})
		s.Env(0).After(ms, 9)
		s.Pause(0)
		s.send(1, 0, 1, 2)
		s.expect(0)
		s.Resume(0)
		orders[fmt.Sprint(s.inbox[0], s.Env(0).Now())] = true
	}
	if len(orders) != 2 || !orders["[1 2 9] 1s"] || !orders["[9 1 2] 1s"] {
		t.Errorf("saw %v", orders)
	}
}

func TestADriftingTimerFiresByItsOwnClock(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := sim.New[int](1, sim.Network{})
		s := &stage{inbox: make([][]int, 1)}
		env := w.Env(w.Add("p", func(protocol.Env[int]) protocol.Machine[int] { return s }))
		for range 3 {
			before, trueBefore := env.Now(), w.Now()
			ppm := rapid.IntRange(-500_000, 500_000).Draw(t, "ppm")
			d := time.Duration(rapid.Int64Range(0, int64(1000*time.Hour)).Draw(t, "d"))
			w.Drift(0, ppm)
			env.After(d, 0)
			w.Step()
			own, ideal := env.Now()-before, time.Duration(float64(w.Now()-trueBefore)*(1+float64(ppm)/1e6))
			if own < d || own > d+5 || (own-ideal).Abs() > 5 {
				t.Fatalf("a timer of %v fired after %v by a clock that should show %v", d, own, ideal)
			}
		}
	})
}

// storm sends messages all ways under every kind of fault.
func storm(t *testing.T, seed uint64) *stage {
	s := newStage(t, seed, sim.Network{MaxDelay: 5 * ms, Loss: 0.05, Reliable: seed%2 == 0})
	all := []protocol.ID{0, 1, 2}
	s.Inflict(sim.Faults{Crash: all, Pause: all, Partition: all, Every: 20 * ms, Longest: 200 * ms}, time.Second)
	for m := range 200 {
		from := all[m%3]
		s.Do(from, s.Between(0, time.Second), func(env protocol.Env[int]) { env.Send((from+1+all[m%2])%3, m) })
	}
	s.run(time.Second)
	return s
}

func TestASeedFixesTheRun(t *testing.T) {
	simtest.Seeds(t, 50, func(seed uint64) error {
		a, b, other := storm(t, seed), storm(t, seed), storm(t, seed+2)
		if !slices.Equal(a.events, b.events) || a.Stats() != b.Stats() || a.Stats().Digest == other.Stats().Digest {
			return fmt.Errorf("this seed gave %+v and %+v, and another %+v", a.Stats(), b.Stats(), other.Stats())
		}
		return nil
	})
}

func TestFaultsStrikeAndThenEnd(t *testing.T) {
	s := storm(t, 1)
	for _, kind := range []sim.Kind{sim.Crashed, sim.Paused, sim.LinkCut} {
		if s.count(kind) == 0 {
			t.Errorf("nothing was %s", kind)
		}
	}
	simtest.Seeds(t, 200, func(seed uint64) error {
		s := storm(t, seed)
		s.Network.Loss = 0
		for from := range protocol.ID(3) {
			s.send(from, (from+1)%3, -1)
			s.send(from, (from+2)%3, -2)
		}
		s.run(5 * ms)
		for id, inbox := range s.inbox {
			if !slices.Contains(inbox, -1) || !slices.Contains(inbox, -2) {
				return fmt.Errorf("process %d is still out of reach", id)
			}
		}
		if sent, ended := s.count(sim.Sent), s.count(sim.Delivered)+s.count(sim.Dropped); sent != ended {
			return fmt.Errorf("%d messages were sent, but %d delivered or dropped", sent, ended)
		}
		return nil
	})
}
