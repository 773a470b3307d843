package cli

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
)

func init() { register(newLocksCommand, newEvictCommand) }

func newLocksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "locks [PREFIX]",
		GroupID: lockCommands,
		Short:   "List who holds and who waits",
		Long:    "List the holders, and then the waiters in order, of each lock, election and group.",
		Example: "  takt locks\n  takt locks db/ --json",
		Args:    cobra.MaximumNArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		locks, err := c.Locks(cmd.Context(), cmp.Or(args...))
		switch {
		case err != nil:
			return err
		case *asJSON:
			return printJSON(cmd, map[string][]takt.LockInfo{"locks": locks})
		case len(locks) == 0:
			fmt.Fprintln(cmd.ErrOrStderr(), "takt: nothing is held or awaited")
			return nil
		}
		return printLocks(cmd.OutOrStdout(), locks)
	}
	return cmd
}

func printLocks(out io.Writer, locks []takt.LockInfo) error {
	buffered := bufio.NewWriter(out) // tabwriter writes each cell by itself
	table := tabwriter.NewWriter(buffered, 0, 0, 2, ' ', 0)
	row := func(cells ...string) {
		for i, cell := range cells {
			cells[i] = cmp.Or(printable(cell), "-")
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	row("NAME", "STATE", "MODE", "HOST", "PID", "AGE", "TOKEN", "NOTE")
	for _, l := range locks {
		party := func(state string, p takt.Party) {
			row(l.Name, state, modeOf(l.Kind, p), p.Host, unlessZero(uint64(p.PID)), p.Age.Round(time.Second).String(), unlessZero(p.Token), p.Note)
		}
		rest := func(n int, what string) {
			if n > 0 {
				row(l.Name, fmt.Sprintf("%d more %s", n, what), "", "", "", "", "", "")
			}
		}
		for _, p := range l.Holders {
			if p.Evicted {
				party("stopping", p)
			} else {
				party("holds", p)
			}
		}
		rest(l.HolderCount-len(l.Holders), "hold")
		for i, p := range l.Waiters {
			party(fmt.Sprint("waits #", i+1), p)
		}
		rest(l.WaiterCount-len(l.Waiters), "wait")
	}
	return cmp.Or(table.Flush(), buffered.Flush())
}

func modeOf(kind string, p takt.Party) string {
	switch {
	case kind != lockKind:
		return kind
	case p.Shared:
		return "shared"
	case p.Limit > 0:
		return fmt.Sprint("limit ", p.Limit)
	}
	return "exclusive"
}

func unlessZero(n uint64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatUint(n, 10)
}

func newEvictCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "evict NAME [TOKEN]",
		GroupID: lockCommands,
		Short:   "Take a lock or a leadership away",
		Long: `Tell the holders of a lock, or else the leader of that name, to stop; with a TOKEN from
'takt locks', only that holder. The lock passes on when they have stopped, or when their
leases have run out. The exit code is 1 if there is no such holder.`,
		Example: "  takt evict nightly-backup",
		Args:    cobra.RangeArgs(1, 2),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) (err error) {
		var token uint64
		if len(args) == 2 {
			if token, err = strconv.ParseUint(args[1], 10, 64); err != nil || token == 0 {
				return usagef("%q is not a token; 'takt locks' shows them", args[1])
			}
		}
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		evicted, err := c.EvictToken(cmd.Context(), args[0], token)
		if err != nil {
			return err
		}
		if *asJSON {
			return printJSON(cmd, map[string][]takt.Party{"evicted": evicted})
		}
		for _, p := range evicted {
			fmt.Fprintf(cmd.OutOrStdout(), "evicted %s, token %d\n", describeParty(p), p.Token)
		}
		return nil
	}
	return cmd
}
