//go:build linux || darwin

package supervise

import (
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// A job makes two process groups look like the one job that the user's shell started.
//
// The command needs a group of its own, so that it can be killed without its
// neighbours in a pipeline or script. But a terminal belongs to one group at a time.
// So it goes to whichever last tried to use it, which the kernel reports with TTIN or
// TTOU, and what the keyboard sends to one group is passed on to the other.
type job struct {
	watchdog      *watchdogProcess
	signals       chan os.Signal
	beforeSuspend func()
	group         int // the command's; 0 until it has started

	tty           terminal
	modes         *term.State // the terminal's, from before the command had it
	wantsTerminal bool        // the command gets the terminal whenever the job has it

	relayedStop      bool // the rest of our group has had the signal that is stopping the command
	relayedInterrupt bool
}

var (
	stopSignals  = []os.Signal{syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU}
	otherSignals = []os.Signal{syscall.SIGCONT, syscall.SIGWINCH, syscall.SIGUSR1, syscall.SIGUSR2}
)

func newJob(w *watchdogProcess, signals chan os.Signal, beforeSuspend func()) *job {
	j := &job{watchdog: w, signals: signals, beforeSuspend: beforeSuspend}
	j.tty, _ = openTerminal()
	if j.inForeground() {
		j.modes, _ = term.GetState(int(j.tty))
		j.wantsTerminal = aloneInJob()
	}
	signal.Notify(signals, stopSignals...)
	signal.Notify(signals, otherSignals...)
	return j
}

// aloneInJob tells a simple command at the prompt from part of a script or pipeline.
func aloneInJob() bool {
	for _, f := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := f.Stat(); err == nil && info.Mode()&(os.ModeNamedPipe|os.ModeSocket) != 0 {
			return false
		}
	}
	return syscall.Getpgrp() == os.Getpid()
}

func (j *job) inForeground() bool       { return j.tty.owner() == syscall.Getpgrp() }
func (j *job) commandHasTerminal() bool { return j.group != 0 && j.tty.owner() == j.group }

func (j *job) relay(sig syscall.Signal) {
	send(j.watchdog.link, message{kind: orderSignal, number: int64(sig)})
}

func needsTerminal(sig syscall.Signal) bool { return sig == syscall.SIGTTIN || sig == syscall.SIGTTOU }

// signalled handles a signal sent to the wrapper.
func (j *job) signalled(sig syscall.Signal) {
	switch {
	case sig == syscall.SIGCONT:
		j.resume()
	case needsTerminal(sig) && (j.commandHasTerminal() || j.inForeground()): // a neighbour, such as a pager
		j.wantsTerminal = false
		j.giveTerminal(syscall.Getpgrp())
		_ = syscall.Kill(0, syscall.SIGCONT)
	default:
		j.relayedStop = j.relayedStop || sig == syscall.SIGTSTP || needsTerminal(sig)
		j.relayedInterrupt = j.relayedInterrupt || sig == syscall.SIGINT
		j.relay(sig)
	}
}

// commandStopped handles the suspension of the command. One that does not come from
// job control, a debugger's for instance, leaves the wrapper awake and the lease alive.
func (j *job) commandStopped(sig syscall.Signal) {
	switch {
	case needsTerminal(sig):
		j.wantsTerminal = j.wantsTerminal || !j.relayedStop
		if j.inForeground() || j.commandHasTerminal() {
			j.resume()
		} else if j.tty != noTerminal || j.relayedStop {
			j.suspend(sig) // until fg sends CONT
		}
	case j.relayedStop || j.commandHasTerminal():
		j.suspend(syscall.SIGTSTP)
		j.resume() // no CONT comes if the kernel dropped the signal for want of a shell
	}
}

// suspend stops the wrapper's group, which is how the shell learns that the job has stopped.
func (j *job) suspend(sig syscall.Signal) {
	if j.commandHasTerminal() {
		j.giveTerminal(syscall.Getpgrp())
	}
	if underShellInForeground() {
		j.beforeSuspend()
	}
	if !j.relayedStop {
		signalRestOfJob(sig)
	}
	raise(sig)
	signal.Notify(j.signals, sig)
}

func (j *job) resume() {
	j.relayedStop = false
	if j.wantsTerminal && j.group != 0 && j.inForeground() {
		j.giveTerminal(j.group)
	}
	j.relay(syscall.SIGCONT)
}

func (j *job) giveTerminal(group int) {
	signal.Ignore(syscall.SIGTTOU) // which is the penalty for doing this from the background
	j.tty.setOwner(group)
	signal.Notify(j.signals, syscall.SIGTTOU)
}

// end takes the terminal back, and says whether the command had it. A command that
// was revoked may have had no chance to leave raw mode.
func (j *job) end(revoked bool) (hadTerminal bool) {
	owner := j.tty.owner()
	hadTerminal = j.wantsTerminal && owner > 0 && (owner == j.group || !groupExists(owner))
	if hadTerminal {
		j.giveTerminal(syscall.Getpgrp())
		if revoked && j.modes != nil {
			_ = term.Restore(int(j.tty), j.modes)
		}
	}
	for _, sig := range stopSignals {
		restoreDefault(sig.(syscall.Signal))
	}
	signal.Stop(j.signals)
	j.tty.close()
	return hadTerminal
}

// signalRestOfJob signals the wrapper's group, and leaves the wrapper ignoring the signal.
func signalRestOfJob(sig syscall.Signal) {
	signal.Ignore(sig)
	_ = syscall.Kill(0, sig)
}

// underShellInForeground reports whether the keyboard signals this process, and
// something above it in the session is there to see what becomes of it.
func underShellInForeground() bool {
	tty, _ := openTerminal()
	defer tty.close()
	session, _ := unix.Getsid(0)
	return tty.owner() == syscall.Getpgrp() && session != os.Getpid()
}

// A terminal is a file descriptor of the controlling terminal, or noTerminal.
type terminal int

const noTerminal terminal = -1

func openTerminal() (terminal, bool) {
	fd, err := syscall.Open("/dev/tty", syscall.O_RDWR|syscall.O_CLOEXEC|syscall.O_NONBLOCK, 0)
	if err != nil {
		return noTerminal, false
	}
	return terminal(fd), true
}

// owner returns the foreground process group, or -1.
func (t terminal) owner() int {
	group, err := foregroundGroup(int(t))
	if err != nil {
		return -1
	}
	return group
}

func (t terminal) setOwner(group int) { _ = unix.IoctlSetPointerInt(int(t), unix.TIOCSPGRP, group) }

func (t terminal) close() {
	if t != noTerminal {
		_ = syscall.Close(int(t))
	}
}
