package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/takt/takt"
)

func init() { register(newLockCommand) }

type lockCommand struct {
	wrapper
	names                []string
	shared, nonblock     bool
	wait, every, maxHold time.Duration
	limit                int
	conflictCode         int
}

func newLockCommand() *cobra.Command {
	c := &lockCommand{}
	cmd := &cobra.Command{
		Use:     "lock [flags] NAME... -- COMMAND [ARG...]",
		GroupID: lockCommands,
		Short:   "Run a command while holding a lock: flock for a cluster",
		Long: `Wait for the lock, run the command, and unlock when it has ended. Several names are
taken together: all or none. The command finds its fencing token in $TAKT_TOKEN.

If the lock is about to be lost, the command and its children get TERM and then KILL,
so that they are dead before anyone else is granted it.

The exit code is the command's; or 1 if the lock was busy, the wait timed out or it would
have deadlocked; 69 if no server answered; 75 if the lock was lost.`,
		Example: `  takt lock nightly-backup -- ./backup.sh
  takt lock -w 30 db files -- ./migrate.sh      # both locks, or give up after 30 s
  takt lock --limit 3 builds -- make            # at most three at a time
  takt lock --every 24h report -- ./report.sh   # in every host's crontab; one runs it`,
		RunE: func(_ *cobra.Command, args []string) error { return c.main(args) },
	}
	flags := cmd.Flags()
	flags.SortFlags = false
	flags.BoolVarP(&c.shared, "shared", "s", false, "hold the lock together with other shared holders")
	exclusive := func(text string) error { // as in flock, the last of -s and -x wins
		on, err := strconv.ParseBool(text)
		c.shared = !on
		return err
	}
	flags.BoolFuncP("exclusive", "x", "hold the lock alone (the default)", exclusive)
	flags.BoolVarP(&c.nonblock, "nonblock", "n", false, "fail rather than wait")
	durationFlag(flags, &c.wait, "timeout", "w", "fail after waiting this long")
	flags.IntVarP(&c.conflictCode, "conflict-exit-code", "E", exitNo, "the exit `code` for busy, timed out or deadlocked")
	flags.IntVar(&c.limit, "limit", 0, "admit up to `N` holders at a time")
	durationFlag(flags, &c.every, "every", "", "exit 0 without running if any host has begun a run in this period")
	durationFlag(flags, &c.maxHold, "max-hold", "", "stop the command if it holds the lock this long")
	c.addFlags(cmd)

	// The rest of flock's spellings.
	flags.BoolP("version", "V", false, "print the version")
	flags.BoolFuncP("e", "e", "", exclusive)
	flags.BoolFuncP("no-fork", "F", "", func(string) error {
		return errors.New("takt has to keep running beside the command, to renew the lock: leave this flag out")
	})
	flags.BoolFuncP("unlock", "u", "", func(string) error {
		return errors.New("a lock ends with its command; to take one away, use 'takt evict NAME'")
	})
	for _, name := range []string{"e", "no-fork", "unlock"} {
		flags.Lookup(name).Hidden = true
	}
	flags.SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		switch name {
		case "nb", "nonblocking":
			return "nonblock"
		case "wait":
			return "timeout"
		}
		return pflag.NormalizedName(name)
	})
	return cmd
}

func (c *lockCommand) main(args []string) (err error) {
	if c.names, err = c.parse(args); err != nil {
		return err
	}
	given := c.cmd.Flags().Changed
	c.nonblock = c.nonblock || given("timeout") && c.wait == 0
	switch {
	case c.conflictCode < 0 || c.conflictCode > 255:
		return usagef("-E is %d; an exit code is from 0 to 255", c.conflictCode)
	case given("limit") && c.limit < 1:
		return usagef("--limit is %d; it must be at least 1", c.limit)
	case given("limit") && c.shared:
		return usagef("give either --shared or --limit, not both")
	case given("every") && c.every == 0:
		return usagef("--every needs a period, such as 1h")
	}
	return c.supervise(func(ctx context.Context) error {
		if c.every > 0 { // a host that cannot run the job must not use up its period
			if err := c.supervisor.Check(); err != nil {
				return err
			}
		}
		source, err := c.open(c.names...)
		if err != nil {
			return err
		}
		defer source.Close()

		began := time.Now()
		l, err := c.obtain(ctx, source)
		if err != nil {
			return c.refused(ctx, source, err)
		}
		if c.verbose {
			c.say("got %s after %v, with token %d", c.title(), time.Since(began).Round(time.Microsecond), l.Token())
		}
		if err = c.run(l); errors.Is(err, takt.ErrLost) {
			return exitWith(exitLost, fmt.Errorf("%s: %w; the command was stopped", c.title(), err))
		}
		return err
	})
}

func (c *lockCommand) request() []takt.LockOption {
	options := append(c.options(), takt.InsideToken(c.outer...), takt.Every(c.every), takt.MaxHold(c.maxHold))
	if c.shared {
		options = append(options, takt.Shared())
	}
	if c.limit > 0 {
		options = append(options, takt.Limit(c.limit))
	}
	return options
}

// shortWait is a -w that could run out before the answer for a free lock has arrived.
const shortWait = time.Second

func (c *lockCommand) obtain(ctx context.Context, source lockSource) (*takt.Lock, error) {
	waiting := ctx
	if c.wait > 0 {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, c.wait)
		defer cancel()
	}
	if c.nonblock || c.wait > 0 && c.wait < shortWait {
		if l, err := source.TryLockAll(ctx, c.names, c.request()...); c.nonblock || !errors.Is(err, takt.ErrBusy) {
			return l, err
		}
	}
	defer c.reportWait(waiting, source, lockKind, c.names)()
	for {
		l, err := source.LockAll(waiting, c.names, c.request()...)
		if !errors.Is(err, takt.ErrLost) {
			return l, err
		}
		// Nothing has run, so a lease that ended, say during Ctrl-Z, costs only the place.
		c.explain("lost the place in the queue for %s (%v); queueing again", c.title(), err)
	}
}

// refused gives the exit for a lock that was not granted. Like flock, it is silent about
// the outcomes that a crontab expects.
func (c *lockCommand) refused(ctx context.Context, source lockSource, err error) error {
	switch {
	case errors.Is(err, takt.ErrAlreadyRan):
		c.explain("%s: %v", c.title(), err)
		return nil
	case errors.Is(err, takt.ErrDeadlock):
		return exitWith(c.conflictCode, err)
	case errors.Is(err, takt.ErrBusy):
		if c.watched() {
			c.say("%s is busy%s", c.title(), describeQueue(ctx, source, lockKind, c.names))
		}
	case errors.Is(err, context.DeadlineExceeded) && c.wait > 0:
		c.explain("gave up on %s after %v", c.title(), c.wait)
	default:
		return err
	}
	return exitWith(c.conflictCode, nil)
}

func (c *lockCommand) title() string { return quoteAll(c.names) }

func quoteAll(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return strings.Join(quoted, ", ")
}
