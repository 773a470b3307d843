package scenario

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/takt/takt/sim/check"
	"github.com/takt/takt/sim/lab"
)

// Table sets algorithms side by side.
type Table struct {
	Name    string   `json:"name"`
	Title   string   `json:"title"`
	Columns []string `json:"columns"`
	Rows    []Row    `json:"rows"`
}

// Row is one algorithm, with a cell for each column.
type Row struct {
	Scenario string `json:"scenario"`
	Cells    []Cell `json:"cells"`
}

// Cell is a mean over the runs, and the formula or the cause for it, if any.
type Cell struct {
	Measured float64 `json:"measured"`
	Formula  string  `json:"formula,omitempty"`
}

// column is a figure of a variant. With no figure, it is the share of runs that are unfair.
type column struct{ title, variant, figure string }

type comparison struct {
	name, title string
	links       lab.Links
	rounds      int
	columns     []column
	rows        [][]string // a scenario, and a formula for each column
}

// With equal delays, a message time is exact.
var steady = lab.Links{MinDelay: time.Millisecond, MaxDelay: time.Millisecond}

var comparisons = []comparison{
	{
		name: "mutex", title: "Mutual exclusion among n = %d processes; delays are in message times", links: steady, rounds: 10,
		columns: []column{
			{"messages an entry, busy", "busy", check.MessagesPerEntry},
			{"the same, idle", "idle", check.MessagesPerEntry},
			{"delay before entry", "idle", check.EntryDelay},
			{"release to next entry", "busy", check.HandOverDelay},
			{"% of runs unfair", "gossip", ""},
		},
		rows: [][]string{
			{"central", "3", "3", "2", "2", "some"},
			{"ricart-agrawala", "2(n-1)", "2(n-1)", "2", "1", "none"},
			{"roucairol-carvalho", "0 to 2(n-1)", "0 to 2(n-1)", "0 or 2", "1", "may be"},
			{"token-ring", "1", "unbounded", "0 to n", "1 to n-1", "some"},
		},
	},
	{
		name: "elections", title: "Elections among n = %d processes, of which the highest is dead; times are in message times", links: steady,
		columns: []column{
			{"messages, the lowest starts", "lowest", electionMessages},
			{"until all know", "lowest", electionTime},
			{"messages, none dead and all start", "everyone", electionMessages},
		},
		rows: [][]string{
			{"bully", "n(n-1)", "2 + a timeout of 2.5", "order n^2"},
			{"ring-election", "4(n-1), with ACKs", "2n - 3 + a timeout", "4n^2, with ACKs"},
		},
	},
	{
		name: "clocks", title: "Clock synchronisation with n = %d, drift of 100 ppm and delays from 1 to 10 ms",
		columns: []column{{roundMessages, "", roundMessages}, {"gap between clocks, ms", "", clockSpread}, {"stated bound, ms", "", clockBound}},
		rows: [][]string{
			{"cristian", "2n", "", "half a round trip"},
			{"marzullo", "2n a client, for 2 clients", "", ""},
			{"berkeley", "3(n-1)", "", ""},
			{"averaging", "n(n-1)", "", ""},
		},
	},
	{
		name: "schedulers", title: "Schedulers, with n = %d clients that move money among 4 accounts, or among 24", rounds: 5,
		columns: []column{
			{abortsPerCommit, "", abortsPerCommit}, {waitsPerCommit, "", waitsPerCommit},
			{"aborts, among 24", "spread", abortsPerCommit}, {"waits, among 24", "spread", waitsPerCommit},
		},
		rows: [][]string{
			{"strict-2pl", "deadlocks", "for locks", "", ""},
			{"two-phase-locking", "deadlocks", "for locks", "", ""},
			{"timestamp-ordering", "late comers", "for tentative writes", "", ""},
			{"optimistic", "stale reads", "only to spare a starving one", "", ""},
		},
	},
}

// Comparisons names the tables.
func Comparisons() (names []string) {
	for _, c := range comparisons {
		names = append(names, c.name)
	}
	return names
}

// Compare measures a table, on the seeds from first on.
func Compare(ctx context.Context, name string, nodes int, first uint64, runs int) (Table, error) {
	i := slices.Index(Comparisons(), name)
	if i < 0 {
		return Table{}, fmt.Errorf("there is no table %q, only %q", name, Comparisons())
	}
	c := comparisons[i]
	t := Table{Name: name, Title: fmt.Sprintf(c.title, nodes)}
	for _, col := range c.columns {
		t.Columns = append(t.Columns, col.title)
	}
	for _, formulas := range c.rows {
		sc, err := Find(formulas[0])
		if err != nil {
			return Table{}, err
		}
		row, sweeps := Row{Scenario: sc.Name}, map[string]lab.Summary{}
		for k, col := range c.columns {
			if _, done := sweeps[col.variant]; !done {
				s := Settings{Nodes: nodes, Rounds: c.rounds, Links: c.links}
				if col.variant != "" {
					s.With = []string{col.variant}
				}
				if col.figure == "" {
					s.Links = lab.Links{} // nothing overtakes when delays are equal
				}
				m, err := sc.Model(&s)
				if err != nil {
					return Table{}, err
				}
				sweeps[col.variant] = lab.Sweep(ctx, m, first, runs, s.Hazards, nil)
			}
			row.Cells = append(row.Cells, Cell{col.read(sweeps[col.variant]), formulas[k+1]})
		}
		t.Rows = append(t.Rows, row)
	}
	return t, ctx.Err()
}

func (c column) read(s lab.Summary) float64 {
	for _, f := range s.Figures {
		if f.Name == c.figure {
			return f.Value
		}
	}
	for i, o := range s.Properties {
		if c.figure == "" && o.Kind == lab.Fairness {
			return 100 * float64(s.Violations[i]) / float64(s.Runs)
		}
	}
	return 0
}
