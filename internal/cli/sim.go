package cli

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"os/signal"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt/internal/scenario"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/sim/search"
)

func init() { register(newSimCommand) }

type simFlags struct {
	settings          scenario.Settings
	seed              uint64
	runs              int
	stalls, maxStates int
	timeout           time.Duration
	save              string
	simOutputs
}

func newSimCommand() *cobra.Command {
	var f simFlags
	cmd := &cobra.Command{
		Use:     "sim SCENARIO",
		GroupID: labCommands,
		Short:   "Run an algorithm in the simulator, or search all its interleavings",
		Long: `Run one of takt's algorithms in virtual time, and report on safety, liveness and
fairness, messages and delays. 'takt sim list' names the scenarios.

An algorithm runs as it is taught, so a fault shows how it fails; --tolerant runs the
form that takt ships. A seed gives the same run on any machine. A failure is shrunk,
saved, and can be repeated with 'takt sim replay'.

--explore visits every interleaving of a small configuration. The faults are then
counts, and may come at any moment: --loss 2 allows two lost messages.

Exits 1 if a promised property is violated, and 75 if a search or the runs ended early.`,
		Example: `  takt sim ricart-agrawala --nodes 3 --draw
  takt sim ricart-agrawala --loss 0.05
  takt sim ricart-agrawala --loss 0.05 --crashes 1 --tolerant --runs 1000
  takt sim bully --explore --partitions 1 --html bully.html
  takt sim cloud --with scalar,bombard --runs 100`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return errors.New("name one scenario; 'takt sim list' shows them")
			}
			return nil
		},
		ValidArgsFunction: completeScenario,
		RunE:              f.run,
	}
	flags, s, h := cmd.Flags(), &f.settings, &f.settings.Hazards
	flags.SortFlags = false
	flags.IntVar(&s.Nodes, "nodes", 0, "the number of processes (default: the scenario's own)")
	flags.IntVar(&s.Rounds, "rounds", 0, "how much each does (default: the scenario's own)")
	flags.StringSliceVar(&s.With, "with", nil, "the scenario's `variants`, comma-separated")
	flags.BoolVar(&s.Tolerant, "tolerant", false, "run takt's fault-tolerant form")
	flags.Uint64Var(&f.seed, "seed", 1, "the seed of the first run")
	flags.IntVar(&f.runs, "runs", 1, "the number of runs, each on the next seed")
	flags.Var((*delayRange)(&s.Links), "delay", "a message's delay, fixed or as a range")
	flags.BoolVar(&s.Links.Reorder, "reorder", false, "let a message overtake another on its link")
	flags.Float64Var(&h.Loss, "loss", 0, "the `chance` that a message is lost")
	flags.Float64Var(&h.Duplication, "duplication", 0, "the `chance` that a message arrives twice")
	flags.IntVar(&h.Crashes, "crashes", 0, "the number of processes that crash for good")
	flags.IntVar(&h.Restarts, "restarts", 0, "the number of crashes from which a process comes back")
	flags.IntVar(&h.Partitions, "partitions", 0, "the number of partitions, each of which heals")
	flags.IntVar(&h.Drift, "drift", 0, "the most that a clock is off, in parts per million")
	flags.BoolVar(&s.Search, "explore", false, "visit every interleaving")
	flags.IntVar(&f.stalls, "stalls", 0, "with --explore: how often a timeout may fire while messages are on their way")
	flags.IntVar(&f.maxStates, "max-states", 0, fmt.Sprintf("with --explore: give up after this many states (default %d; gray-lamport %d)", lab.DefaultMaxStates, search.DefaultMaxStates))
	durationFlag(flags, &f.timeout, "timeout", "", "give up after this long")
	flags.StringVar(&f.save, "save", "", "save a failure to this `file` (default: one in the user's cache)")
	f.addFlags(cmd)
	cmd.MarkFlagsMutuallyExclusive("explore", "runs")
	cmd.MarkFlagsMutuallyExclusive("explore", "drift")
	cmd.AddCommand(newSimListCommand(), newSimCompareCommand(), newSimReplayCommand())
	return cmd
}

func completeScenario(*cobra.Command, []string, string) (names []string, _ cobra.ShellCompDirective) {
	for _, s := range scenario.All() {
		names = append(names, s.Name+"\t"+s.About)
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

// delayRange is a flag such as 5ms or 1ms-10ms.
type delayRange lab.Links

func (*delayRange) Type() string { return "time" }

func (r *delayRange) String() string {
	return fmt.Sprintf("%v-%v", lab.Links(*r).Shortest(), lab.Links(*r).Longest())
}

func (r *delayRange) Set(text string) (err error) {
	least, most, isRange := strings.Cut(text, "-")
	if !isRange {
		most = least
	}
	if r.MinDelay, err = time.ParseDuration(strings.TrimSpace(least)); err == nil {
		r.MaxDelay, err = time.ParseDuration(strings.TrimSpace(most))
	}
	if err != nil || r.MaxDelay <= 0 || r.MinDelay > r.MaxDelay {
		return errors.New("want a time above zero, such as 5ms, or a range, such as 1ms-10ms")
	}
	return nil
}

// budget turns the hazards into counts for a search.
func (f *simFlags) budget() lab.Budget {
	h := &f.settings.Hazards
	count := func(chance *float64) int {
		n := math.Ceil(min(*chance, scenario.MaxFaults))
		*chance = min(*chance, 1)
		return int(n)
	}
	return lab.Budget{
		Losses: count(&h.Loss), Duplicates: count(&h.Duplication), Crashes: h.Crashes, Restarts: h.Restarts, Partitions: h.Partitions,
		Stalls: f.stalls, Options: search.Options{MaxStates: f.maxStates},
	}
}

func (f *simFlags) check(cmd *cobra.Command) error {
	for name, value := range map[string]int{"nodes": f.settings.Nodes, "rounds": f.settings.Rounds, "runs": f.runs, "max-states": f.maxStates} {
		if cmd.Flags().Changed(name) && value < 1 {
			return usagef("--%s must be at least 1", name)
		}
	}
	switch {
	case f.stalls < 0:
		return usagef("--stalls cannot be negative")
	case !f.settings.Search && (f.stalls > 0 || f.maxStates > 0):
		return usagef("--stalls and --max-states need --explore")
	}
	return nil
}

func (f *simFlags) run(cmd *cobra.Command, args []string) error {
	sc, err := scenario.Find(args[0])
	if err != nil {
		return usagef("%w", err)
	}
	if err := f.check(cmd); err != nil {
		return err
	}
	var budget lab.Budget
	if f.settings.Search {
		budget = f.budget()
	}
	model, err := sc.Model(&f.settings)
	if err != nil {
		return usagef("%w", err)
	}

	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt)
	defer stop()
	context.AfterFunc(ctx, stop) // the first interrupt asks for the result so far, and a second ends the process
	if f.timeout > 0 {
		ctx, stop = context.WithTimeoutCause(ctx, f.timeout, fmt.Errorf("the %v of --timeout are over", f.timeout))
		defer stop()
	}
	result := simResult{Scenario: sc.Name, Settings: f.settings, Seed: f.seed}
	meter := newMeter(cmd.ErrOrStderr())
	if f.settings.Search {
		budget.Progress = func(c search.Count) { meter.show("%s, to depth %d", counted(c.States, "state"), c.Depth) }
		result.Add(model.Explore(ctx, budget))
	} else {
		result.Summary = lab.Sweep(ctx, model, f.seed, f.runs, f.settings.Hazards, func(done int) { meter.show("%d of %d runs", done, f.runs) })
		if result.Runs < f.runs && result.Failed == 0 {
			result.Verdict, result.Reason = search.Unknown, context.Cause(ctx).Error()
		}
	}
	meter.clear()

	var saveErr error
	if result.Failed > 0 {
		saveErr = result.shrink(sc, model, f.save)
	}
	return errors.Join(saveErr, f.present(cmd, sc, model, &result))
}
