package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/protocol/timesync"
	"github.com/takt/takt/sim/lab"
)

const copesWithLoss = "nothing: it copes with loss as it is"

var physicalClocks = []Scenario{
	{Name: "make", About: "output.o is stamped 2144, then output.c 2143, and the build skips it", Tolerant: "both machines follow a time server", build: staleBuild, slowest: 100 * time.Millisecond},
	{
		Name: "drift", About: "clocks that drift by r stay within d if they are set every d/2r",
		Nodes: Size{"clocks", 2, 2, 2, 50}, Variants: Variants{"seldom": "they are set a third as often"}, Tolerant: copesWithLoss, build: drift,
	},
	{
		Name: "cristian", About: "ask a time server, halve the round trip, and slew", Nodes: Size{"clients", 2, 2, 1, 50},
		Tolerant: "three servers, of which a majority is enough", build: cristian,
	},
	{
		Name: "berkeley", About: "a daemon averages 3:00, 2:50 and 3:25 to 3:05", Nodes: Size{"clocks", 3, 3, 2, 30},
		Variants: Variants{"outlier": "one more clock shows 9:00, and is left out of the average"},
		Tolerant: "the daemon is elected, and replaced if it dies", build: berkeley,
	},
	{
		Name: "averaging", About: "no master: all announce, drop the highest and the lowest, and average",
		Nodes: Size{"clocks", 5, 3, 2, 30}, Tolerant: copesWithLoss, build: averaging,
	},
	{
		Name: "marzullo", About: "take the region that a majority of sources share, and name the liars",
		Nodes: Size{"sources, of which fewer than half lie", 5, 3, 3, 50}, Tolerant: copesWithLoss, build: marzullo,
	},
}

type timeMessage struct{ timesync.Message }

func (m timeMessage) String() string {
	switch m := m.Message.(type) {
	case timesync.Ask:
		return "TIME?"
	case timesync.Answer:
		return face(m.Time)
	case timesync.Report:
		return face(m.Time)
	case timesync.Announcement:
		return face(m.Time)
	case timesync.Correction:
		return "CORRECTION"
	}
	return "timer"
}

func face(t time.Duration) string { return time.Unix(0, int64(t)).UTC().Format("15:04:05.000") }

// timekeeper is a source of time, or a process with a clock to keep.
type timekeeper struct {
	source *timesync.Source
	lie    time.Duration

	machine  protocol.Machine[timesync.Message]
	clock    *timesync.Clock
	results  *protocol.Output[timesync.Round]
	election *election.Machine // of the daemon

	sent, rounds int
	first, last  timesync.Round // that agreed
	shown        timesync.Reading
	wrong        string
}

// trueAtStart is what a right clock shows when a run begins.
const trueAtStart = 3 * time.Hour

func newSource(lie time.Duration) *timekeeper {
	return &timekeeper{source: &timesync.Source{}, lie: lie}
}

func newFollower(env env, c timesync.Config, sources ...protocol.ID) *timekeeper {
	k := &timekeeper{}
	f := timesync.NewFollower(k.env(env), c, sources...)
	k.machine, k.clock, k.results = f, &f.Clock, &f.Rounds
	return k
}

type timeEnv struct {
	env
	sent *int
}

func (k *timekeeper) env(e env) timesync.Env { return timeEnv{e, &k.sent} }

func (e timeEnv) After(d time.Duration, m timesync.Message) { e.env.After(d, timeMessage{m}) }

func (e timeEnv) Send(to protocol.ID, m timesync.Message) {
	if to != e.Self() {
		*e.sent++
	}
	e.env.Send(to, timeMessage{m})
}

func (k *timekeeper) Receive(env env, from protocol.ID, m message) {
	if k.source != nil {
		k.source.Offset = trueAtStart + lab.Stopwatch(env) - env.Now() + k.lie
		k.source.Receive(k.env(env), from, m.(timeMessage).Message)
		return
	}
	if ballot, ok := m.(election.Message); ok {
		k.election.Receive(lift[election.Message](env), from, ballot)
		k.appointDaemon(env)
	} else {
		k.machine.Receive(k.env(env), from, m.(timeMessage).Message)
	}
	now := k.clock.Read(env.Now())
	if k.shown.Synced && now.Time < k.shown.Time {
		k.wrong = fmt.Sprintf("goes back from %s to %s", face(k.shown.Time), face(now.Time))
	}
	k.shown = now
	for r := range k.results.Drain {
		if k.rounds++; r.Agreed {
			lab.Note(env, "the time is %s", face(r.At+r.Offset))
			if k.last = r; !k.first.Agreed {
				k.first = r
			}
		}
	}
}

func (k *timekeeper) appointDaemon(env env) {
	for e := range k.election.Events.Drain {
		k.machine.(*timesync.Berkeley).Lead(k.env(env), e.Leader == env.Self())
	}
}

type clocks = lab.State[*timekeeper]

// readings yields what each running clock shows, once it has been set.
func readings(s *clocks) func(func(protocol.ID, timesync.Reading) bool) {
	return func(yield func(protocol.ID, timesync.Reading) bool) {
		for id, k := range s.Running {
			if k.clock == nil {
				continue
			}
			if r := k.clock.Read(s.Clock(id)); r.Synced && !yield(id, r) {
				return
			}
		}
	}
}

func spread(s *clocks) time.Duration {
	var times []time.Duration
	for _, r := range readings(s) {
		times = append(times, r.Time)
	}
	if times == nil {
		return 0
	}
	return slices.Max(times) - slices.Min(times)
}

// The names of a clock method's figures.
const (
	roundMessages = "messages a round"
	clockSpread   = "gap between the clocks at the end, in ms"
	clockBound    = "widest stated bound at the end, in ms"
)

func milliseconds(name string, d time.Duration) lab.Figure {
	return lab.Figure{Name: name, Value: float64(d) / float64(time.Millisecond)}
}

func timeConfig(s Settings) timesync.Config {
	return timesync.Config{Period: max(2*time.Second, 20*s.Links.Longest()), Window: 8 * s.Links.Longest(), MaxDrift: timesync.PPM(max(200, s.Hazards.Drift))}
}

// clockSystem adds what all methods have in common. Clocks drift a little, even with no hazards.
func clockSystem(s Settings, names []string, safety lab.Property[*timekeeper], boot func(env) *timekeeper, more func(*clocks) []lab.Figure) *lab.System[message, *timekeeper] {
	period := timeConfig(s).Period
	system := &lab.System[message, *timekeeper]{
		Names: names, Links: s.datagrams(), Boot: boot, Window: 3 * period, Duration: 10 * period, Patience: 50 * period,
		Properties: []lab.Property[*timekeeper]{
			safety,
			noneWrong("no clock runs backwards", func(k *timekeeper) string { return k.wrong }),
			lab.Eventually("every clock is kept in step", func(s *clocks) error {
				for id, k := range s.Running {
					if k.clock != nil && k.clock.Read(s.Clock(id)).Stale {
						return s.Blamef(id, "gets no corrections")
					}
				}
				return nil
			}),
		},
		Measure: func(s *clocks) []lab.Figure {
			sent, rounds, bound := 0, 1, time.Duration(0)
			for _, k := range s.Processes {
				sent, rounds = sent+k.sent, max(rounds, k.rounds)
			}
			for _, r := range readings(s) {
				bound = max(bound, r.Bound())
			}
			return append(more(s), lab.Figure{Name: roundMessages, Value: float64(sent) / float64(rounds)}, milliseconds(clockSpread, spread(s)), milliseconds(clockBound, bound))
		},
	}
	for _, id := range lab.IDs(len(names)) {
		system.Script = append(system.Script, lab.Fault{Kind: lab.Drift, Who: []protocol.ID{id}, N: 100 * (int(id)%3 - 1)})
	}
	return system
}

var holdsTrueTime = lab.Always("the true time is within each clock's bound", func(s *clocks) error {
	for id, r := range readings(s) {
		if truth := trueAtStart + s.Now; !r.Contains(truth) {
			return s.Blamef(id, "says %s to %s at %s", face(r.Earliest), face(r.Latest), face(truth))
		}
	}
	return nil
})

var withinBounds = lab.Always("no two clocks differ by more than their bounds", func(s *clocks) error {
	earliestEnd, latestStart := time.Duration(1<<62), time.Duration(0)
	for id, r := range readings(s) {
		if earliestEnd, latestStart = min(earliestEnd, r.Latest), max(latestStart, r.Earliest); earliestEnd < latestStart {
			return s.Blamef(id, "is %v beyond another's bound", latestStart-earliestEnd)
		}
	}
	return nil
})

// agreeing is what a group of n promises. A majority that has restarted knows nothing of the
// old time, and cannot tell a member that is cut off from one that never ran.
func agreeing(s Settings, n int) lab.Property[*timekeeper] {
	return withinBounds.Promised(s.Hazards.Restarts <= n/2)
}

// wrongStart is what a process's clock shows before it is set.
func wrongStart(env env) time.Duration {
	minutes := []time.Duration{0, -10, 25, 30, -50}
	return trueAtStart + lab.Stopwatch(env) + minutes[int(env.Self())%len(minutes)]*time.Minute
}

func following(s Settings, clients, sources, liars int, c timesync.Config, more func(*clocks) []lab.Figure) *lab.System[message, *timekeeper] {
	names := append(lab.Numbered("client", clients), lab.Numbered("server", sources)...)
	return clockSystem(s, names, holdsTrueTime, func(env env) *timekeeper {
		if i := int(env.Self()) - clients; i >= 0 {
			return newSource(time.Duration(max(0, liars-i)) * c.Period)
		}
		c := c
		c.Start = wrongStart(env)
		return newFollower(env, c, lab.IDs(clients + sources)[clients:]...)
	}, more)
}

func clientError(s *clocks) []lab.Figure {
	var worst time.Duration
	for _, r := range readings(s) {
		worst = max(worst, (r.Time - trueAtStart - s.Now).Abs())
	}
	return []lab.Figure{milliseconds("error at the end, in ms", worst)}
}

func cristian(s Settings) lab.Model {
	if s.Tolerant {
		return following(s, s.Nodes, 3, 0, timeConfig(s), clientError)
	}
	return following(s, s.Nodes, 1, 0, timeConfig(s), clientError)
}

func marzullo(s Settings) lab.Model {
	return following(s, 2, s.Nodes, (s.Nodes-1)/2, timeConfig(s), func(s *clocks) []lab.Figure {
		return append(clientError(s), words("liars", "%s", outliers(s, s.Processes[0].last)))
	})
}

func outliers(s *clocks, r timesync.Round) string {
	var ids []protocol.ID
	for _, p := range r.Peers {
		if p.Verdict == timesync.Liar {
			ids = append(ids, p.ID)
		}
	}
	return cmp.Or(s.Name(ids...), "none")
}

func drift(s Settings) lab.Model {
	const rate = 1000
	limit, c := 20*s.Links.Longest(), timeConfig(s)
	c.MaxDrift, c.Period = max(c.MaxDrift, rate), timesync.SyncPeriod(limit, max(c.MaxDrift, rate))
	period := c.Period
	if s.with("seldom") {
		c.Period *= 3
	}
	system := following(s, s.Nodes, 1, 0, c, func(*clocks) []lab.Figure {
		return []lab.Figure{words("period", "d = %v and r = %d ppm give %v", limit, c.MaxDrift, period)}
	})
	system.Duration, system.Patience = 4*c.Period, 50*c.Period
	for i := range system.Script {
		system.Script[i].N = rate * (1 - i%2*2)
	}
	system.Properties[0] = lab.Always("the clocks are within d, give or take the error of a reading", func(st *clocks) error {
		if gap := spread(st); gap > limit+2*s.Links.Longest() {
			return fmt.Errorf("they are %v apart, and d is %v", gap.Round(time.Microsecond), limit)
		}
		return nil
	}).Promised(s.Hazards.Loss == 0)
	return system
}

// firstRound words the first average, and the corrections that it called for.
func firstRound(s *clocks) []lab.Figure {
	for _, k := range s.Processes {
		if !k.first.Agreed {
			continue
		}
		var corrections []string
		for _, p := range k.first.Peers {
			if p.Verdict != timesync.Silent {
				corrections = append(corrections, fmt.Sprintf("%+.0f", p.Correction.Round(time.Minute).Minutes()))
			}
		}
		return []lab.Figure{
			words("first average", "%.5s, by %s minutes", face((k.first.At + k.first.Offset).Round(time.Minute)), strings.Join(corrections, ", ")),
			words("outliers", "%s", outliers(s, k.first)),
		}
	}
	return nil
}

func berkeley(s Settings) lab.Model {
	n := s.Nodes
	if s.with("outlier") {
		n++
	}
	return clockSystem(s, lab.Numbered("p", n), agreeing(s, n), func(env env) *timekeeper {
		k, c := &timekeeper{}, timeConfig(s)
		if c.Start, c.Tolerance = wrongStart(env), 2*time.Hour; int(env.Self()) == s.Nodes {
			c.Start = 9*time.Hour + lab.Stopwatch(env)
		}
		b := timesync.NewBerkeley(k.env(env), c, lab.IDs(n))
		k.machine, k.clock, k.results = b, &b.Clock, &b.Rounds
		if s.Tolerant {
			k.election = election.New(env.Self(), election.Config{Members: lab.IDs(n), Priorities: map[protocol.ID]int{0: 1}, Timeout: c.Period / 2, Watch: true})
			k.election.Start(lift[election.Message](env))
			k.appointDaemon(env)
		} else {
			b.Lead(k.env(env), env.Self() == 0)
		}
		return k
	}, firstRound)
}

func averaging(s Settings) lab.Model {
	return clockSystem(s, lab.Numbered("p", s.Nodes), agreeing(s, s.Nodes), func(env env) *timekeeper {
		k, c := &timekeeper{}, timeConfig(s)
		c.Start, c.Tolerance, c.Liars = wrongStart(env), 2*time.Hour, min(1, (s.Nodes-1)/3)
		a := timesync.NewAveraging(k.env(env), c, lab.IDs(s.Nodes))
		k.machine, k.clock, k.results = a, &a.Clock, &a.Rounds
		return k
	}, firstRound)
}
