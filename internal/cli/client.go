package cli

import (
	"cmp"
	"os"

	"github.com/spf13/cobra"
)

const defaultAddress = "127.0.0.1:7411"

func addClientFlags(root *cobra.Command) {
	root.PersistentFlags().String("server", "", "the servers' addresses, comma-separated (default $TAKT_SERVER, or "+defaultAddress+")")
}

func serverAddresses(cmd *cobra.Command) string {
	return cmp.Or(cmd.Flag("server").Value.String(), os.Getenv("TAKT_SERVER"), defaultAddress)
}
