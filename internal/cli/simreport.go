package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/takt/takt/internal/scenario"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/sim/search"
	"github.com/takt/takt/trace/draw"
)

// simResult is the JSON of a run, a search or a replay.
type simResult struct {
	Scenario string            `json:"scenario"`
	Settings scenario.Settings `json:"settings"`
	Seed     uint64            `json:"seed"`
	OK       bool              `json:"ok"`
	lab.Summary
	States  int         `json:"states,omitempty"`
	Failure *simFailure `json:"failure,omitempty"`
}

// simFailure is the first failure, shrunk.
type simFailure struct {
	Seed     uint64   `json:"seed"` // before shrinking
	Detail   string   `json:"detail"`
	Steps    int      `json:"steps"`
	Schedule []string `json:"schedule"`
	File     string   `json:"file,omitempty"`

	settings scenario.Settings
	model    lab.Model
	report   lab.Report
}

// simOutputs are the ways to show a result.
type simOutputs struct {
	html, svg, log string
	draw           bool
	json           *bool
}

func (o *simOutputs) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVar(&o.html, "html", "", "write an interactive diagram of the run, or of the first failure, to this `file`")
	flags.StringVar(&o.svg, "svg", "", "write the diagram as an image to this `file`")
	flags.StringVar(&o.log, "log", "", "write the run's vector-clock log, for 'takt trace' or ShiViz, to this `file`")
	flags.BoolVar(&o.draw, "draw", false, "draw the diagram in the terminal")
	o.json = jsonFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("draw", "json")
}

func (o *simOutputs) present(cmd *cobra.Command, sc *scenario.Scenario, model lab.Model, r *simResult) error {
	if r.OK = r.Verdict == search.Holds; r.Search != nil {
		r.States = r.Search.States
	}
	out := cmd.OutOrStdout()
	if *o.json {
		if err := printJSON(cmd, r); err != nil {
			return err
		}
	} else if err := r.print(out, sc, !o.draw); err != nil {
		return err
	}
	if err := o.paint(cmd, sc, model, r); err != nil {
		return err
	}
	switch r.Verdict {
	case search.Violated:
		return exitWith(exitNo, nil)
	case search.Unknown:
		return exitWith(exitLost, nil)
	}
	return nil
}

func (o *simOutputs) paint(cmd *cobra.Command, sc *scenario.Scenario, model lab.Model, r *simResult) error {
	shown := r.Shown
	switch {
	case o.html+o.svg+o.log == "" && !o.draw, r.Runs == 0:
		return nil
	case shown.Steps > draw.MaxPageEvents:
		return usagef("the run has %d steps, and at most %d are drawn or logged: lower --nodes or --rounds", shown.Steps, draw.MaxPageEvents)
	case shown.Schedule.Searched && r.Search != nil && r.Failed == 0:
		fmt.Fprintf(cmd.ErrOrStderr(), "takt: there is no counterexample, so the run of seed %d is shown\n", r.Seed)
		shown.Schedule = lab.Schedule{Seed: r.Seed}
	}
	diagram, err := model.Draw(shown.Schedule)
	if err != nil {
		return usagef("%w", err)
	}
	diagram.Title, diagram.Caption = sc.Name+": "+sc.About, describeSettings(sc, r.Settings, shown.Schedule)
	if o.draw {
		fmt.Fprintln(cmd.OutOrStdout())
		if err = diagram.Text(cmd.OutOrStdout()); err != nil {
			err = usagef("%w", err)
		}
	}
	return errors.Join(savePicture(o.log, diagram.Execution.WriteLog), savePicture(o.html, diagram.HTML), savePicture(o.svg, diagram.SVG), err)
}

func describeSettings(sc *scenario.Scenario, s scenario.Settings, schedule lab.Schedule) string {
	var parts []string
	for _, size := range []struct {
		of string
		n  int
	}{{sc.Nodes.Of, s.Nodes}, {sc.Rounds.Of, s.Rounds}} {
		if size.n > 0 {
			parts = append(parts, fmt.Sprintf("%s: %d", size.of, size.n))
		}
	}
	if len(s.With) > 0 {
		parts = append(parts, "with: "+strings.Join(s.With, ","))
	}
	if s.Tolerant {
		parts = append(parts, "fault-tolerant")
	}
	if !schedule.Searched {
		parts = append(parts, fmt.Sprint("seed: ", schedule.Seed))
	}
	return strings.Join(parts, "; ")
}

func (r *simResult) print(out io.Writer, sc *scenario.Scenario, drawFailure bool) error {
	fmt.Fprintf(out, "%s: %s\n", sc.Name, sc.About)
	if settings := describeSettings(sc, r.Settings, lab.Schedule{Seed: r.Seed, Searched: r.Settings.Search}); settings != "" {
		fmt.Fprintln(out, settings)
	}
	fmt.Fprintln(out)
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	for i, o := range r.Properties {
		fmt.Fprintf(w, "%s\t%s\t%s\n", o.Kind, r.verdictOf(i), o.Claim)
		if o.Detail == "" {
			continue
		}
		for _, line := range abridge(strings.Split(o.Detail, "; ")) {
			fmt.Fprintf(w, "\t\t  %s\n", line)
		}
	}
	fmt.Fprintln(w)
	if c := r.Search; c != nil {
		fmt.Fprintf(w, "states\t%d\ntransitions\t%d\ndepth\t%d\n", c.States, c.Transitions, c.Depth)
	} else {
		if r.Runs > 1 {
			fmt.Fprintf(w, "runs\t%d, of which %d failed; the numbers below are means\n", r.Runs, r.Failed)
		}
		runs := max(1, r.Runs)
		fmt.Fprintf(w, "messages\t%s\nsimulated time\t%v\n", formatNumber(float64(r.Messages)/float64(runs)), (r.Elapsed / time.Duration(runs)).Round(time.Microsecond))
	}
	for _, f := range r.Figures {
		fmt.Fprintf(w, "%s\t%s\n", f.Name, cmp.Or(f.Text, formatNumber(f.Value)))
	}
	fmt.Fprintf(w, "digest\t%v\nverdict\t%s\n", r.Digest, strings.TrimSuffix(fmt.Sprint(r.Verdict, ": ", r.Reason), ": "))
	if err := w.Flush(); err != nil || r.Failure == nil {
		return err
	}
	return r.Failure.print(out, sc, drawFailure)
}

func (r *simResult) verdictOf(property int) string {
	o := r.Properties[property]
	text := string(o.Verdict)
	if o.Verdict == search.Violated && !o.Optional {
		text = "VIOLATED"
	}
	if o.Verdict == search.Violated && r.Runs > 1 {
		text += " in " + counted(r.Violations[property], "run")
	}
	if o.Optional {
		text += " (not promised)"
	}
	return text
}

// mostDrawn is the most events of a failure that is drawn in the terminal unasked.
const mostDrawn = 60

func (f *simFailure) print(out io.Writer, sc *scenario.Scenario, withDiagram bool) error {
	switch schedule := f.report.Schedule; {
	case schedule.Searched:
		fmt.Fprintf(out, "\nA shortest counterexample has %s:\n", counted(f.Steps, "step"))
	default:
		fmt.Fprintf(out, "\nThe failure of seed %d shrinks to %s and %s (%s):\n",
			f.Seed, counted(f.Steps, "step"), counted(len(f.Schedule), "fault"), describeSettings(sc, f.settings, schedule))
	}
	for i, line := range f.Schedule {
		fmt.Fprintf(out, "%4d. %s\n", i+1, line)
	}
	if withDiagram && f.report.Messages <= mostDrawn {
		if diagram, err := f.model.Draw(f.report.Schedule); err == nil && len(diagram.Execution.Events) <= mostDrawn {
			fmt.Fprintln(out)
			if err := diagram.Text(out); err != nil {
				return err
			}
		}
	}
	if f.File != "" {
		fmt.Fprintf(out, "\nReplay it: takt sim replay %s\n", shellWord(f.File))
	}
	return nil
}

// shellWord quotes a path unless a shell would take it as it is.
func shellWord(path string) string {
	if !strings.ContainsAny(path, " \t\n'\"$`&|;<>()*?[]{}#~!") {
		return path
	}
	return "'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
}

func abridge(lines []string) []string {
	const most = 8
	if len(lines) <= most {
		return lines
	}
	return append(lines[:most-1], fmt.Sprintf("and %d more", len(lines)-most+1))
}

func formatNumber(x float64) string {
	return strings.TrimSuffix(strings.TrimRight(strconv.FormatFloat(x, 'f', 2, 64), "0"), ".")
}

// meter shows the progress of work that takes more than a second: on a terminal
// in place, and elsewhere a line now and then.
type meter struct {
	out      io.Writer
	terminal bool
	next     time.Time
	shown    bool
}

func newMeter(out io.Writer) *meter {
	file, ok := out.(*os.File)
	return &meter{out: out, terminal: ok && term.IsTerminal(int(file.Fd())), next: time.Now().Add(time.Second)}
}

const eraseLine = "\r\x1b[K"

func (m *meter) show(format string, args ...any) {
	switch now := time.Now(); {
	case now.Before(m.next):
	case m.terminal:
		fmt.Fprintf(m.out, eraseLine+format, args...)
		m.next, m.shown = now.Add(time.Second/5), true
	default:
		fmt.Fprintf(m.out, format+"\n", args...)
		m.next = now.Add(5 * time.Second)
	}
}

func (m *meter) clear() {
	if m.shown {
		fmt.Fprint(m.out, eraseLine)
	}
}
