package cli

import (
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
)

func init() { register(newLeaderCommand, newHandoverCommand) }

func newLeaderCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "leader NAME",
		GroupID: lockCommands,
		Short:   "Show who leads an election",
		Long:    "Show who leads an election. Without --watch, the exit code is 1 if nobody does.",
		Example: "  takt leader scheduler\n  curl http://$(takt leader web --value)/\n  takt leader db --watch --json",
		Args:    cobra.ExactArgs(1),
	}
	watch := cmd.Flags().Bool("watch", false, "print a line now and at each change, until stopped")
	onlyValue := cmd.Flags().Bool("value", false, "print only what the leader has published; with --watch, an empty line for no leader")
	asJSON := jsonFlag(cmd)
	cmd.MarkFlagsMutuallyExclusive("value", "json")

	show := func(name string, leader takt.Leader) (err error) {
		switch {
		case *asJSON:
			result := struct {
				Name   string       `json:"name"`
				Leader *takt.Leader `json:"leader"`
			}{Name: name}
			if leader.Term != 0 {
				result.Leader = &leader
			}
			return printJSON(cmd, result)
		case *onlyValue:
			_, err = fmt.Fprintln(cmd.OutOrStdout(), printable(leader.Value))
		default:
			_, err = fmt.Fprintln(cmd.OutOrStdout(), describeLeader(leader))
		}
		return err
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		c, err := connect(cmd)
		if err != nil {
			return err
		}
		defer c.Close()
		name := args[0]
		if *watch {
			ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer stop()
			for leader, err := range c.WatchLeader(ctx, name) {
				if err == nil {
					err = show(name, leader)
				}
				if err != nil && ctx.Err() == nil {
					return err
				}
			}
			return nil
		}
		leader, err := c.Leader(cmd.Context(), name)
		if err == nil && (leader.Term != 0 || *asJSON) {
			err = show(name, leader)
		}
		if err == nil && leader.Term == 0 {
			return fmt.Errorf("%q has no leader", name)
		}
		return err
	}
	return cmd
}

func describeLeader(leader takt.Leader) string {
	if leader.Term == 0 {
		return "no leader"
	}
	text := fmt.Sprintf("%s, term %d", describeParty(leader.Party), leader.Term)
	if leader.Value != "" {
		return printable(leader.Value) + " on " + text
	}
	return text
}

func newHandoverCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "handover NAME TO",
		GroupID: lockCommands,
		Short:   "Have a leader make way for a given candidate",
		Long: `Ask the leader to stop, and let the candidate whose value, note or host is TO lead next,
whatever its priority. It does not wait. The exit code is 1 if there is no such candidate.`,
		Example: "  takt handover db 10.0.0.2:5432",
		Args:    cobra.ExactArgs(2),
		RunE: func(cmd *cobra.Command, args []string) error {
			c, err := connect(cmd)
			if err != nil {
				return err
			}
			defer c.Close()
			return c.Handover(cmd.Context(), args[0], args[1])
		},
	}
}
