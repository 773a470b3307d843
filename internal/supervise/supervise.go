// Package supervise runs a command under a lease, so that the command and what it
// started are dead before the lease can pass to anyone else.
//
// Killing the command from the process that holds the lease, the wrapper, is not
// enough: the wrapper may itself be killed or frozen. So on Unix there are three
// processes, each in a process group of its own:
//
//	wrapper       renews the lease, passes on signals, shares the terminal
//	└ watchdog    knows only the lease's latest deadline, and acts ahead of it
//	  └ command
//
// The watchdog is the command's parent, so there is no moment at which the command
// runs unwatched. It is this same executable, diverted by this package's init.
package supervise

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// A Lease is the right to run the command.
type Lease interface {
	// Context ends when the command has to stop.
	Context() context.Context
	// Deadline is the reading of host.Now before which the right cannot pass on.
	Deadline() time.Duration
}

// Config says what to run, and how to stop it.
type Config struct {
	// Args is the program and its arguments. It inherits all open files.
	Args []string
	// LookPath is exec.LookPath. Importing that here would put this package's init, and so
	// the watchdog, behind the initialisers of much of the program.
	LookPath func(name string) (string, error)
	// Grace is how long before the lease's deadline the command gets TERM. KILL
	// follows shortly before that time is up.
	Grace time.Duration
	// LeaveBackground spares the processes that outlive a command that ended by itself.
	LeaveBackground bool
	// Notice shows the user a line of explanation.
	Notice func(text string)
}

// A Result says how a command ended.
type Result struct {
	// Code is the exit code as a shell reports it: 128 + the number of a fatal signal.
	Code int
	// Revoked is set if the command was stopped, or never started, for the lease's sake.
	Revoked bool
}

// A StartError reports a command that could not be executed.
type StartError struct {
	Name string
	Err  error
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot run %q: %v", e.Name, e.Err) }
func (e *StartError) Unwrap() error { return e.Err }

// Code is the shell's exit code for the failure.
func (e *StartError) Code() int {
	if errno, ok := errors.AsType[syscall.Errno](e.Err); ok && !errno.Is(os.ErrNotExist) || errors.Is(e.Err, os.ErrPermission) {
		return 126
	}
	return 127
}

// ErrWatchdogDied reports a command that was killed because it was no longer watched.
var ErrWatchdogDied = errors.New("the watchdog process was killed, so the command was killed too")

// Interrupted is the cause with which a signal ends a Supervisor's context.
type Interrupted struct{ Signal syscall.Signal }

func (e Interrupted) Error() string { return "stopped by a signal: " + e.Signal.String() }

// Code is the shell's exit code for a process that the signal has killed.
func (e Interrupted) Code() int { return 128 + int(e.Signal) }

// A Supervisor runs one command, any number of times but one at a time. From New
// to Close it handles the process's signals, so that none is lost between the wait
// for a lease and the start of the command.
type Supervisor struct {
	config  Config
	ctx     context.Context
	cancel  context.CancelCauseFunc
	signals chan os.Signal
	runner  runner

	mu    sync.Mutex
	relay chan os.Signal // nil unless the command is running
	quit  syscall.Signal // the last signal relayed that asked the command to end
}

// signalBacklog exceeds the number of different signals that are handled.
const signalBacklog = 16

// ahead is what StartAhead has prepared for the next New.
var ahead runner

// StartAhead lets the watchdog start up alongside the rest of the program. It is for an
// init function. If it fails, New tries again and says why.
func StartAhead() { _ = ahead.prepare() }

// New prepares to run a command. Call it before waiting for the lease: the
// watchdog starts up meanwhile.
func New(config Config) (*Supervisor, error) {
	s := &Supervisor{config: config, signals: make(chan os.Signal, signalBacklog)}
	s.runner, ahead = ahead, runner{}
	if err := s.runner.prepare(); err != nil {
		return nil, err
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	notifyUnlessIgnored(s.signals, endingSignals)
	go func() {
		for sig := range s.signals {
			s.route(sig.(syscall.Signal))
		}
	}()
	return s, nil
}

var endingSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

// notifyUnlessIgnored leaves alone what nohup and the like have set, so that the
// command inherits it.
func notifyUnlessIgnored(c chan<- os.Signal, signals []os.Signal) {
	for _, sig := range signals {
		if !signal.Ignored(sig) {
			signal.Notify(c, sig)
		}
	}
}

func (s *Supervisor) route(sig syscall.Signal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.relay == nil {
		s.cancel(Interrupted{sig})
		return
	}
	if sig != syscall.SIGHUP { // which asks many daemons only to reload
		s.quit = sig
	}
	select {
	case s.relay <- sig:
	default: // signals coalesce, as they do in the kernel
	}
}

// Context bounds the wait for a lease. HUP, INT, QUIT or TERM ends it, with the
// cause Interrupted, but never while the command runs: then they are the command's.
func (s *Supervisor) Context() context.Context { return s.ctx }

// SetGrace changes Config.Grace for later runs.
func (s *Supervisor) SetGrace(grace time.Duration) { s.config.Grace = grace }

// Check reports a command that Run would not find.
func (s *Supervisor) Check() error {
	_, err := s.lookPath()
	return err
}

// Run runs the command, with env added to the environment, and returns once it and
// its processes are dead. Only then may the caller give up the lease.
func (s *Supervisor) Run(lease Lease, env []string) (Result, error) {
	path, err := s.lookPath()
	if err != nil {
		return Result{}, err
	}
	relay := make(chan os.Signal, signalBacklog)
	if err := s.beginRelay(relay); err != nil {
		return Result{}, err
	}
	defer s.endRelay()
	if lease.Context().Err() != nil {
		return Result{Revoked: true}, nil
	}
	kept := slices.DeleteFunc(os.Environ(), func(old string) bool {
		name, _, _ := strings.Cut(old, "=")
		return slices.ContainsFunc(env, func(added string) bool { return strings.HasPrefix(added, name+"=") })
	})
	return s.runner.run(s.config, path, append(kept, env...), lease, relay)
}

func (s *Supervisor) beginRelay(relay chan os.Signal) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.relay = relay
	return context.Cause(s.ctx)
}

func (s *Supervisor) endRelay() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.relay = nil
	if s.quit != 0 {
		s.cancel(Interrupted{s.quit})
	}
}

// Close must come last, once the lease has been given up. After Ctrl-C it ends the
// process with that signal, because that alone makes a shell abandon the script or
// loop that it is running.
func (s *Supervisor) Close() {
	var interrupted Interrupted
	errors.As(context.Cause(s.ctx), &interrupted)
	s.runner.close(interrupted.Signal)
	s.cancel(nil)
}

func (s *Supervisor) lookPath() (string, error) {
	name := s.config.Args[0]
	path, err := s.config.LookPath(name)
	if path == "" { // an error beside a path is about a "." in PATH, which is the user's choice
		for errors.Unwrap(err) != nil {
			err = errors.Unwrap(err) // the layers above only repeat the name
		}
		return "", &StartError{name, err}
	}
	return path, nil
}

// checkInterval is the longest sleep between two looks at the lease's clock. Go's
// timers stand still while the computer is suspended, and that clock does not.
const checkInterval = 50 * time.Millisecond
