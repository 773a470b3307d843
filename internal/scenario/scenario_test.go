package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/sim/search"
	"github.com/takt/takt/sim/simtest"
)

// model builds a scenario that is named with its variants: "cloud scalar bombard".
func model(t testing.TB, name string, s Settings) lab.Model {
	t.Helper()
	words := strings.Fields(name)
	sc, err := Find(words[0])
	if err != nil {
		t.Fatal(err)
	}
	if s.With = words[1:]; sc.Name == "bank" && !s.Search {
		s.Nodes = cmp.Or(s.Nodes, 5)
	}
	m, err := sc.Model(&s)
	if err != nil {
		t.Fatal(err)
	}
	return m
}

func figure(figures []lab.Figure, name string) string {
	for _, f := range figures {
		if f.Name == name {
			return cmp.Or(f.Text, fmt.Sprint(f.Value))
		}
	}
	return "missing"
}

// planted has the variants that must fail, and how.
var planted = map[string]string{
	"drift seldom":                 "apart",
	"transfers unordered":          "B is left with 100",
	"causal-multicast unordered":   "before its cause",
	"total-order unordered":        "the final balance is 1111 at p0, but 1110 at p1",
	"ricart-agrawala no-tie-break": "both hold the lock",
	"bank no-locks":                "datastore holds",
}

func TestEveryScenarioAndVariant(t *testing.T) {
	for _, sc := range All() {
		for _, variant := range append(slices.Sorted(maps.Keys(sc.Variants)), "") {
			name := strings.TrimSpace(sc.Name + " " + variant)
			t.Run(name, func(t *testing.T) {
				m := model(t, name, Settings{})
				if want, broken := planted[name]; !broken {
					simtest.Runs(t, m, 10, lab.Hazards{})
				} else if r := lab.Sweep(t.Context(), m, 1, 30, lab.Hazards{}, nil).Shown; !strings.Contains(fmt.Sprint(r.Err()), want) {
					t.Errorf("got %v, want %q", r.Err(), want)
				}
			})
		}
	}
}

func TestWorkedExamples(t *testing.T) {
	for _, c := range [][3]string{
		{"make", "make", "output.o 2144, output.c 2143: nothing to do"},
		{"drift", "period", "d = 200ms and r = 1000 ppm give 1m40s"},
		{"berkeley", "first average", "03:05, by +5, +15, -20 minutes"},
		{"berkeley outlier", "first average", "03:05, by +5, +15, -20, -355 minutes"},
		{"berkeley outlier", "outliers", "p3"},
		{"averaging", "first average", "03:05, by +5, +15, -20, -25, +55 minutes"},
		{"marzullo", "liars", "server0 and server1"},
		{"lamport", "corrections", "C @60 moves 56 to 61; D @69 moves 54 to 70"},
		{"vector", "vectors of a and d", `{"a":1,"b":1} and {"b":1,"c":1,"d":1}: concurrent`},
		{"transfers", "balances", "A 0, B 0, C 300"},
		{"total-order", "balances", "1111, 1111"},
		{"total-order unordered", "balances", "1111, 1110"},
		{"chandy-lamport", "coins in the snapshot of p0", "300"},
		{"channel-state", "the channel from P to Q", "abcd"},
		{"bully", "leader", "p6"},
		{"bully return", "leader", "p7"},
		{"ring-election", "leader", "p6"},
		{"ricart-stamps", "places in the order of entry", "p0: 1, p2: 2"},
		{"master-tape", "runs", "2"},
		{"private-workspace", "blocks in the workspace", "block0, block3"},
		{"write-ahead-log", "log", "log [x=0/1], log [y=0/2], log [x=1/4], undo [x=1/4], undo [y=0/2], undo [x=0/1]"},
		{"serializability schedule-1", "committed at the end", "x=3"},
		{"serializability schedule-2", "committed at the end", "x=3"},
		{"serializability schedule-3", "committed at the end", "x=5"},
		{"serializability schedule-1", "serializable", "conflict: yes, view: yes, final state: yes"},
		{"serializability schedule-2", "serializable", "conflict: no, view: no, final state: yes"},
		{"serializability schedule-3", "serializable", "conflict: no, view: no, final state: no"},
		{"two-phase-commit", "the client was told", "committed"},
		{"two-phase-commit veto", "the client was told", "aborted"},
		{"service", "epoch at the end", "2"},
	} {
		if got := figure(model(t, c[0], Settings{}).Run(1, lab.Hazards{}).Figures, c[1]); got != c[2] {
			t.Errorf("%s: %s is %q, want %q", c[0], c[1], got, c[2])
		}
	}
	if r := model(t, "bank", Settings{Nodes: 40}).Run(1, lab.Hazards{}); figure(r.Figures, "total") != "400000" || figure(r.Figures, "transfers") != "80" {
		t.Errorf("the bank ends with %v", r.Figures)
	}
}

func TestCloud(t *testing.T) {
	for name, want := range map[string][3]bool{ // whether there are any stale reads, misses and false alarms
		"cloud":                {true, false, false},
		"cloud bombard":        {true, false, false},
		"cloud scalar":         {true, false, false},
		"cloud scalar bombard": {true, true, true},
		"cloud ack bombard":    {},
		"cloud hold bombard":   {},
	} {
		figures := lab.Sweep(t.Context(), model(t, name, Settings{}), 1, 20, lab.Hazards{}, nil).Figures
		if got := [3]bool{figures[0].Value > 0, figures[1].Value > 0, figures[2].Value > 0}; got != want {
			t.Errorf("%s: %v", name, figures)
		}
	}
}

func TestWhatFailsAsTaughtSurvivesWhenTolerant(t *testing.T) {
	loss, crash := lab.Hazards{Loss: 0.1}, lab.Hazards{Crashes: 1}
	storm := lab.Hazards{Loss: 0.05, Duplication: 0.05, Crashes: 1, Restarts: 1, Partitions: 2, Drift: 10_000}
	for name, hazards := range map[string][]lab.Hazards{
		"central": {loss, crash, storm}, "ricart-agrawala": {loss, crash, storm}, "roucairol-carvalho": {storm}, "token-ring": {loss, crash, storm},
		"bank": {crash, storm}, "causal-multicast": {loss, storm}, "total-order": {crash, storm}, "chandy-lamport": {crash, storm},
		"bully": {{Partitions: 1}, storm}, "ring-election": {{Partitions: 1}, storm},
		"cristian": {crash}, "berkeley": {crash}, "two-phase-commit": {crash, storm}, "cloud": {loss}, "strict-2pl": {loss},
	} {
		for _, h := range hazards {
			t.Run(name, func(t *testing.T) {
				if lab.Sweep(t.Context(), model(t, name, Settings{Hazards: h}), 1, 12, h, nil).Failed == 0 {
					t.Errorf("as taught, it survives %+v", h)
				}
				simtest.Runs(t, model(t, name, Settings{Hazards: h, Tolerant: true}), 30, h)
			})
		}
	}
	for _, name := range []string{"berkeley", "averaging"} {
		for _, restarts := range []int{1, 2} { // the second can take a majority's memory, and the bounds are not promised
			h := lab.Hazards{Restarts: restarts, Partitions: 1}
			t.Run(name, func(t *testing.T) {
				simtest.Runs(t, model(t, name, Settings{Nodes: 3, Hazards: h, Tolerant: true}), 10, h)
			})
		}
	}
	t.Run("make", func(t *testing.T) { simtest.Runs(t, model(t, "make", Settings{Tolerant: true}), 10, lab.Hazards{}) })
	t.Run("service", func(t *testing.T) {
		simtest.Runs(t, model(t, "service", Settings{}), 20, lab.Hazards{Loss: 0.01, Crashes: 1, Restarts: 2, Partitions: 2, Drift: 9000})
	})
}

func TestSearchVerifies(t *testing.T) {
	for _, c := range []struct {
		name     string
		settings Settings
		budget   lab.Budget
		states   int
		slow     bool
	}{
		{name: "central", settings: Settings{Rounds: 2}, states: 5000},
		{name: "ricart-agrawala", states: 5000},
		{name: "token-ring", settings: Settings{Rounds: 2}, states: 1000},
		{name: "token-ring resting", states: 200},
		{name: "bully", states: 2000},
		{name: "bully", settings: Settings{Hazards: lab.Hazards{Crashes: 1}}, budget: lab.Budget{Crashes: 1}, states: 50000, slow: true},
		{name: "ring-election", states: 300000, slow: true},
		{name: "two-phase-commit", states: 50},
		{name: "two-phase-commit", settings: Settings{Tolerant: true}, budget: lab.Budget{Crashes: 1, Losses: 1}, states: 50000, slow: true},
		{name: "gray-lamport", states: 288},
	} {
		t.Run(c.name, func(t *testing.T) {
			if c.slow && testing.Short() {
				t.Skip("too many states for -short")
			}
			c.settings.Search = true
			// A count that falls tells of interleavings that are no longer visited.
			if states := simtest.Explore(t, model(t, c.name, c.settings), c.budget); states < c.states {
				t.Errorf("only %d states, want %d or more", states, c.states)
			}
		})
	}
}

func TestSearchFindsPlantedBugs(t *testing.T) {
	for _, c := range []struct {
		name   string
		budget lab.Budget
		detail string
		steps  int
	}{
		{"ricart-agrawala no-tie-break", lab.Budget{}, "both hold the lock", 10},
		{"bully", lab.Budget{Partitions: 1}, "both lead", 6},
		{"two-phase-commit", lab.Budget{Crashes: 1}, "waits for the decision", 4},
		{"token-ring", lab.Budget{Losses: 1}, "waits for entry 1", 4},
	} {
		m := model(t, c.name, Settings{Search: true, Hazards: lab.Hazards{Partitions: c.budget.Partitions}})
		if r := m.Explore(t.Context(), c.budget); r.Verdict != search.Violated || !strings.Contains(r.Failure().Detail, c.detail) || r.Steps != c.steps {
			t.Errorf("%s: %v", c.name, r.Err())
		}
	}
}

func TestEveryRunReplaysAndIsDrawn(t *testing.T) {
	h := lab.Hazards{Loss: 0.02, Duplication: 0.01, Restarts: 1, Partitions: 1, Drift: 100}
	for _, sc := range All() {
		for _, tolerant := range []bool{false, true} {
			m := model(t, sc.Name, Settings{Hazards: h, Tolerant: tolerant})
			r := m.Run(2, h)
			if again, err := m.Replay(r.Schedule); err != nil || !reflect.DeepEqual(again, r) || strings.Contains(fmt.Sprint(r.Err()), "panic") {
				t.Errorf("%s: ran as %+v, and again as %+v, %v", sc.Name, r, again, err)
			}
			if d, err := m.Draw(r.Schedule); sc.Name != "gray-lamport" && (err != nil || len(d.Execution.Events) == 0) {
				t.Errorf("%s is not drawn: %v", sc.Name, err)
			}
		}
	}
}

// These change only when the simulator or the algorithm does, never with the computer.
func TestDigestsArePinned(t *testing.T) {
	h := lab.Hazards{Loss: 0.01, Restarts: 1, Partitions: 1, Drift: 500}
	for name, want := range map[string]string{"ricart-agrawala": "6c9d493c435f9b77", "cloud": "cec045b1dc5f1bc8", "cristian": "741513b9c9cf72fe"} {
		if got := lab.Sweep(t.Context(), model(t, name, Settings{Hazards: h}), 1, 10, h, nil).Digest.String(); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestAFailureShrinksToTheSmallestSystem(t *testing.T) {
	sc, err := Find("Ricart_Agrawala")
	if err != nil {
		t.Fatal(err)
	}
	s := Settings{Nodes: 12, Rounds: 20, Hazards: lab.Hazards{Loss: 0.01, Partitions: 2}}
	m := model(t, sc.Name, s)
	small, _, r := sc.Shrink(s, m, m.Run(1, s.Hazards))
	if small.Nodes != 2 || small.Rounds != 1 || len(r.Schedule.Faults) != 1 || r.Failure().Kind != lab.Liveness {
		t.Errorf("shrunk to %+v: %v", small, r.Err())
	}
}

func TestMeasurementsMatchTheFormulas(t *testing.T) {
	const n, unchecked = 4, -1
	for name, rows := range map[string][][]float64{
		"mutex":     {{3, 3, 2, 2}, {2 * (n - 1), 2 * (n - 1), 2, 1, 0}, {unchecked, unchecked, unchecked, 1}, {1, unchecked, n / 2, 1}},
		"elections": {{n * (n - 1), 4.5}, {4 * (n - 1), 2*n - 3 + 2.5, 4 * n * n}},
		"clocks":    {{2 * n}, {4 * n}, {3 * (n - 1)}, {n * (n - 1)}},
	} {
		table, err := Compare(t.Context(), name, n, 1, 8)
		if err != nil {
			t.Fatal(err)
		}
		for i, row := range rows {
			for k, want := range row {
				if got := table.Rows[i].Cells[k].Measured; want != unchecked && math.Abs(got-want) > want/20 {
					t.Errorf("%s, %s: measured %v, want %v", table.Rows[i].Scenario, table.Columns[k], got, want)
				}
			}
		}
	}
	for _, name := range []string{"central gossip", "token-ring gossip"} {
		if s := lab.Sweep(t.Context(), model(t, name, Settings{}), 1, 30, lab.Hazards{}, nil); s.Violations[2] == 0 {
			t.Errorf("%s is always fair", name)
		}
	}
}

func TestSettingsAtTheirLimits(t *testing.T) {
	for _, sc := range All() {
		for _, s := range []Settings{
			{Nodes: sc.Nodes.Min, Rounds: sc.Rounds.Min, Links: lab.Links{MaxDelay: MinDelay}},
			{Nodes: min(sc.Nodes.Max, 12), Rounds: sc.Rounds.Min, Links: lab.Links{MinDelay: 50 * time.Millisecond, MaxDelay: sc.longestDelay()}},
		} {
			if r := model(t, sc.Name, s).Run(1, lab.Hazards{}); r.Err() != nil {
				t.Errorf("%s with %+v: %v", sc.Name, s, r.Err())
			}
		}
	}
}

func BenchmarkRicartAgrawala(b *testing.B) {
	m, steps := model(b, "ricart-agrawala", Settings{Rounds: 100}), 0
	for b.Loop() {
		steps += m.Run(uint64(steps), lab.Hazards{}).Steps
	}
	b.ReportMetric(float64(steps)/b.Elapsed().Seconds(), "steps/s")
}
