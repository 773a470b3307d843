package timesync

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/simtest"
)

// group is a simulated group of either method. Member 0 is the first daemon.
type group struct {
	*world
	ids      []protocol.ID
	members  []*member
	berkeley []*Berkeley
	lies     []time.Duration // what each member adds to the time that it sends
}

func newGroup(w *world, method string, c Config, starts ...time.Duration) *group {
	n := len(starts)
	g := &group{world: w, members: make([]*member, n), berkeley: make([]*Berkeley, n), lies: make([]time.Duration, n)}
	for i := range n {
		g.ids = append(g.ids, protocol.ID(i))
	}
	for i, start := range starts {
		w.Add(fmt.Sprint("member ", i), func(env Env) protocol.Machine[Message] {
			c.Start = start + w.Now()
			if method == "averaging" {
				a := NewAveraging(env, c, g.ids)
				g.members[i] = &a.member
				return lying{a, &g.lies[i]}
			}
			b := NewBerkeley(env, c, g.ids)
			b.Lead(env, i == 0)
			g.members[i], g.berkeley[i] = &b.member, b
			return lying{b, &g.lies[i]}
		})
	}
	return g
}

func (g *group) read(id protocol.ID) Reading { return g.members[id].Clock.Read(g.Env(id).Now()) }

func (g *group) lead(id protocol.ID, daemon bool) {
	if g.berkeley[id] != nil {
		g.Do(id, 0, func(env Env) { g.berkeley[id].Lead(env, daemon) })
	}
}

type lying struct {
	protocol.Machine[Message]
	lie *time.Duration
}

func (l lying) Receive(env Env, from protocol.ID, m Message) {
	l.Machine.Receive(protocol.Child(env, func(m Message) Message {
		switch m := m.(type) {
		case Report:
			m.Time += *l.lie
			return m
		case Announcement:
			m.Time += *l.lie
			return m
		}
		return m
	}), from, m)
}

func forBothMethods(t *testing.T, test func(t *testing.T, method string)) {
	for _, method := range []string{"berkeley", "averaging"} {
		t.Run(method, func(t *testing.T) { test(t, method) })
	}
}

func TestGroupStaysWithinItsBounds(t *testing.T) {
	forBothMethods(t, func(t *testing.T, method string) {
		simtest.Seeds(t, 300, func(seed uint64) error { return groupRoughly(seed, method) })
	})
}

func groupRoughly(seed uint64, method string) error {
	w := sim.New[Message](seed, sim.Network{})
	roughNetwork(w)
	n := 2 + w.Rand.IntN(6)
	c := Config{Liars: w.Rand.IntN((n-1)/3 + 1)}
	spread := []time.Duration{ms, time.Second, time.Hour}[w.Rand.IntN(3)]
	starts := make([]time.Duration, n)
	for i := range starts {
		starts[i] = epoch + w.Between(-spread, spread)
	}
	g := newGroup(w, method, c, starts...)
	honest := g.ids[:n-c.Liars]
	for _, id := range g.ids {
		w.Drift(id, drift(w))
		w.Delay(id, g.ids[w.Rand.IntN(n)], w.Between(0, 20*ms)*time.Duration(w.Rand.IntN(2)))
	}
	for _, id := range g.ids[len(honest):] {
		reach := []time.Duration{50 * ms, time.Hour}[w.Rand.IntN(2)]
		every(w, time.Second, func() { g.lies[id] = w.Between(-reach, reach) })
	}
	w.Inflict(sim.Faults{Pause: g.ids, Partition: g.ids, Every: 8 * time.Second, Longest: 20 * time.Second}, time.Minute)
	for range 5 {
		w.After(w.Between(0, time.Minute), func() { g.lead(honest[w.Rand.IntN(len(honest))], w.Chance(0.7)) })
	}

	last := make([]Reading, len(honest))
	watch(w, func() {
		for _, i := range honest {
			r := g.read(i)
			if last[i].Synced && r.Time < last[i].Time {
				w.Failf("member %d went back by %v", i, last[i].Time-r.Time)
			}
			last[i] = r
			for j, other := range last[:i] {
				if r.Synced && other.Synced && (!r.overlaps(other.Interval) || (r.Time-other.Time).Abs() > r.Bound()+other.Bound()) {
					w.Failf("members %d and %d are %v apart, with bounds %v and %v", i, j, r.Time-other.Time, r.Bound(), other.Bound())
				}
			}
		}
	})
	if err := w.Run(time.Minute + 1); err != nil {
		return err
	}
	w.Network.Loss, w.Network.Stall = 0, 0
	g.lead(0, true)
	// Clocks that turned firm a Tolerance apart take a while to slew together.
	for w.Now() < time.Hour {
		if err := w.Run(30 * time.Second); err != nil {
			return err
		}
		if !slices.ContainsFunc(last, func(r Reading) bool { return r.Stale || r.Bound() > 500*ms }) {
			return nil
		}
	}
	return fmt.Errorf("an hour after the faults, the readings are %+v", last)
}

func TestGroupOnAQuietNetworkIsQuickAndTight(t *testing.T) {
	forBothMethods(t, func(t *testing.T, method string) {
		simtest.Seeds(t, 50, func(seed uint64) error {
			w := sim.New[Message](seed, sim.Network{MaxDelay: ms / 5})
			g := newGroup(w, method, Config{}, epoch, epoch+300*ms, 0, epoch-100*ms, epoch+50*ms)
			for _, id := range g.ids {
				w.Drift(id, drift(w))
			}
			for _, wait := range []time.Duration{500 * ms, 10 * time.Minute} {
				advance(w, wait)
				for _, id := range g.ids {
					r := g.read(id)
					if r.Stale || r.Bound() > 8*ms || (r.Time-g.read(0).Time).Abs() > 2*ms || (r.Time-epoch-w.Now()).Abs() > 400*ms {
						return fmt.Errorf("after %v member %d is %v from member 0 and %v from the truth; stale %v, bound %v",
							wait, id, r.Time-g.read(0).Time, r.Time-epoch-w.Now(), r.Stale, r.Bound())
					}
				}
			}
			return nil
		})
	})
}

func TestANewcomerJoinsTheGroupsTimeWithoutMovingIt(t *testing.T) {
	forBothMethods(t, func(t *testing.T, method string) {
		w := sim.New[Message](1, sim.Network{MaxDelay: ms / 10})
		g := newGroup(w, method, Config{}, epoch, epoch, epoch+900*ms)
		w.Crash(2)
		w.After(30*time.Second, func() { w.Restart(2) })
		advance(w, 40*time.Second)
		for _, id := range g.ids {
			if r := g.read(id); r.Stale || (r.Time-epoch-w.Now()).Abs() > ms {
				t.Errorf("member %d is %v out; stale %v", id, r.Time-epoch-w.Now(), r.Stale)
			}
		}
	})
}

func TestAMinorityGoesStale(t *testing.T) {
	forBothMethods(t, func(t *testing.T, method string) {
		w := sim.New[Message](1, sim.Network{MaxDelay: ms})
		g := newGroup(w, method, Config{}, epoch, epoch, epoch)
		advance(w, 5*time.Second)
		w.Partition(0)
		g.lead(1, true)
		advance(w, time.Minute)
		if !g.read(0).Stale || g.read(1).Stale || g.read(2).Stale {
			t.Fatalf("stale: %v %v %v", g.read(0).Stale, g.read(1).Stale, g.read(2).Stale)
		}
	})
}

func clockFace(h, m time.Duration) time.Duration { return h*time.Hour + m*time.Minute }

// corrections runs a group of clocks that are in use until they have slewed to
// their first average, and gives it with the corrections that member 0 worked out.
func corrections(t *testing.T, method string, c Config, starts ...time.Duration) (average time.Duration, minutes []int) {
	w := sim.New[Message](1, sim.Network{})
	c.InUse, c.Slew, c.Period = true, million/2, 24*time.Hour
	g := newGroup(w, method, c, starts...)
	last := slices.Clone(starts)
	every(w, time.Minute, func() {
		for _, id := range g.ids {
			now := g.read(id).Time
			if now < last[id] {
				t.Errorf("member %d went back", id)
			}
			last[id] = now
		}
	})
	advance(w, 20*time.Hour)
	rounds := slices.Collect(g.members[0].Rounds.Drain)
	for _, p := range rounds[slices.IndexFunc(rounds, func(r Round) bool { return r.Agreed })].Peers {
		minutes = append(minutes, int(p.Correction/time.Minute))
		if g.read(p.ID).Time != g.read(0).Time {
			t.Errorf("member %d ends %v from member 0", p.ID, g.read(p.ID).Time-g.read(0).Time)
		}
	}
	return g.read(0).Time - w.Now(), minutes
}

func TestBerkeleyExample(t *testing.T) {
	starts := []time.Duration{clockFace(3, 0), clockFace(2, 50), clockFace(3, 25)}
	average, minutes := corrections(t, "berkeley", Config{Tolerance: time.Hour}, starts...)
	if average != clockFace(3, 5) || !slices.Equal(minutes, []int{5, 15, -20}) {
		t.Errorf("the clocks became %v by %v", average, minutes)
	}
	average, minutes = corrections(t, "berkeley", Config{Tolerance: time.Hour}, append(starts, clockFace(9, 0))...)
	if average != clockFace(3, 5) || !slices.Equal(minutes, []int{5, 15, -20, -355}) {
		t.Errorf("with an outlier, the clocks became %v by %v", average, minutes)
	}
}

func TestAveragingDropsTheExtremes(t *testing.T) {
	average, _ := corrections(t, "averaging", Config{Tolerance: time.Hour, Liars: 1},
		clockFace(3, 0), clockFace(2, 50), clockFace(3, 25), clockFace(3, 30), clockFace(2, 10))
	if average != clockFace(3, 5) {
		t.Errorf("the clocks became %v", average)
	}
}
