package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
	"github.com/takt/takt/protocol/txn"
)

func init() { register(newGet, newPut, newDel, newScan, newWatch) }

// dataFlags are those of a command that works in a store.
type dataFlags struct {
	store    string
	json     *bool
	after    uint64
	fences   []uint
	position uint64 // of the commit or the read, afterwards
}

func addDataFlags(cmd *cobra.Command) *dataFlags {
	f := &dataFlags{json: jsonFlag(cmd)}
	cmd.GroupID = dataCommands
	cmd.Flags().StringVar(&f.store, "store", txn.DefaultStore, "the `name` of the store")
	return f
}

func (f *dataFlags) addAfter(cmd *cobra.Command, usage string) {
	cmd.Flags().Uint64Var(&f.after, "after", 0, usage)
}

func (f *dataFlags) addFence(cmd *cobra.Command) {
	cmd.Flags().UintSliceVar(&f.fences, "fence", nil, "commit only if the lock with this `token` is still held, as in --fence $TAKT_TOKEN")
}

const causalUsage = "let a standby answer, once it has the commit at this `position`"

// withData connects, and calls run with the options that the flags ask for.
func (f *dataFlags) withData(cmd *cobra.Command, run func(c *takt.Client, options ...takt.DataOption) error) error {
	c, err := connect(cmd)
	if err != nil {
		return err
	}
	defer c.Close()
	options := []takt.DataOption{takt.In(f.store), takt.Position(&f.position)}
	if cmd.Flags().Changed("after") {
		options = append(options, takt.After(f.after))
	}
	return run(c, options...)
}

// transact runs fn as a transaction, under the fences.
func (f *dataFlags) transact(cmd *cobra.Command, fn func(*takt.Tx) error, more ...takt.DataOption) error {
	return f.withData(cmd, func(c *takt.Client, options ...takt.DataOption) error {
		return c.Txn(cmd.Context(), func(tx *takt.Tx) error {
			for _, token := range f.fences {
				tx.FenceToken(uint64(token))
			}
			return fn(tx)
		}, append(options, more...)...)
	})
}

func (f *dataFlags) write(cmd *cobra.Command, write func(*takt.Tx)) error {
	if err := f.transact(cmd, func(tx *takt.Tx) error { write(tx); return nil }); err != nil || !*f.json {
		return err
	}
	return printJSON(cmd, map[string]uint64{"position": f.position})
}

// item is a key in JSON. Its value is null if it is missing, and also if it is not UTF-8
// text; it is then in binary, as base64.
type item struct {
	Key    string  `json:"key"`
	Value  *string `json:"value"`
	Binary []byte  `json:"binary,omitempty"`
}

func itemOf(row takt.Row) item {
	switch {
	case row.Value == nil:
		return item{Key: row.Key}
	case utf8.Valid(row.Value):
		return item{Key: row.Key, Value: new(string(row.Value))}
	}
	return item{Key: row.Key, Binary: row.Value}
}

func itemsOf(rows []takt.Row) []item {
	items := make([]item, len(rows))
	for i, row := range rows {
		items[i] = itemOf(row)
	}
	return items
}

func appendRow(line []byte, row takt.Row) []byte {
	return fmt.Appendf(line, "%s\t%s\n", printable(row.Key), printable(string(row.Value)))
}

func newGet() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "get KEY",
		Short:   "Print the value of a key",
		Long:    "Print the value of a key, and a newline. The exit code is 1 if there is no such key.",
		Example: "  takt get config/colour\n  takt get --store images --raw logo > logo.png",
		Args:    cobra.ExactArgs(1),
	}
	f := addDataFlags(cmd)
	f.addAfter(cmd, causalUsage)
	raw := cmd.Flags().Bool("raw", false, "print the value alone, with no newline")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return f.withData(cmd, func(c *takt.Client, options ...takt.DataOption) error {
			value, err := c.Get(cmd.Context(), args[0], options...)
			switch {
			case err != nil:
			case *f.json:
				err = printJSON(cmd, struct {
					item
					Found    bool   `json:"found"`
					Position uint64 `json:"position"`
				}{itemOf(takt.Row{Key: args[0], Value: value}), value != nil, f.position})
			case *raw:
				_, err = cmd.OutOrStdout().Write(value)
			case value != nil:
				_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s\n", value)
			}
			if err == nil && value == nil {
				return fmt.Errorf("the store %q has no key %q", f.store, args[0])
			}
			return err
		})
	}
	return cmd
}

func newPut() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "put KEY VALUE",
		Short: "Give a key a value",
		Long:  "Give a key a value, and return once that is durable. Write -- before a VALUE that starts with a dash and is no number.",
		Example: `  takt put config/colour blue
  takt put --store images --stdin logo < logo.png
  takt lock report -- sh -c 'takt put --fence $TAKT_TOKEN report/last "$(date)"'`,
	}
	f := addDataFlags(cmd)
	f.addFence(cmd)
	stdin := cmd.Flags().Bool("stdin", false, "take the value from standard input")
	cmd.Flags().SetInterspersed(false) // so that a value may be negative
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		args, err := flagsAround(cmd, args)
		if err != nil {
			return err
		}
		var value []byte
		switch {
		case cmd.Flags().Changed("help"):
			return cmd.Help()
		case *stdin && len(args) == 1:
			if value, err = io.ReadAll(io.LimitReader(cmd.InOrStdin(), txn.MaxValueBytes+1)); err != nil {
				return exitWith(exitInput, err)
			}
			if len(value) > txn.MaxValueBytes {
				return exitWith(exitInput, fmt.Errorf("the value is longer than the limit of %d bytes", txn.MaxValueBytes))
			}
		case *stdin || len(args) != 2:
			return usagef("give a key and a value, or a key and --stdin; quote a value that has spaces")
		default:
			value = []byte(args[1])
		}
		return f.write(cmd, func(tx *takt.Tx) { tx.Put(args[0], value) })
	}
	return cmd
}

// flagsAround parses the flags that follow a key, and returns the arguments. Unlike
// pflag, it takes a negative number for an argument.
func flagsAround(cmd *cobra.Command, args []string) (kept []string, err error) {
	for flags := cmd.Flags(); len(args) > 0 && flags.ArgsLenAtDash() != 0; {
		if args[0] == "-" || !strings.HasPrefix(args[0], "-") || negative(args[0]) {
			kept, args = append(kept, args[0]), args[1:]
			continue
		}
		end := len(args)
		if i := slices.IndexFunc(args, negative); i > 0 {
			end = i
		}
		if err := flags.Parse(args[:end]); err != nil {
			return nil, usagef("%w", err)
		}
		args = slices.Concat(flags.Args(), args[end:])
	}
	return append(kept, args...), nil
}

func negative(word string) bool {
	return len(word) > 1 && word[0] == '-' && strings.Contains("0123456789.", word[1:2])
}

func newDel() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "del KEY...",
		Aliases: []string{"delete"},
		Short:   "Remove keys",
		Long:    "Remove keys, all or none. One that does not exist is no error.",
		Example: "  takt del config/colour",
		Args:    cobra.MinimumNArgs(1),
	}
	f := addDataFlags(cmd)
	f.addFence(cmd)
	cmd.RunE = func(cmd *cobra.Command, keys []string) error {
		return f.write(cmd, func(tx *takt.Tx) {
			for _, key := range keys {
				tx.Delete(key)
			}
		})
	}
	return cmd
}

func prefixOf(args []string) string {
	if len(args) == 0 {
		return ""
	}
	return args[0]
}

func newScan() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "scan [PREFIX]",
		Short:   "List keys and their values",
		Long:    "List the keys that start with PREFIX as they were at one moment, in order: a key, a tab and a value on each line.\nWhat is not plain text is quoted.",
		Example: "  takt scan config/\n  takt scan --store bank --json",
		Args:    cobra.MaximumNArgs(1),
	}
	f := addDataFlags(cmd)
	f.addAfter(cmd, causalUsage)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return f.withData(cmd, func(c *takt.Client, options ...takt.DataOption) error {
			rows, err := c.Scan(cmd.Context(), prefixOf(args), options...)
			if err != nil {
				return err
			}
			if *f.json {
				return printJSON(cmd, itemsAt{f.position, itemsOf(rows)})
			}
			var text []byte
			for _, row := range rows {
				text = appendRow(text, row)
			}
			_, err = cmd.OutOrStdout().Write(text)
			return err
		})
	}
	return cmd
}

type itemsAt struct {
	Position uint64 `json:"position"`
	Items    []item `json:"items"`
}

func newWatch() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watch [PREFIX]",
		Short: "Print changes to keys as they commit",
		Long: `Print each change to the keys that start with PREFIX, until stopped: the commit's position, put or del,
the key and the value, with tabs between. There is no gap or repeat across a failover.`,
		Example: "  takt watch config/\n  takt watch --after 41 --count 1 --json config/",
		Args:    cobra.MaximumNArgs(1),
	}
	f := addDataFlags(cmd)
	f.addAfter(cmd, "begin with the commit that follows this `position`, instead of now")
	count := cmd.Flags().Uint("count", 0, "stop after this many commits")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		return f.withData(cmd, func(c *takt.Client, options ...takt.DataOption) error {
			var seen uint
			for change, err := range c.Watch(cmd.Context(), prefixOf(args), options...) {
				if err == nil {
					err = printChange(cmd, change, *f.json)
				}
				if seen++; err != nil || seen == *count {
					return err
				}
			}
			return nil
		})
	}
	return cmd
}

func printChange(cmd *cobra.Command, change takt.Change, asJSON bool) error {
	if asJSON {
		return printJSON(cmd, itemsAt{change.Position, itemsOf(change.Rows)})
	}
	var text []byte
	for _, row := range change.Rows {
		if row.Value == nil {
			text = fmt.Appendf(text, "%d\tdel\t%s\n", change.Position, printable(row.Key))
		} else {
			text = appendRow(fmt.Appendf(text, "%d\tput\t", change.Position), row)
		}
	}
	_, err := cmd.OutOrStdout().Write(text)
	return err
}
