package cli

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
)

const defaultAddress = "127.0.0.1:7411"

func addClientFlags(root *cobra.Command) {
	root.PersistentFlags().String("server", "", "the servers' addresses, comma-separated (default $TAKT_SERVER, or "+defaultAddress+")")
}

func serverAddresses(cmd *cobra.Command) string {
	return cmp.Or(cmd.Flag("server").Value.String(), os.Getenv("TAKT_SERVER"), defaultAddress)
}

// connect opens the client of a command, which must close it.
func connect(cmd *cobra.Command, options ...takt.Option) (*takt.Client, error) {
	c, err := takt.Connect(cmd.Context(), serverAddresses(cmd), options...)
	return c, adviseOnServers(err)
}

func adviseOnServers(err error) error {
	if errors.Is(err, takt.ErrUnavailable) {
		return fmt.Errorf("%w; start one with `takt serve`, or say where it is with --server or TAKT_SERVER", err)
	}
	return err
}
