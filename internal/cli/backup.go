package cli

import (
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/backup"
	"github.com/takt/takt/server"
)

func init() { register(newBackup, newRestore) }

func newBackup() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "backup FILE",
		GroupID: serviceCommands,
		Short:   "Save a running cluster's data to a file",
		Long:    "Save a running cluster's data, as of one instant, to a checksummed file. An older FILE is replaced only by a whole new one.",
		Example: "  takt backup monday.takt",
		Args:    cobra.ExactArgs(1),
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		var records []*api.Record
		err := administer(cmd, "", func(service api.TaktClient) (err error) {
			records, err = download(cmd, service)
			return err
		})
		if err == nil {
			err = backup.Save(args[0], records)
		}
		if err != nil {
			return err
		}
		position := records[len(records)-1].Number
		if *asJSON {
			return printJSON(cmd, struct {
				File    string `json:"file"`
				Journal uint64 `json:"journal"`
			}{args[0], position})
		}
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "saved %s, up to journal record %d\n", printable(args[0]), position)
		return err
	}
	return cmd
}

func download(cmd *cobra.Command, service api.TaktClient) (records []*api.Record, _ error) {
	stream, err := service.Backup(cmd.Context(), &api.BackupRequest{})
	for err == nil {
		var part *api.BackupPart
		part, err = stream.Recv()
		for _, record := range part.GetRecords() {
			if len(records) > 0 && record.Number != records[len(records)-1].Number+1 {
				records = nil
			}
			records = append(records, record)
		}
	}
	if errors.Is(err, io.EOF) {
		return records, nil
	}
	return nil, err
}

func newRestore() *cobra.Command {
	var (
		config server.Config
		etcd   etcdFlags
	)
	cmd := &cobra.Command{
		Use:     "restore FILE --data DIR",
		GroupID: serviceCommands,
		Short:   "Make a data folder from a backup",
		Long: `Make a data folder from a backup, for 'takt serve --data DIR'. For a cluster, restore the
same file for each server. Stop all the old servers first.

Clients may still hold locks that the backup does not know of, so the restored cluster
grants none until the longest lease has run out: 5 minutes, unless the backed-up servers
had another --max-ttl. Data is served at once.`,
		Example: "  takt restore monday.takt --data /var/lib/takt\n  takt restore monday.takt --etcd http://127.0.0.1:2379 --etcd-prefix /takt2/",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if config.Etcd, err = etcd.config(); err != nil {
				return err
			}
			if config.Etcd == nil && config.DataDir == "" {
				return usagef("say where to restore to, with --data or --etcd")
			}
			wait, err := server.Restore(cmd.Context(), args[0], config)
			switch {
			case errors.Is(err, server.ErrBackup):
				return exitWith(exitInput, err)
			case errors.Is(err, server.ErrConfig):
				return usagef("%w", err)
			case err == nil:
				fmt.Fprintf(cmd.ErrOrStderr(), "restored; once started, the cluster grants no lock for %v\n", wait)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&config.DataDir, "data", "", "the new data `folder`")
	durationFlag(cmd.Flags(), &config.MaxTTL, "max-ttl", "", "wait this long, if --max-ttl was raised after the backup")
	etcd.define(cmd.Flags())
	return cmd
}
