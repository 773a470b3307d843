package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/takt/takt/internal/scenario"
)

func newSimListCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:               "list [SCENARIO]",
		Short:             "Name the scenarios, or describe one",
		Example:           "  takt sim list\n  takt sim list cloud",
		Args:              cobra.MaximumNArgs(1),
		ValidArgsFunction: completeScenario,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		chosen, show := scenario.All(), listScenarios
		if len(args) == 1 {
			sc, err := scenario.Find(args[0])
			if err != nil {
				return usagef("%w", err)
			}
			chosen, show = []*scenario.Scenario{sc}, describeScenario
		}
		if *asJSON {
			return printJSON(cmd, chosen)
		}
		w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
		show(w, chosen)
		return w.Flush()
	}
	return cmd
}

func listScenarios(w io.Writer, all []*scenario.Scenario) {
	for i, sc := range all {
		if i == 0 || sc.Topic != all[i-1].Topic {
			fmt.Fprintf(w, "%s:\n", sc.Topic)
		}
		fmt.Fprintf(w, "  %-18s  %s\n", sc.Name, sc.About)
	}
	fmt.Fprintln(w, "\n'takt sim list SCENARIO' shows its sizes and variants.")
}

func describeScenario(w io.Writer, one []*scenario.Scenario) {
	sc := one[0]
	fmt.Fprintf(w, "%s: %s\n\n", sc.Name, sc.About)
	size := func(flag string, z scenario.Size) {
		if z.Max > 0 {
			fmt.Fprintf(w, "  %s\t%s: %d to %d; %d by default, and %d with --explore\n", flag, z.Of, z.Min, z.Max, z.Default, z.Search)
		}
	}
	size("--nodes", sc.Nodes)
	size("--rounds", sc.Rounds)
	for _, name := range slices.Sorted(maps.Keys(sc.Variants)) {
		fmt.Fprintf(w, "  --with %s\t%s\n", name, sc.Variants[name])
	}
	fmt.Fprintf(w, "  --tolerant\t%s\n", cmp.Or(sc.Tolerant, "links that retransmit; a crash for good still stops it"))
}

func newSimCompareCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:       "compare [" + strings.Join(scenario.Comparisons(), "|") + "]...",
		Short:     "Measure algorithms side by side, beside the textbook's formulas",
		Example:   "  takt sim compare\n  takt sim compare mutex --nodes 10",
		ValidArgs: scenario.Comparisons(),
	}
	nodes := cmd.Flags().Int("nodes", 5, "the number of processes")
	seed := cmd.Flags().Uint64("seed", 1, "the seed of the first run")
	runs := cmd.Flags().Int("runs", 20, "the number of runs behind each figure")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, names []string) error {
		if *runs < 1 || *nodes < 1 {
			return usagef("--runs and --nodes must be at least 1")
		}
		if len(names) == 0 {
			names = scenario.Comparisons()
		}
		var tables []scenario.Table
		for _, name := range names {
			t, err := scenario.Compare(cmd.Context(), name, *nodes, *seed, *runs)
			if err != nil {
				return usagef("%w", err)
			}
			tables = append(tables, t)
		}
		if *asJSON {
			return printJSON(cmd, tables)
		}
		w := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 3, ' ', 0)
		for _, t := range tables {
			printComparison(w, t)
		}
		fmt.Fprintf(w, "Each figure is the mean of %s. The formula, or the cause, is in brackets.\n", counted(*runs, "run"))
		return w.Flush()
	}
	return cmd
}

func printComparison(w io.Writer, t scenario.Table) {
	fmt.Fprintf(w, "%s\n\n\t%s\n", t.Title, strings.Join(t.Columns, "\t"))
	for _, row := range t.Rows {
		fmt.Fprint(w, row.Scenario)
		for _, cell := range row.Cells {
			if fmt.Fprint(w, "\t", formatNumber(cell.Measured)); cell.Formula != "" {
				fmt.Fprintf(w, " [%s]", cell.Formula)
			}
		}
		fmt.Fprintln(w)
	}
	fmt.Fprintln(w)
}
