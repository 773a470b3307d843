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

const (
	ms = time.Millisecond
	// epoch is the true time at which a simulation begins.
	epoch = 57 * 365 * 24 * time.Hour
)

type world = sim.World[Message]

func addSource(w *world, s *Source) protocol.ID {
	return w.Add("source", func(Env) protocol.Machine[Message] { return s })
}

func addFollower(w *world, c Config, sources ...protocol.ID) (f *Follower, id protocol.ID) {
	id = w.Add("follower", func(env Env) protocol.Machine[Message] {
		f = NewFollower(env, c, sources...)
		return f
	})
	return f, id
}

// roughNetwork loses, repeats and reorders messages.
func roughNetwork(w *world) {
	w.Network = sim.Network{
		MaxDelay: w.Between(0, 20*ms), Stall: 0.02, MaxStall: 3 * time.Second,
		Loss: w.Rand.Float64() / 4, Duplication: 0.05, Reorder: true,
	}
}

// drift is often the worst that the default Config allows.
func drift(w *world) int { return max(-200, min(w.Rand.IntN(801)-400, 200)) }

// every calls f at random instants, about d apart.
func every(w *world, d time.Duration, f func()) {
	w.After(w.Between(0, 2*d), func() { f(); every(w, d, f) })
}

// watch calls check after every step, and at instants between them.
func watch(w *world, check func()) {
	w.AfterStep = func(protocol.ID) { check() }
	every(w, 200*ms, check)
}

func TestTrueTimeIsInsideTheInterval(t *testing.T) {
	for _, n := range []int{1, 3, 4, 5} {
		t.Run(fmt.Sprint(n, "_sources"), func(t *testing.T) {
			simtest.Seeds(t, 300, func(seed uint64) error { return followRoughly(seed, n) })
		})
	}
}

func followRoughly(seed uint64, n int) error {
	w := sim.New[Message](seed, sim.Network{})
	roughNetwork(w)
	var sources []protocol.ID
	for i := range n {
		s := &Source{Error: w.Between(0, 5*ms) * time.Duration(w.Rand.IntN(2))}
		sources = append(sources, addSource(w, s))
		reach := s.Error
		if i < (n-1)/2 { // a liar: a subtle one is the harder to survive
			reach = []time.Duration{20 * ms, time.Hour}[w.Rand.IntN(2)]
		}
		jump := func() { s.Offset = epoch + w.Between(-reach, reach) }
		jump()
		every(w, 5*time.Second, jump)
	}
	c := Config{Start: w.Between(0, 2*epoch), Burst: 1 + w.Rand.IntN(3)}
	f, id := addFollower(w, c, sources...)
	w.Drift(id, drift(w))
	every(w, 30*time.Second, func() { w.Drift(id, drift(w)) })
	for _, s := range sources {
		if w.Chance(0.5) {
			w.Delay(s, id, w.Between(0, 30*ms))
		} else {
			w.Delay(id, s, w.Between(0, 30*ms))
		}
	}
	all := append(sources, id)
	w.Inflict(sim.Faults{Crash: sources, Pause: all, Partition: all, Every: 10 * time.Second, Longest: 20 * time.Second}, time.Minute)

	var last Reading
	watch(w, func() {
		r := f.Clock.Read(w.Env(id).Now())
		if r.Synced && !r.Contains(epoch+w.Now()) {
			w.Failf("the true time is %v from the start of an interval of %v", epoch+w.Now()-r.Earliest, r.width())
		}
		if last.Synced && r.Time < last.Time {
			w.Failf("the clock went back by %v", last.Time-r.Time)
		}
		last = r
		for round := range f.Rounds.Drain {
			for _, p := range round.Peers[(n-1)/2:] {
				if p.Verdict == Liar {
					w.Failf("honest source %d was called a liar", p.ID)
				}
			}
		}
	})
	if err := w.Run(time.Minute); err != nil {
		return err
	}
	w.Network.Loss, w.Network.Stall = 0, 0
	if err := w.Run(15 * time.Second); err != nil {
		return err
	}
	if last.Stale || last.Bound() > 200*ms {
		return fmt.Errorf("after the faults, stale is %v and the bound %v", last.Stale, last.Bound())
	}
	return nil
}

func TestFollowerTracksTheMedianOfSkewedSources(t *testing.T) {
	simtest.Seeds(t, 200, func(seed uint64) error {
		w := sim.New[Message](seed, sim.Network{MaxDelay: ms, Loss: 0.2})
		var ids []protocol.ID
		var offsets []time.Duration
		for range 1 + 2*w.Rand.IntN(3) {
			offsets = append(offsets, epoch+w.Between(0, 50*ms))
			ids = append(ids, addSource(w, &Source{Offset: offsets[len(ids)]}))
		}
		slices.Sort(offsets)
		f, id := addFollower(w, Config{Tolerance: 100 * ms}, ids...)
		w.Drift(id, drift(w))
		var r Reading
		watch(w, func() {
			if r = f.Clock.Read(w.Env(id).Now()); r.Synced && !r.Contains(offsets[len(ids)/2]+w.Now()) {
				w.Failf("the median is outside the interval")
			}
		})
		w.After(30*time.Second, func() { w.Network.Loss = 0 })
		if err := w.Run(time.Minute); err != nil || r.Synced && r.width() < 4*ms {
			return err
		}
		return fmt.Errorf("the reading is %+v", r)
	})
}

func TestCristianHalvesTheRoundTripLessTheServersTime(t *testing.T) {
	s, ok := Exchange{Asked: 100 * ms, Held: 10 * ms, Time: 5000 * ms}.Sample(150*ms, 0)
	if !ok || s.RoundTrip != 40*ms || s.At+s.Offset != 5020*ms || s.Bound().Round(ms) != 20*ms {
		t.Fatalf("got %+v", s)
	}
}

func TestImpossibleAnswersAreIgnored(t *testing.T) {
	for _, e := range []Exchange{
		{Asked: 2 * time.Second}, {Asked: -1 << 63}, {Held: -1}, {Held: 2 * time.Second},
		{Time: -1}, {Time: 1<<63 - 1}, {Error: -1}, {Error: 1<<63 - 1},
	} {
		if s, ok := e.Sample(time.Second, 200); ok {
			t.Errorf("%+v gave %+v", e, s)
		}
	}
}

func TestTheShortestRoundTripIsKept(t *testing.T) {
	w := sim.New[Message](1, sim.Network{})
	source := addSource(w, &Source{Offset: epoch})
	f, id := addFollower(w, Config{Burst: 3}, source)
	delays := []time.Duration{30 * ms, 2 * ms, 50 * ms}
	w.Observe = func(e sim.Event[Message]) {
		if e.Kind == sim.Sent && e.From == source {
			w.Delay(source, id, delays[0])
			delays = delays[1:]
		}
	}
	advance(w, time.Second)
	if rounds := slices.Collect(f.Rounds.Drain); len(rounds) != 1 || rounds[0].Peers[0].RoundTrip != 2*ms {
		t.Fatalf("got %+v", rounds)
	}
}

func TestLiarsAreNamedAndASplitAgreesOnNothing(t *testing.T) {
	for _, c := range []struct {
		lies []time.Duration
		want []Verdict
	}{
		{[]time.Duration{0, time.Minute, 0}, []Verdict{Agrees, Liar, Agrees}},
		{[]time.Duration{0, time.Minute}, []Verdict{Undecided, Undecided}},
		{[]time.Duration{0, 0, time.Minute, time.Minute}, []Verdict{Undecided, Undecided, Undecided, Undecided}},
	} {
		w := sim.New[Message](1, sim.Network{MaxDelay: ms})
		var ids []protocol.ID
		for _, lie := range c.lies {
			ids = append(ids, addSource(w, &Source{Offset: epoch + lie}))
		}
		f, _ := addFollower(w, Config{}, ids...)
		advance(w, time.Second)
		r := slices.Collect(f.Rounds.Drain)[0]
		if !slices.EqualFunc(r.Peers, c.want, func(p Peer, v Verdict) bool { return p.Verdict == v }) || r.Agreed != (c.want[0] == Agrees) {
			t.Errorf("%v: got %+v", c.lies, r)
		}
	}
}

func TestSilenceWidensTheIntervalAndThenItIsStale(t *testing.T) {
	w := sim.New[Message](1, sim.Network{MaxDelay: ms / 10})
	source := addSource(w, &Source{Offset: epoch})
	f, id := addFollower(w, Config{}, source)
	w.Drift(id, 150)
	read := func(after time.Duration) Reading { advance(w, after); return f.Clock.Read(w.Env(id).Now()) }
	fresh := read(time.Minute)
	w.Crash(source)
	wider, stale := read(5*time.Second), read(time.Hour)
	if fresh.Stale || wider.Stale || !stale.Stale || wider.width() <= fresh.width() || stale.width() < time.Second {
		t.Errorf("fresh %+v, then %+v, then %+v", fresh, wider, stale)
	}
	// Untrimmed, an hour at 150 ppm is 540 ms.
	if wrong := (stale.Time - epoch - w.Now()).Abs(); wrong > 75*ms || f.Clock.Drift() < 130 || f.Clock.Drift() > 170 {
		t.Errorf("the drift is put at %d ppm, and the clock is %v out", f.Clock.Drift(), wrong)
	}
}

func TestASourceThatJumpsIsFollowedWithoutGoingBack(t *testing.T) {
	for _, jump := range []time.Duration{-10 * time.Second, time.Hour} {
		w := sim.New[Message](1, sim.Network{MaxDelay: ms})
		s := &Source{Offset: epoch}
		f, id := addFollower(w, Config{}, addSource(w, s))
		var last Reading
		watch(w, func() {
			r := f.Clock.Read(w.Env(id).Now())
			if last.Synced && r.Time < last.Time {
				w.Failf("the clock went back")
			}
			last = r
		})
		w.After(time.Second, func() { s.Offset += jump })
		if err := w.Run(2 * time.Minute); err != nil || last.Bound() > 3*ms || f.Clock.Drift() > 20 || f.Clock.Drift() < -20 {
			t.Errorf("jump of %v: %v, bound %v, drift %d", jump, err, last.Bound(), f.Clock.Drift())
		}
	}
}

type refuser struct {
	reason Reason
	asked  []time.Duration
}

func (r *refuser) Receive(env Env, from protocol.ID, m Message) {
	r.asked = append(r.asked, env.Now())
	env.Send(from, Refusal{m.(Ask).Round, r.reason})
}

func TestKissesOfDeathAreObeyed(t *testing.T) {
	const period = 64 * time.Second
	asked := func(reason Reason) []time.Duration {
		w := sim.New[Message](1, sim.Network{})
		r := &refuser{reason: reason}
		addFollower(w, Config{Period: period, Burst: 4}, w.Add("source", func(Env) protocol.Machine[Message] { return r }))
		advance(w, 2*time.Hour)
		return r.asked
	}
	if at := asked(Denied); len(at) != 1 {
		t.Errorf("denied, yet asked at %v", at)
	}
	at := asked(TooOften)
	for i := 1; i < max(len(at), 3); i++ {
		if at[i]-at[i-1] < period<<i {
			t.Fatalf("told to slow down, yet asked at %v", at)
		}
	}
	if at := asked(Failed); len(at) < 100 || len(at) > 120 || at[1]-at[0] < 2*time.Second {
		t.Errorf("a failing source was asked at %v", at)
	}
}

// The compiler's machine stamps output.o; a second later the editor's machine,
// which is two seconds behind, stamps output.c.
func TestBuildTimestamps(t *testing.T) {
	stamps := func(synchronised bool) (object, source time.Duration) {
		w := sim.New[Message](1, sim.Network{MaxDelay: 5 * ms})
		server := addSource(w, &Source{Offset: 2044 * time.Second})
		if !synchronised {
			w.Crash(server)
		}
		compiler, _ := addFollower(w, Config{Start: 2044 * time.Second, InUse: true}, server)
		editor, _ := addFollower(w, Config{Start: 2042 * time.Second, InUse: true}, server)
		advance(w, 100*time.Second)
		object = compiler.Clock.Read(w.Now()).Time
		advance(w, time.Second)
		return object.Round(time.Second) / time.Second, editor.Clock.Read(w.Now()).Time.Round(time.Second) / time.Second
	}
	if object, source := stamps(false); object != 2144 || source != 2143 {
		t.Errorf("unsynchronised: output.o %d, output.c %d", object, source)
	}
	if object, source := stamps(true); object != 2144 || source != 2145 {
		t.Errorf("synchronised: output.o %d, output.c %d", object, source)
	}
}

func TestSyncPeriodKeepsOppositeDriftsWithinTheLimit(t *testing.T) {
	const limit = 10 * ms
	w := sim.New[Message](1, sim.Network{})
	source := addSource(w, &Source{Offset: epoch})
	c := Config{Period: SyncPeriod(limit, 200)}
	fast, a := addFollower(w, c, source)
	slow, b := addFollower(w, c, source)
	w.Drift(a, 200)
	w.Drift(b, -200)
	var worst time.Duration
	every(w, 10*ms, func() {
		worst = max(worst, fast.Clock.Read(w.Env(a).Now()).Time-slow.Clock.Read(w.Env(b).Now()).Time)
	})
	advance(w, time.Minute)
	if c.Period != 25*time.Second || worst.Round(ms/10) != limit {
		t.Fatalf("every %v, the clocks parted by %v", c.Period, worst)
	}
}

func TestSourcesCanChange(t *testing.T) {
	w := sim.New[Message](1, sim.Network{MaxDelay: ms})
	old, next := addSource(w, &Source{Offset: epoch}), addSource(w, &Source{Offset: epoch + time.Hour})
	f, id := addFollower(w, Config{})
	for _, step := range []struct {
		source       protocol.ID
		wait, offset time.Duration
	}{{old, 10 * ms, epoch}, {next, 3 * time.Second, epoch + time.Hour}} {
		w.Do(id, 0, func(env Env) { f.SetSources(env, []protocol.ID{step.source, step.source}) })
		advance(w, step.wait)
		if r := f.Clock.Read(w.Now()); r.Stale || !r.Contains(step.offset+w.Now()) {
			t.Errorf("%v after a change to source %d: %+v", step.wait, step.source, r)
		}
	}
}

// advance runs a world in which no violation is expected.
func advance(w interface{ Run(time.Duration) error }, d time.Duration) {
	if err := w.Run(d); err != nil {
		panic(err)
	}
}
