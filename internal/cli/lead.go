package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
)

func init() { register(newLeadCommand) }

type leadCommand struct {
	wrapper
	priority int32
	preempt  bool
	value    string
}

func newLeadCommand() *cobra.Command {
	c := &leadCommand{}
	cmd := &cobra.Command{
		Use:     "lead NAME [flags] -- COMMAND [ARG...]",
		GroupID: lockCommands,
		Short:   "Run a command on whichever host is the leader",
		Long: `Stand for election, and run the command while leading. It finds its term, which rises
with each new leader, in $TAKT_TOKEN.

If the leadership is about to pass on, the command and its children get TERM and then KILL,
and takt stands for election again. When the command ends by itself, or after a signal
that takt has passed on, takt resigns and exits with the command's exit code.`,
		Example: `  takt lead scheduler -- ./scheduler
  takt lead db --value 10.0.0.1:5432 --priority 10 --preempt -- ./primary.sh`,
		RunE: func(_ *cobra.Command, args []string) error { return c.main(args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.Int32Var(&c.priority, "priority", 0, "the candidate with the highest `N` leads next")
	flags.BoolVar(&c.preempt, "preempt", false, "unseat a leader of lower priority")
	flags.StringVar(&c.value, "value", "", "publish this `text`, such as an address, while leading")
	c.addFlags(cmd)
	return cmd
}

func (c *leadCommand) main(args []string) error {
	names, err := c.parse(args)
	if err != nil {
		return err
	}
	if len(names) > 1 {
		return usagef("an election has one name, not %s", quoteAll(names))
	}
	return c.supervise(func(ctx context.Context) error {
		// A standby should learn of a misspelt command now, not when it is needed.
		if err := c.supervisor.Check(); err != nil {
			return err
		}
		source, err := c.open()
		if err != nil {
			return err
		}
		defer source.Close()
		for {
			l, err := c.campaign(ctx, source, names[0])
			if err != nil {
				return err
			}
			c.explain("leading %q in term %d", names[0], l.Token())
			if err = c.run(l); !errors.Is(err, takt.ErrLost) {
				return err
			}
			c.say("no longer leading %q (%v); the command was stopped", names[0], err)
		}
	})
}

// campaign outlasts any outage, and says so once.
func (c *leadCommand) campaign(ctx context.Context, source lockSource, name string) (*takt.Lock, error) {
	options := append(c.options(), takt.Priority(int(c.priority)), takt.Value(c.value))
	if c.preempt {
		options = append(options, takt.Preempt())
	}
	defer c.reportWait(ctx, source, leaderKind, []string{name})()
	for told := false; ctx.Err() == nil; told = true {
		l, err := source.Campaign(ctx, name, options...)
		if !errors.Is(err, takt.ErrLost) && !errors.Is(err, takt.ErrUnavailable) {
			return l, err
		}
		if !told {
			c.say("still standing for %q: %v", name, err)
		}
	}
	return nil, ctx.Err()
}
