package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/takt/takt/trace"
	"github.com/takt/takt/trace/draw"
)

func init() { register(newTraceCommand) }

type traceFlags struct {
	format      trace.Format
	execution   int
	relate      []string
	cuts        []string
	html, svg   string
	draw, check bool
	json        *bool
}

func newTraceCommand() *cobra.Command {
	var f traceFlags
	cmd := &cobra.Command{
		Use:     "trace FILE...",
		GroupID: labCommands,
		Short:   "Analyse and draw logs that have vector clocks",
		Long: `Merge logs that have vector clocks, count their events and concurrent pairs, and
find messages delivered against causal order and wall-clock stamps that contradict
causality. A FILE may be a folder of *.log files, or - for standard input.

The logs of takt and GoVector, and files that start with their own pattern, need no
--pattern. An event is named HOST:N, the Nth event of that host.

Exits 1 if a --cut is inconsistent or --check finds something, and 65 if a clock is broken.`,
		Example: `  takt trace logs/ --html run.html
  takt trace a.log b.log --relate a:3 --relate b:2
  takt trace a.log b.log --cut a:2,b:3 --draw
  takt trace app.log --pattern '(?<event>.*)\n(?<host>\S*) (?<clock>{.*})' --delimiter '^=== (?<trace>.*) ===$'`,
		Args: cobra.MinimumNArgs(1),
		RunE: f.run,
	}
	flags := cmd.Flags()
	flags.StringVar(&f.format.Pattern, "pattern", "", "a `regexp` for one event, with the groups host, clock and event, as for ShiViz")
	flags.StringVar(&f.format.Delimiter, "delimiter", "", "a `regexp` for what separates executions; its group trace names them")
	flags.StringVar(&f.format.Message, "message", "", "a `regexp` for a message's identity in the text of its sending and its receipt")
	flags.StringVar(&f.format.TimeLayout, "time-layout", "", "the `layout` of wall-clock stamps, such as '02/01/2006 15:04:05'")
	flags.BoolVar(&f.format.Partial, "partial", false, "allow logs that are missing or cut short")
	flags.IntVar(&f.execution, "execution", 0, "only the `N`th execution")
	flags.StringArrayVar(&f.relate, "relate", nil, "give it twice, each with an `event`, to be told how the two are related")
	flags.StringArrayVar(&f.cuts, "cut", nil, "test whether a `cut` is consistent: each host's last event, as in a:2,b:3")
	flags.StringVar(&f.html, "html", "", "write an interactive space-time diagram to this `file`")
	flags.StringVar(&f.svg, "svg", "", "write the diagram as an image to this `file`")
	flags.BoolVar(&f.draw, "draw", false, "draw the diagram in the terminal")
	flags.BoolVar(&f.check, "check", false, "exit 1 if a delivery or a wall-clock stamp goes against causality")
	f.json = jsonFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("draw", "json")
	return cmd
}

func (f *traceFlags) run(cmd *cobra.Command, args []string) error {
	if n := len(f.relate); n != 0 && n != 2 {
		return usagef("--relate needs two events, as in --relate a:3 --relate b:2")
	}
	log, err := f.read(cmd, args)
	if err != nil {
		return err
	}
	report := traceReport{Files: reportFiles(cmd, log), Warnings: append([]string{}, log.Warnings...)}
	executions, err := f.choose(log.Executions)
	if err != nil {
		return err
	}
	var diagrams []*draw.Diagram
	failed := false
	for i, x := range executions {
		a, err := analyse(x, f.relate, f.cuts)
		if err != nil {
			return usagef("%w", err)
		}
		a.number = cmp.Or(f.execution, i+1)
		report.Executions = append(report.Executions, a.executionReport)
		diagrams = append(diagrams, a.diagram(traceTitle(log, x, a.number)))
		failed = failed || f.check && a.Overtaken+a.Inverted > 0 || slices.ContainsFunc(a.Cuts, func(c cutReport) bool { return !c.Consistent })
	}
	if err := f.print(cmd, report, diagrams); err != nil {
		return err
	}
	if err := savePicture(f.html, func(w io.Writer) error { return draw.Page(w, diagrams...) }); err != nil {
		return err
	}
	if err := savePicture(f.svg, diagrams[0].SVG); err != nil {
		return err
	}
	if failed {
		return exitWith(exitNo, nil)
	}
	return nil
}

func (f *traceFlags) print(cmd *cobra.Command, report traceReport, diagrams []*draw.Diagram) error {
	if *f.json {
		return printJSON(cmd, report)
	}
	for i, x := range report.Executions {
		if f.draw {
			bare := *diagrams[i]
			bare.Title, bare.Caption = "", "" // the report follows
			if err := bare.Text(cmd.OutOrStdout()); errors.Is(err, draw.ErrTooLarge) {
				return usagef("%w", err)
			} else if err != nil {
				return err
			}
			fmt.Fprintln(cmd.OutOrStdout())
		}
		x.print(cmd.OutOrStdout(), len(report.Executions) > 1 || x.Name != "")
	}
	return nil
}

func (f *traceFlags) choose(all []*trace.Execution) ([]*trace.Execution, error) {
	switch {
	case f.execution < 0 || f.execution > len(all):
		return nil, usagef("--execution must be from 1 to %d", len(all))
	case f.execution > 0:
		return all[f.execution-1:][:1], nil
	case len(all) > 1 && (f.svg != "" || len(f.relate)+len(f.cuts) > 0):
		return nil, usagef("the log has %d executions: choose one with --execution", len(all))
	}
	return all, nil
}

func (f *traceFlags) read(cmd *cobra.Command, args []string) (*trace.Log, error) {
	var sources []trace.Source
	for _, path := range logPaths(args) {
		if path == "-" {
			sources = append(sources, trace.Source{Name: "standard input", R: cmd.InOrStdin()})
			continue
		}
		file, err := os.Open(path)
		if err != nil {
			return nil, exitWith(exitInput, err)
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil && info.IsDir() {
			return nil, exitWith(exitInput, fmt.Errorf("%s has no *.log files: name the files", path))
		} else if isFile(f.html, info) || isFile(f.svg, info) {
			return nil, usagef("the picture would overwrite the log %s: choose another file", path)
		}
		sources = append(sources, trace.Source{Name: path, R: file})
	}
	log, err := trace.Read(f.format, sources...)
	if errors.Is(err, trace.ErrFormat) {
		return nil, usagef("%w", err)
	} else if broken, ok := errors.AsType[*trace.Error](err); ok && broken.Rule == trace.RuleExists {
		return nil, exitWith(exitInput, fmt.Errorf("%w; --partial reads what there is", err))
	} else if err != nil {
		return nil, exitWith(exitInput, err)
	}
	return log, nil
}

func isFile(path string, file os.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, file)
}

// logPaths replaces each folder by its logs, if it has any, and drops repeats.
func logPaths(args []string) (paths []string) {
	seen := map[string]bool{}
	for _, arg := range args {
		var found []string
		entries, _ := os.ReadDir(arg) // opening it will report any fault
		for _, entry := range entries {
			if !entry.IsDir() && strings.EqualFold(filepath.Ext(entry.Name()), ".log") && !strings.HasPrefix(entry.Name(), ".") {
				found = append(found, filepath.Join(arg, entry.Name()))
			}
		}
		if len(found) == 0 {
			found = []string{filepath.Clean(arg)}
		}
		for _, path := range found {
			if !seen[path] {
				paths, seen[path] = append(paths, path), true
			}
		}
	}
	return paths
}

// reportFiles also tells standard error of all that was not used.
func reportFiles(cmd *cobra.Command, log *trace.Log) (files []fileReport) {
	for _, file := range log.Files {
		files = append(files, fileReport(file))
		if file.Unmatched > 0 {
			fmt.Fprintf(cmd.ErrOrStderr(), "takt: %s: %s matched nothing, starting at line %d\n", printable(file.Name), counted(file.Unmatched, "line"), file.FirstUnmatched)
		}
	}
	for _, warning := range log.Warnings {
		fmt.Fprintln(cmd.ErrOrStderr(), "takt:", trace.OneLine(warning))
	}
	return files
}

func traceTitle(log *trace.Log, x *trace.Execution, number int) string {
	switch {
	case x.Name != "":
		return x.Name
	case len(log.Executions) > 1:
		return fmt.Sprintf("Execution %d", number)
	case len(log.Files) > 1:
		return fmt.Sprintf("%s and %s", filepath.Base(log.Files[0].Name), counted(len(log.Files)-1, "other log"))
	}
	return filepath.Base(log.Files[0].Name)
}
