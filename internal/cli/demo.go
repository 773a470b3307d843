package cli

import (
	"bufio"
	"context"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/takt/takt/internal/demo"
	"github.com/takt/takt/server"
)

func init() { register(newDemo) }

func newDemo() *cobra.Command {
	config := demo.Config{ServerArgs: []string{"demo", "server"}, OfficerArgs: []string{"demo", "officer"}}
	cmd := &cobra.Command{
		Use:     "demo",
		GroupID: serviceCommands,
		Short:   "Watch a bank survive the loss of a server and of a client",
		Long: `Start three servers and four bank officers on loopback, kill the coordinator and an officer
while money moves, and audit the books. It takes about ten seconds, leaves nothing behind,
and exits 0 only if the audit passed.`,
		Example: "  takt demo\n  takt demo --keep",
		Args:    cobra.NoArgs,
	}
	cmd.Flags().BoolVar(&config.Keep, "keep", false, "stay up after the audit, for the web page")
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if config.Out = cmd.OutOrStdout(); *asJSON {
			config.Out = cmd.ErrOrStderr()
		}
		ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
		defer stop()
		result, err := demo.Run(ctx, config)
		if err == nil && *asJSON {
			err = printJSON(cmd, result)
		}
		return err
	}
	cmd.AddCommand(
		&cobra.Command{Use: "server NAME ADDRESS CLUSTER DATA", Hidden: true, Args: cobra.ExactArgs(4), RunE: demoServer},
		&cobra.Command{Use: "officer NAME SERVERS", Hidden: true, Args: cobra.ExactArgs(2), RunE: demoOfficer},
	)
	return cmd
}

// The demo's processes leave Ctrl-C to the demo, which ends them.

func demoServer(cmd *cobra.Command, args []string) error {
	signal.Ignore(os.Interrupt)
	s, err := server.Start(cmd.Context(), server.Config{Name: args[0], Listen: args[1], Cluster: args[2], DataDir: args[3], Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		return err
	}
	_, _ = io.Copy(io.Discard, cmd.InOrStdin())
	return s.Close()
}

func demoOfficer(cmd *cobra.Command, args []string) error {
	signal.Ignore(os.Interrupt)
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	dawdle := make(chan struct{}, 1)
	go func() {
		defer stop()
		for lines := bufio.NewScanner(cmd.InOrStdin()); lines.Scan(); {
			dawdle <- struct{}{}
		}
	}()
	return demo.Officer(ctx, args[1], args[0], dawdle, cmd.OutOrStdout())
}
