// Package cli is the takt command. Each subcommand has a file of its own.
package cli

import (
	"errors"
	"fmt"
	"io"
	"runtime/debug"

	"github.com/spf13/cobra"
)

// Main runs the command line and returns the exit code.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRoot()
	root.SetArgs(args)
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)

	// Whatever cobra refuses before a command starts is a mistake of usage.
	started := false
	root.SetVersionTemplate("takt version {{.Version}}\n")
	visit(root, func(cmd *cobra.Command) {
		cmd.Version = root.Version
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				if err := flagsFromEnvironment(cmd); err != nil {
					return err
				}
				started = true
				return run(cmd, args)
			}
		} else if cmd.HasParent() && cmd.HasSubCommands() {
			// Left alone, cobra answers a misspelt subcommand with help and success.
			cmd.Args = cobra.NoArgs
			cmd.RunE = func(*cobra.Command, []string) error { return errors.New("a subcommand is needed") }
		}
	})
	cmd, err := root.ExecuteC()
	if err == nil {
		return 0
	}
	if !started {
		err = usagef("%w", err)
	}
	code := exitCode(err)
	if text := err.Error(); text != "" {
		_, _ = fmt.Fprintln(stderr, "takt:", text)
		if code == exitUsage {
			_, _ = fmt.Fprintf(stderr, "See '%s --help'.\n", cmd.CommandPath())
		}
	}
	return code
}

// The headings of `takt help`; a command's GroupID is one of them.
const (
	lockCommands    = "locks"
	dataCommands    = "data"
	groupCommands   = "groups"
	serviceCommands = "service"
	labCommands     = "lab"
)

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "takt",
		Short:         "Keep processes on many machines in step",
		Example:       "  takt serve\n  takt lock nightly-backup -- ./backup.sh",
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddGroup(
		&cobra.Group{ID: lockCommands, Title: "Locks and leaders:"},
		&cobra.Group{ID: dataCommands, Title: "Transactions:"},
		&cobra.Group{ID: groupCommands, Title: "Groups and time:"},
		&cobra.Group{ID: serviceCommands, Title: "Running the service:"},
		&cobra.Group{ID: labCommands, Title: "The lab:"},
	)
	addClientFlags(root)
	for _, newCommand := range commands {
		root.AddCommand(newCommand())
	}
	return root
}

// commands is filled by the file of each subcommand, through register.
var commands []func() *cobra.Command

func register(newCommands ...func() *cobra.Command) { commands = append(commands, newCommands...) }

func visit(cmd *cobra.Command, f func(*cobra.Command)) {
	f(cmd)
	for _, sub := range cmd.Commands() {
		visit(sub, f)
	}
}

// release is the version of an archive from internal/release, which sets it at link time.
var release string

func version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" {
		return info.Main.Version
	}
	return "(devel)"
}
