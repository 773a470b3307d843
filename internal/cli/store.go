package cli

import (
	"fmt"
	"slices"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
	"github.com/takt/takt/protocol/txn"
)

func init() { register(newStore) }

func newStore() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "store",
		GroupID: dataCommands,
		Short:   "Create, list and delete stores",
		Long:    `A store is an ordered map with a scheduler of its own. The store "default" is always there.`,
		Example: "  takt store create catalogue --scheduler optimistic\n  takt store list",
	}
	cmd.AddCommand(newStoreCreate(), newStoreList(), newStoreDelete())
	return cmd
}

func withClient(cmd *cobra.Command, run func(*takt.Client) error) error {
	c, err := connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	return run(c)
}

func newStoreCreate() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "create NAME",
		Short: "Add an empty store",
		Long: `Add an empty store. It is safe to repeat with the same settings.

Every scheduler is strictly serializable:
  strict-2pl  locks what a transaction uses until it ends; best under contention
  2pl         also lets a transaction release locks early
  timestamp   orders transactions by when they began, and reruns one that comes too late
  optimistic  takes no locks, and reruns a transaction if what it read has changed`,
		Example: "  takt store create bank\n  takt store create ledger --scheduler 2pl --recovery log",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	scheduler := cmd.Flags().String("scheduler", string(takt.Strict2PL), "strict-2pl, 2pl, timestamp or optimistic")
	recovery := cmd.Flags().String("recovery", "", "how to undo: workspace or log (default log for 2pl, and workspace for the others)")
	thomas := cmd.Flags().Bool("thomas", false, "with timestamp, skip an obsolete write instead of rerunning its transaction")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		config, err := txn.Config{
			Scheduler: txn.Scheduler(strings.ToLower(*scheduler)), Recovery: txn.Recovery(strings.ToLower(*recovery)), Thomas: *thomas,
		}.Complete()
		if err != nil {
			return usagef("%w", err)
		}
		return withClient(cmd, func(c *takt.Client) error {
			if err := c.CreateStore(cmd.Context(), args[0], takt.StoreConfig(config)); err != nil || !*asJSON {
				return err
			}
			return printJSON(cmd, struct {
				Name string `json:"name"`
				takt.StoreConfig
			}{args[0], takt.StoreConfig(config)})
		})
	}
	return cmd
}

func newStoreList() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List the stores",
		Long:    "List the stores. Commits and aborts count attempts since the coordinator took over.",
		Example: "  takt store list --json",
		Args:    cobra.NoArgs,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return withClient(cmd, func(c *takt.Client) error {
			stores, err := c.Stores(cmd.Context())
			if err != nil {
				return err
			}
			if *asJSON {
				return printJSON(cmd, map[string][]takt.StoreInfo{"stores": slices.Concat([]takt.StoreInfo{}, stores)})
			}
			table := tabwriter.NewWriter(cmd.OutOrStdout(), 0, 0, 2, ' ', 0)
			fmt.Fprintln(table, "NAME\tSCHEDULER\tRECOVERY\tKEYS\tBYTES\tCOMMITS\tABORTS")
			for _, s := range stores {
				if s.Thomas {
					s.Scheduler += " (thomas)"
				}
				fmt.Fprintf(table, "%s\t%s\t%s\t%d\t%d\t%d\t%d\n", printable(s.Name), s.Scheduler, s.Recovery, s.Keys, s.Bytes, s.Commits, s.Aborts)
			}
			return table.Flush()
		})
	}
	return cmd
}

func newStoreDelete() *cobra.Command {
	return &cobra.Command{
		Use:     "delete NAME",
		Aliases: []string{"del"},
		Short:   "Remove a store and all its data",
		Example: "  takt store delete scratch",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			return withClient(cmd, func(c *takt.Client) error { return c.DeleteStore(cmd.Context(), args[0]) })
		},
	}
}
