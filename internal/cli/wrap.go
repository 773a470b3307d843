package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/supervise"
)

// What a wrapped command finds in its environment.
const (
	tokenVariable  = "TAKT_TOKEN"
	insideVariable = "TAKT_INSIDE" // the tokens of all the wrappers around it
)

// A wrapper runs the user's command under a Lock, wherever that came from. It is
// what `takt lock` and `takt lead` have in common.
type wrapper struct {
	ttl, grace      time.Duration
	note            string
	script          string
	leaveBackground bool
	verbose         bool

	cmd        *cobra.Command
	args       []string // the user's command
	outer      []uint64 // from insideVariable
	supervisor *supervise.Supervisor
}

func (w *wrapper) addFlags(cmd *cobra.Command) {
	w.cmd, w.ttl = cmd, api.DefaultTTL
	flags := cmd.Flags()
	flags.StringVarP(&w.script, "command", "c", "", "run this `string` through the shell, in place of -- COMMAND")
	flags.BoolVarP(&w.leaveBackground, "close", "o", false, "spare the processes that the command leaves in the background")
	durationFlag(flags, &w.ttl, "ttl", "", "how long the others wait if this host dies")
	durationFlag(flags, &w.grace, "grace", "", "how long the command has to stop after TERM, at most half the TTL (default a third)")
	flags.StringVar(&w.note, "note", "", "the `text` that 'takt locks' shows (default the program's name)")
	flags.BoolVar(&w.verbose, "verbose", false, "report progress on standard error")
	addPeerFlags(cmd)
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		if cmd.Flags().NArg() > 1 { // as in: takt lock x ls -l
			return fmt.Errorf("%w; if it is meant for the command, put -- before the command", err)
		}
		return err
	})
}

// parse checks the flags, takes the user's command from args, and returns the names before it.
func (w *wrapper) parse(args []string) (names []string, err error) {
	names = args
	if dash := w.cmd.ArgsLenAtDash(); dash >= 0 {
		names, w.args = args[:dash], args[dash:]
	}
	scripted := w.cmd.Flags().Changed("command")
	switch {
	case len(names) == 0:
		return nil, usagef("a name is needed, as in: %s NAME -- COMMAND", w.cmd.CommandPath())
	case scripted && len(w.args) > 0:
		return nil, usagef("give either -c STRING or -- COMMAND, not both")
	case scripted:
		w.args = shellCommand(w.script)
	case len(w.args) == 0:
		return nil, usagef("a command is needed, after two dashes: %s %s -- COMMAND", w.cmd.CommandPath(), printable(names[0]))
	}
	for _, name := range names {
		if f := api.CheckName(name); f != nil {
			return nil, usagef("%s", f.Message)
		}
	}
	if !w.cmd.Flags().Changed("note") { // not the arguments, which may hold secrets
		w.note = fmt.Sprintf("%.100s", strings.ToValidUTF8(filepath.Base(w.args[0]), "?"))
	}
	if !w.cmd.Flags().Changed("grace") {
		w.grace = w.ttl / 3
	}
	switch {
	case w.ttl < api.MinTTL:
		return nil, usagef("--ttl is %v; the shortest is %v", w.ttl, api.MinTTL)
	case w.grace < minGrace || w.grace > w.ttl/2:
		return nil, usagef("--grace is %v; it must be from %v to %v, which is half of --ttl", w.grace, minGrace, w.ttl/2)
	}
	for field := range strings.FieldsSeq(os.Getenv(insideVariable)) {
		token, err := strconv.ParseUint(field, 10, 64)
		if err != nil {
			return nil, usagef("$%s holds %q, which is not a token: unset it", insideVariable, field)
		}
		w.outer = append(w.outer, token)
	}
	return names, nil
}

// minGrace leaves the watchdog time to send KILL before the lease's deadline.
const minGrace = 100 * time.Millisecond

func shellCommand(script string) []string {
	if runtime.GOOS == "windows" {
		return []string{cmp.Or(os.Getenv("COMSPEC"), "cmd.exe"), "/C", script}
	}
	return []string{cmp.Or(os.Getenv("SHELL"), "/bin/sh"), "-c", script}
}

// open connects to the source of Locks, which may have a shorter TTL than the default.
func (w *wrapper) open(locks ...string) (lockSource, error) {
	source, err := openLockSource(w.cmd, w.ttl, locks)
	if c, ok := source.(*takt.Client); ok && !w.cmd.Flags().Changed("grace") {
		w.grace = c.TTL() / 3
		w.supervisor.SetGrace(w.grace)
	}
	return source, err
}

// options are those that every request for the Lock needs.
func (w *wrapper) options() []takt.LockOption {
	return []takt.LockOption{takt.Grace(w.grace), takt.Note(w.note)}
}

// supervise calls body, which obtains Locks, passes them to run, and has given them
// back by the time it returns. A signal outside a run ends its context.
func (w *wrapper) supervise(body func(ctx context.Context) error) (err error) {
	w.supervisor, err = supervise.New(supervise.Config{
		Args: w.args, LookPath: exec.LookPath, Grace: w.grace, LeaveBackground: w.leaveBackground,
		Notice: func(text string) { w.say("%s", text) },
	})
	if err != nil {
		return exitWith(exitCannotRun, err)
	}
	defer w.supervisor.Close()
	ctx := w.supervisor.Context()
	w.cmd.SetContext(ctx)

	err = body(ctx)
	if _, decided := errors.AsType[*exitError](err); decided || err == nil {
		return err
	}
	if start, ok := errors.AsType[*supervise.StartError](err); ok {
		return exitWith(start.Code(), err)
	}
	if interrupted, ok := errors.AsType[supervise.Interrupted](context.Cause(ctx)); ok {
		return exitWith(interrupted.Code(), nil)
	}
	return err
}

const exitCannotRun = 126

// run runs the command, and unlocks l once all its processes are dead. The error is
// a takt.ErrLost if they had to be stopped, and otherwise carries the exit code.
func (w *wrapper) run(l *takt.Lock) error {
	defer l.Unlock()
	token := strconv.FormatUint(l.Token(), 10)
	result, err := w.supervisor.Run((*grant.Lock)(l), []string{
		tokenVariable + "=" + token,
		insideVariable + "=" + strings.TrimSpace(os.Getenv(insideVariable)+" "+token),
	})
	switch {
	case errors.Is(err, supervise.ErrWatchdogDied):
		return fmt.Errorf("%w: %w", takt.ErrLost, err)
	case err != nil:
		return err
	case result.Revoked: // the watchdog may have acted before the Lock noticed
		return cmp.Or(l.Err(), grant.ErrExpired)
	}
	return exitWith(result.Code, nil)
}

func (w *wrapper) say(format string, args ...any) {
	fmt.Fprintf(w.cmd.ErrOrStderr(), "takt: "+format+"\n", args...)
}

// explain is say for what a person likes to know, and cron would mail.
func (w *wrapper) explain(format string, args ...any) {
	if w.watched() {
		w.say(format, args...)
	}
}

func (w *wrapper) watched() bool { return w.verbose || isTerminal(w.cmd.ErrOrStderr()) }
