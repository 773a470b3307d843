package cli

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/takt/takt/protocol/txn"
	"github.com/takt/takt/protocol/txn/schedule"
	"github.com/takt/takt/trace/draw"
)

func init() { register(newScheduleCommand) }

const maxScheduleBytes = 16 << 20

type scheduleFlags struct {
	config      txn.Config
	html, svg   string
	draw, check bool
	json        *bool
}

func newScheduleCommand() *cobra.Command {
	var f scheduleFlags
	cmd := &cobra.Command{
		Use:     "schedule [SCHEDULE | FILE]",
		GroupID: labCommands,
		Short:   "Say whether a schedule is serializable and recoverable",
		Long: `Say whether a schedule is conflict-, view- and final-state-serializable, with a serial
order or the reason why not, and whether it is recoverable, cascadeless and strict.
Serializability is judged with aborted transactions left out. A search that is too
large to finish says "unknown".

Write r1(x), R1[x] or T1:R(x) for a read, and likewise w, c (commit) and a (abort), with
spaces, commas or semicolons between. With no argument, or -, it reads standard input.

--scheduler submits the operations, one at a time, to the service's own scheduler and
shows what it does. Each write stores its transaction's name. If the schedule has no
commit or abort, each transaction commits after its last operation.`,
		Example: `  takt schedule 'r1(x) w2(x) w1(x) c1 c2'
  takt schedule 'r1(x) r2(x) w1(x) w2(x) c1 c2' --scheduler strict-2pl
  takt schedule exercise.txt --svg conflicts.svg`,
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.config.Scheduler), "scheduler", "", "step through the scheduler of this `name`: strict-2pl, 2pl, timestamp or optimistic")
	flags.StringVar((*string)(&f.config.Recovery), "recovery", "", "the scheduler's `way` to undo: workspace or log")
	flags.BoolVar(&f.config.Thomas, "thomas", false, "with --scheduler timestamp, skip an obsolete write instead of aborting")
	flags.StringVar(&f.html, "html", "", "write the conflict graph as a page to this `file`")
	flags.StringVar(&f.svg, "svg", "", "write the conflict graph as an image to this `file`")
	flags.BoolVar(&f.draw, "draw", false, "list the conflict graph's edges in the terminal")
	flags.BoolVar(&f.check, "check", false, "exit 1 unless the schedule is conflict-serializable")
	f.json = jsonFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("draw", "json")
	return cmd
}

func (f *scheduleFlags) run(cmd *cobra.Command, args []string) error {
	s, err := f.read(cmd, args)
	if err != nil {
		return err
	}
	played, err := playSchedule(s, f.config)
	if err != nil {
		return err
	}
	a := schedule.Analyse(s)
	graph := conflictGraph(s, a)
	if err := savePicture(f.html, graph.HTML); err != nil {
		return err
	}
	if err := savePicture(f.svg, graph.SVG); err != nil {
		return err
	}
	out := cmd.OutOrStdout()
	if *f.json {
		err = printJSON(cmd, newScheduleReport(s, a, played))
	} else if err = printVerdicts(out, a); err == nil && f.draw {
		fmt.Fprintln(out)
		err = (&draw.Graph{Nodes: graph.Nodes, Edges: graph.Edges}).Text(out)
	}
	if err == nil && played != nil && !*f.json {
		err = played.print(out)
	}
	if err == nil && f.check && a.Conflict.Answer != schedule.Yes {
		return exitWith(exitNo, nil)
	}
	return err
}

func (f *scheduleFlags) read(cmd *cobra.Command, args []string) (schedule.Schedule, error) {
	argument, where := strings.Join(args, " "), ""
	source := io.Reader(strings.NewReader(argument))
	if len(args) == 0 || argument == "-" {
		source = cmd.InOrStdin()
	} else if info, err := os.Stat(argument); err == nil {
		if isFile(f.html, info) || isFile(f.svg, info) {
			return nil, usagef("the picture would overwrite %s: choose another file", argument)
		}
		file, err := os.Open(argument)
		if err != nil {
			return nil, exitWith(exitInput, err)
		}
		defer file.Close()
		source, where = file, argument+": "
	} else if !strings.ContainsAny(argument, "([ \n") && (strings.Contains(argument, "/") || len(filepath.Ext(argument)) > 1) {
		return nil, exitWith(exitInput, err)
	}
	text, err := io.ReadAll(io.LimitReader(utf8Reader(source), maxScheduleBytes+1))
	if err != nil {
		return nil, exitWith(exitInput, err)
	} else if len(text) > maxScheduleBytes {
		return nil, exitWith(exitInput, fmt.Errorf("%sa schedule may be at most %d MiB", where, maxScheduleBytes>>20))
	}
	s, err := schedule.Parse(string(text))
	if err != nil {
		return nil, exitWith(exitInput, fmt.Errorf("%s%w", where, err))
	}
	return s, nil
}

type namedVerdict struct {
	name string
	schedule.Verdict
}

func verdicts(a schedule.Analysis) []namedVerdict {
	return []namedVerdict{
		{"conflict-serializable", a.Conflict}, {"view-serializable", a.View}, {"final-state-serializable", a.FinalState},
		{"recoverable", a.Recoverable}, {"cascadeless", a.Cascadeless}, {"strict", a.Strict},
	}
}

func (v namedVerdict) text() string {
	switch {
	case v.Why != "":
		return v.Answer.String() + ": " + v.Why
	case len(v.Order) > 0:
		return "yes, as " + strings.Trim(fmt.Sprint(v.Order), "[]")
	}
	return v.Answer.String()
}

func printVerdicts(w io.Writer, a schedule.Analysis) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, v := range verdicts(a) {
		fmt.Fprintf(table, "%s\t%s\n", v.name, v.text())
	}
	return table.Flush()
}

func conflictGraph(s schedule.Schedule, a schedule.Analysis) *draw.Graph {
	g := &draw.Graph{Title: "Conflict graph", Caption: s.String()}
	txns := s.Surviving().Txns()
	for _, t := range txns {
		g.Nodes = append(g.Nodes, t.String())
	}
	onCycle := map[[2]schedule.Txn]bool{}
	for _, e := range a.Cycle {
		onCycle[[2]schedule.Txn{e.From, e.To}] = true
	}
	for _, e := range a.Edges {
		from, _ := slices.BinarySearch(txns, e.From)
		to, _ := slices.BinarySearch(txns, e.To)
		g.Edges = append(g.Edges, draw.Edge{From: from, To: to, Label: strings.Join(e.Items, ", "), Flagged: onCycle[[2]schedule.Txn{e.From, e.To}]})
	}
	for _, v := range verdicts(a) {
		g.Notes = append(g.Notes, v.name+"? "+v.text())
	}
	return g
}

type scheduleReport struct {
	Schedule    string                    `json:"schedule"`
	Conflict    jsonAnswer                `json:"conflict_serializable"`
	View        jsonAnswer                `json:"view_serializable"`
	FinalState  jsonAnswer                `json:"final_state_serializable"`
	Recoverable jsonAnswer                `json:"recoverable"`
	Cascadeless jsonAnswer                `json:"cascadeless"`
	Strict      jsonAnswer                `json:"strict"`
	Orders      map[string][]schedule.Txn `json:"serial_orders"`
	Why         map[string]string         `json:"why"`
	Cycle       []schedule.Txn            `json:"cycle"`
	Edges       []edgeReport              `json:"edges"`
	Scheduler   *playReport               `json:"scheduler,omitempty"`
}

type edgeReport struct {
	From  schedule.Txn `json:"from"`
	To    schedule.Txn `json:"to"`
	Items []string     `json:"items"`
}

// jsonAnswer is true, false or "unknown". Most decoders would take null for false.
type jsonAnswer schedule.Answer

func (a jsonAnswer) MarshalJSON() ([]byte, error) {
	if schedule.Answer(a) == schedule.Unknown {
		return []byte(`"unknown"`), nil
	}
	return strconv.AppendBool(nil, schedule.Answer(a) == schedule.Yes), nil
}

func newScheduleReport(s schedule.Schedule, a schedule.Analysis, played *playReport) scheduleReport {
	r := scheduleReport{
		Schedule: s.String(), Scheduler: played,
		Conflict: jsonAnswer(a.Conflict.Answer), View: jsonAnswer(a.View.Answer), FinalState: jsonAnswer(a.FinalState.Answer),
		Recoverable: jsonAnswer(a.Recoverable.Answer), Cascadeless: jsonAnswer(a.Cascadeless.Answer), Strict: jsonAnswer(a.Strict.Answer),
		Orders: map[string][]schedule.Txn{}, Why: map[string]string{}, Cycle: []schedule.Txn{}, Edges: []edgeReport{},
	}
	for _, v := range verdicts(a) {
		if key := strings.ReplaceAll(v.name, "-", "_"); v.Why != "" {
			r.Why[key] = v.Why
		} else if v.Order != nil {
			r.Orders[key] = v.Order
		}
	}
	for _, e := range a.Cycle {
		r.Cycle = append(r.Cycle, e.From)
	}
	for _, e := range a.Edges {
		r.Edges = append(r.Edges, edgeReport(e))
	}
	return r
}
