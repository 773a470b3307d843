package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/takt/takt/protocol/txn"
	"github.com/takt/takt/protocol/txn/schedule"
)

// maxPlayed bounds --scheduler, whose account of a wait lists all who are in the way.
const maxPlayed = 2000

type playReport struct {
	Name     txn.Scheduler                    `json:"name"`
	Accepted bool                             `json:"accepted"`
	Steps    []stepReport                     `json:"steps"`
	Outcomes map[schedule.Txn]schedule.Status `json:"outcomes"`
}

type stepReport struct {
	Op     string          `json:"op"`
	Status schedule.Status `json:"status"`
	Notes  []string        `json:"notes"`
}

func playSchedule(s schedule.Schedule, config txn.Config) (*playReport, error) {
	switch {
	case config == txn.Config{}:
		return nil, nil
	case len(s) > maxPlayed:
		return nil, usagef("--scheduler steps through at most %d operations, and this schedule has %d", maxPlayed, len(s))
	}
	p, err := schedule.Play(s, config)
	if err != nil {
		return nil, usagef("%w", err)
	}
	r := &playReport{Name: cmp.Or(config.Scheduler, txn.Strict2PL), Accepted: p.Accepted, Outcomes: p.Outcomes}
	for _, step := range p.Steps {
		notes := append([]string{}, step.Notes...)
		if step.Op.Kind == schedule.Read && step.Status == schedule.Done {
			notes = append(notes, "reads "+cmp.Or(step.Value, "the initial value"))
		}
		r.Steps = append(r.Steps, stepReport{step.Op.String(), step.Status, notes})
	}
	return r, nil
}

func (r *playReport) print(w io.Writer) error {
	verdict := "does not run it as written"
	if r.Accepted {
		verdict = "runs it as written"
	}
	fmt.Fprintf(w, "\n%s %s:\n", r.Name, verdict)
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, step := range r.Steps {
		fmt.Fprintf(table, "  %s\t%s\n", step.Op, strings.TrimSpace(fmt.Sprintf("%-7s  %s", step.Status, strings.Join(step.Notes, "; "))))
	}
	var outcomes []string
	for _, t := range slices.Sorted(maps.Keys(r.Outcomes)) {
		outcomes = append(outcomes, fmt.Sprint(t, " ", r.Outcomes[t]))
	}
	fmt.Fprintln(table, strings.Join(outcomes, ", "))
	return table.Flush()
}
