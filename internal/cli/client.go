package cli

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/auth"
)

const defaultAddress = "127.0.0.1:7411"

func addClientFlags(root *cobra.Command) {
	root.PersistentFlags().String("server", "", "the servers' addresses, comma-separated (default $TAKT_SERVER, or "+defaultAddress+")")
	root.PersistentFlags().String("tls", "", "the `folder` with this side's certificate, from 'takt init' (default $TAKT_TLS)")
}

func tlsDir(cmd *cobra.Command) string {
	return cmp.Or(cmd.Flag("tls").Value.String(), os.Getenv("TAKT_TLS"))
}

// openTLS returns nil if the command has no TLS folder.
func openTLS(cmd *cobra.Command) (*auth.Folder, error) {
	if tlsDir(cmd) == "" {
		return nil, nil
	}
	folder, err := auth.Open(tlsDir(cmd), slog.Default())
	if err != nil {
		return nil, usagef("%w", err)
	}
	return folder, nil
}

// clientOptions adds those that the command's flags ask for.
func clientOptions(cmd *cobra.Command, options ...takt.Option) []takt.Option {
	if dir := tlsDir(cmd); dir != "" {
		return append(options, takt.TLS(dir))
	}
	return options
}

func serverAddresses(cmd *cobra.Command) string {
	return cmp.Or(cmd.Flag("server").Value.String(), os.Getenv("TAKT_SERVER"), defaultAddress)
}

// connect opens the client of a command, which must close it.
func connect(cmd *cobra.Command, options ...takt.Option) (*takt.Client, error) {
	c, err := takt.Connect(cmd.Context(), serverAddresses(cmd), clientOptions(cmd, options...)...)
	return c, adviseOnServers(err)
}

func adviseOnServers(err error) error {
	if errors.Is(err, takt.ErrUnavailable) {
		if text := err.Error(); strings.Contains(text, "TLS") || strings.Contains(text, "certificate") {
			return fmt.Errorf("%w; --tls or TAKT_TLS must name a folder from that server's 'takt init', or be unset if it has none", err)
		}
		return fmt.Errorf("%w; start one with `takt serve`, or say where it is with --server or TAKT_SERVER", err)
	}
	return err
}
