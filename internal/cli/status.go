package cli

import (
	"errors"
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
)

func init() { register(newStatus) }

func newStatus() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "status",
		GroupID: serviceCommands,
		Short:   "Show the servers, and which one coordinates",
		Long:    "Show the servers, and which one coordinates. The exit code is 69 if none does.",
		Example: "  takt status\n  takt status --json | jq -r .coordinator",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		status, err := takt.StatusOf(cmd.Context(), serverAddresses(cmd), clientOptions(cmd)...)
		if err != nil {
			return adviseOnServers(err)
		}
		if *asJSON {
			err = printJSON(cmd, status)
		} else {
			err = printStatus(cmd.OutOrStdout(), status)
		}
		if err == nil && status.Coordinator == "" {
			return exitWith(exitUnavailable, errors.New("the cluster has no coordinator; most of its servers must be running and reach each other"))
		}
		return err
	}
	return cmd
}

func printStatus(out io.Writer, status takt.Status) error {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SERVER\tADDRESS\tROLE\tCLOCK")
	for _, server := range status.Servers {
		role := "standby"
		switch {
		case server.Coordinator:
			role = "coordinator"
		case !server.Reachable:
			role = "unreachable"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", printable(server.Name), printable(server.Address), role, clockOf(server))
	}
	if status.Coordinator != "" {
		fmt.Fprintf(table, "\nepoch %d, leases %d, holders %d, waiters %d\n", status.Epoch, status.Leases, status.Holders, status.Waiters)
	}
	printSkew(table, status)
	printSites(table, status.Sites)
	if status.Quarantine > 0 {
		fmt.Fprintf(table, "restored from a backup: no lock is granted for another %v\n", status.Quarantine.Round(time.Second))
	}
	if status.Unreported > 0 {
		fmt.Fprintf(table, "leases yet to report after a failover: %d\n", status.Unreported)
	}
	return table.Flush()
}
