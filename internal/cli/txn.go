package cli

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/script"
	"github.com/takt/takt/internal/transact"
)

func init() { register(newTxn) }

func newTxn() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "txn [FILE]",
		Short: "Run a script as one transaction",
		Long: `Run a script, from FILE or standard input, as one transaction. It has one statement a line:

  get KEY                print the key, a tab and its value
  scan PREFIX            the same for each key that starts with PREFIX
  put KEY VALUE
  del KEY
  add KEY N              a missing key counts as 0
  require KEY >= N       or ==, !=, <, <=, >; if false, abort the innermost transaction
  use STORE              for the lines below
  sql NAME STATEMENT     in a database of --postgres; prints any rows
  release [KEY]          give a lock back early, or all; only under the scheduler 2pl
  begin                  a nested transaction, up to its commit or abort

# starts a comment. Put a key or a value in "double" or 'single' quotes if it has spaces.
The exit code is 1 if the transaction aborts, 65 if the script is refused, and 75 if the
outcome is unknown.`,
		Example: `  takt txn <<EOF
  require alice >= 30
  add alice -30
  add bob 30
  EOF
  takt txn --postgres airline=postgres://db1/airline --postgres hotel=postgres://db2/hotel trip.txt
  takt txn --explain --store bank transfer.txt`,
		Args: cobra.MaximumNArgs(1),
	}
	f := addDataFlags(cmd)
	f.addFence(cmd)
	explain := cmd.Flags().Bool("explain", false, "also show the locks, stamps and log records")
	urls := postgresFlag(cmd, "a database for sql statements")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		all, err := openDatabases(*urls)
		if err != nil {
			return err
		}
		defer all.close()
		statements, err := readScript(cmd, args)
		if err == nil {
			err = all.check(statements)
		}
		if err != nil {
			return exitWith(exitInput, err)
		}
		var runner script.Runner
		runner.SQL = func(tx *transact.Tx, s script.Statement) error { return all.run(&runner, tx, s) }
		var report txnReport
		var options []takt.DataOption
		if *explain {
			options = append(options, takt.Explain(func(note string) { report.Notes = append(report.Notes, note) }))
		}
		err = f.transact(cmd, func(tx *takt.Tx) error { return runner.Run((*transact.Tx)(tx), statements) }, options...)
		if abort, ok := errors.AsType[*script.Abort](err); ok {
			report.Reason, err = abort.Error(), fmt.Errorf("the transaction was aborted: %w", abort)
		} else if err != nil {
			return err
		}
		report.Committed, report.Position = err == nil, f.position
		return errors.Join(report.print(cmd, runner.Results, *f.json), err)
	}
	return cmd
}

func readScript(cmd *cobra.Command, args []string) ([]script.Statement, error) {
	name, input := "standard input", cmd.InOrStdin()
	if len(args) > 0 && args[0] != "-" {
		file, err := os.Open(args[0])
		if err != nil {
			return nil, err
		}
		defer file.Close()
		name, input = args[0], file
	}
	statements, err := script.Parse(input)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return statements, nil
}

type txnReport struct {
	Committed bool        `json:"committed"`
	Reason    string      `json:"reason,omitempty"`
	Position  uint64      `json:"position,omitempty"`
	Results   []txnResult `json:"results"`
	Notes     []string    `json:"notes,omitempty"`
}

type txnResult struct {
	Line    int         `json:"line"`
	Items   []item      `json:"items"`
	Rows    [][]*string `json:"rows,omitempty"`
	Aborted string      `json:"aborted,omitempty"`
}

func (r txnReport) print(cmd *cobra.Command, results []script.Result, asJSON bool) error {
	var text, remarks []byte
	for _, note := range r.Notes {
		text = fmt.Appendf(text, "# %s\n", note)
	}
	r.Results = []txnResult{}
	for _, result := range results {
		items := []item{}
		for _, row := range result.Rows {
			if items = append(items, itemOf(takt.Row(row))); row.Value != nil {
				text = appendRow(text, takt.Row(row))
			} else {
				remarks = fmt.Appendf(remarks, "takt: line %d: there is no key %q\n", result.Line, row.Key)
			}
		}
		for _, record := range result.Records {
			text = appendRecord(text, record)
		}
		if r.Results = append(r.Results, txnResult{result.Line, items, result.Records, result.Aborted}); result.Aborted != "" {
			remarks = fmt.Appendf(remarks, "takt: a nested transaction was aborted: line %d: %s\n", result.Line, result.Aborted)
		}
	}
	if asJSON {
		return printJSON(cmd, r)
	}
	_, err := cmd.OutOrStdout().Write(text)
	_, _ = cmd.ErrOrStderr().Write(remarks)
	return err
}
