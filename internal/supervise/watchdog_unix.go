//go:build linux || darwin

package supervise

import (
	"errors"
	"os"
	"os/signal"
	"strconv"
	"syscall"
	"time"

	"github.com/takt/takt/internal/host"
)

// watchdogName is the argv[0] that makes this executable a watchdog. The numbers of
// its files follow: the link to the wrapper, then the tripwire.
const watchdogName = "takt-watchdog"

// Diverting here, and not in main, skips the initialisers of most of the program,
// which cost more than all else that the watchdog does. It also keeps the watchdog
// on the main thread, whose life the command's is tied to.
func init() {
	if len(os.Args) < 2 || os.Args[0] != watchdogName {
		return
	}
	var files []int
	for _, arg := range os.Args[1:] {
		fd, err := strconv.Atoi(arg)
		if err != nil {
			os.Exit(2)
		}
		syscall.CloseOnExec(fd)
		files = append(files, fd)
	}
	w := watchdog{link: os.NewFile(uintptr(files[0]), "link"), tripwire: files[1:]}
	w.run()
	syscall.Exit(0)
}

// linger is how long the processes that outlive a command have to finish by
// themselves: a tee may be flushing, or a daemon about to leave the session.
const linger = 500 * time.Millisecond

// killMargin is the part of the grace that is kept for KILL to be sent and take effect.
func killMargin(grace time.Duration) time.Duration { return min(grace/4, 500*time.Millisecond) }

const never = time.Duration(1<<63 - 1)

// A watchdog starts one command and sees it dead before the deadline. It writes
// nothing to the user's files, because that could block.
type watchdog struct {
	link     *os.File
	tripwire tripwire

	args, env       []string
	grace           time.Duration
	leaveBackground bool
	foreground      bool
	deadline        time.Duration

	family   family
	orphaned bool          // the wrapper is dead
	revoked  bool          // the lease is over, or about to be
	termedAt time.Duration // when TERM was sent, or never
	exitedAt time.Duration // when the command itself ended, or never
	status   syscall.WaitStatus

	stopsUnheard int // reported since the wrapper last showed life
}

// maxStopsUnheard keeps a frozen wrapper's link from filling up and blocking the watchdog.
const maxStopsUnheard = 16

func (w *watchdog) run() {
	w.termedAt, w.exitedAt = never, never
	wrapperGroup, _ := syscall.Getpgid(os.Getppid())
	adoptOrphans()
	orders := receive(w.link)
	path, ok := w.awaitStart(orders)
	if !ok {
		return
	}
	if host.Now() >= w.deadline-w.grace { // the wrapper was held up on its way here
		send(w.link, message{kind: reportRevoked}, message{kind: reportEnded})
		return
	}
	pid, err := w.start(path)
	if err != nil {
		errno := syscall.EINVAL
		errors.As(err, &errno)
		send(w.link, message{kind: reportFailed, number: int64(errno)})
		return
	}
	w.family.leader = pid
	w.tripwire.aim(pid)
	// Not sooner, or the command would inherit this.
	signal.Ignore(endingSignals...)
	signal.Ignore(stopSignals...)
	send(w.link, message{kind: reportStarted, number: int64(pid)})

	w.watch(orders)
	w.tripwire.disarm()
	send(w.link, message{kind: reportEnded, number: int64(w.status)})
	if w.orphaned { // a script that goes on after the wrapper's death needs the terminal back
		if tty, ok := openTerminal(); ok && tty.owner() == pid {
			tty.setOwner(wrapperGroup)
		}
	}
}

func (w *watchdog) awaitStart(orders <-chan message) (path string, ok bool) {
	for m := range orders {
		if m.kind == orderStart {
			return m.text, true
		}
		w.obey(m)
	}
	return "", false
}

func (w *watchdog) obey(m message) {
	w.stopsUnheard = 0
	switch m.kind {
	case orderArg:
		w.args = append(w.args, m.text)
	case orderEnv:
		w.env = append(w.env, m.text)
	case orderGrace:
		w.grace = time.Duration(m.number)
	case orderLeaveBackground:
		w.leaveBackground = true
	case orderForeground:
		w.foreground = true
	case orderDeadline:
		w.deadline = time.Duration(m.number)
	case orderSignal:
		w.relay(syscall.Signal(m.number))
	case orderRevoke:
		w.revoke()
	default:
	}
}

func (w *watchdog) start(path string) (pid int, err error) {
	attr := &syscall.ProcAttr{Env: w.env, Files: []uintptr{0, 1, 2}, Sys: commandAttr()}
	if w.foreground {
		if tty, ok := openTerminal(); ok {
			defer tty.close()
			attr.Sys.Foreground, attr.Sys.Ctty = true, int(tty)
		}
	}
	pid, err = syscall.ForkExec(path, w.args, attr)
	if errors.Is(err, syscall.ENOEXEC) { // a script with no #! line, which execvp would run too
		return syscall.ForkExec("/bin/sh", append([]string{"sh", path}, w.args[1:]...), attr)
	}
	return pid, err
}

// watch returns when nothing is left that has to die.
func (w *watchdog) watch(orders <-chan message) {
	changes := reap(anyChild, w.family.leader)
	timer := time.NewTimer(0)
	for {
		select {
		case m, ok := <-orders:
			if !ok {
				orders, w.orphaned = nil, true
				m.kind = orderRevoke
			}
			w.obey(m)
		case status, ok := <-changes:
			if ok {
				w.commandChanged(status)
				break
			}
			changes, w.family.childless = nil, true
			if w.finished() {
				return
			}
		case <-timer.C:
			if w.finished() {
				return
			}
		}
		if w.leaveBackground && w.exitedAt != never && !w.revoked {
			return
		}
		timer.Reset(w.enforce())
	}
}

func (w *watchdog) finished() bool {
	return w.exitedAt != never && len(w.family.groups(w.revoked)) == 0
}

func (w *watchdog) commandChanged(status syscall.WaitStatus) {
	if sig, ok := stopSignal(status); ok {
		if w.stopsUnheard++; w.stopsUnheard <= maxStopsUnheard {
			send(w.link, message{kind: reportStopped, number: int64(sig)})
		}
		return
	}
	w.status, w.exitedAt = status, host.Now()
}

func (w *watchdog) relay(sig syscall.Signal) {
	switch {
	case sig != syscall.SIGUSR1 && sig != syscall.SIGUSR2:
		w.family.signalLeadersGroup(sig)
	case w.exitedAt == never: // these mean something to one program, and would kill its helpers
		_ = syscall.Kill(w.family.leader, sig)
	}
}

func (w *watchdog) revoke() {
	if !w.revoked && w.exitedAt == never {
		w.revoked = true
		send(w.link, message{kind: reportRevoked})
	}
}

// enforce sends the signals that are due, and says when to look again.
func (w *watchdog) enforce() time.Duration {
	now := host.Now()
	if w.termedAt == never {
		termAt := w.deadline - w.grace
		if now >= termAt {
			w.revoke()
		}
		if w.exitedAt != never {
			termAt = min(termAt, w.exitedAt+linger)
		}
		if now < termAt && !w.revoked {
			return w.pause(termAt - now)
		}
		if !w.revoked {
			send(w.link, message{kind: reportLeftovers})
		}
		w.termedAt = now
		if now < w.killAt() {
			w.family.signal(w.revoked, syscall.SIGTERM, syscall.SIGCONT)
			now = host.Now()
		}
	}
	if now < w.killAt() {
		return w.pause(w.killAt() - now)
	}
	w.family.signal(w.revoked, syscall.SIGKILL)
	return w.pause(never)
}

func (w *watchdog) killAt() time.Duration {
	return min(w.termedAt+w.grace, w.deadline) - killMargin(w.grace)
}

// pause shortens a sleep. Once the command has ended there may be processes to wait
// for whose end no one reports.
func (w *watchdog) pause(d time.Duration) time.Duration {
	if w.exitedAt != never {
		return min(d, checkInterval/4)
	}
	return min(d, checkInterval)
}

const anyChild = -1

// reap collects the given child, or any. It delivers what happens to command, and closes the
// channel when no such child is left.
func reap(which, command int) <-chan syscall.WaitStatus {
	changes := make(chan syscall.WaitStatus, 1)
	go func() {
		defer close(changes)
		for {
			var status syscall.WaitStatus
			pid, err := syscall.Wait4(which, &status, syscall.WUNTRACED, nil)
			if err != nil && !errors.Is(err, syscall.EINTR) {
				return
			}
			if pid == command {
				changes <- status
			}
		}
	}()
	return changes
}

// stopSignal stands in for WaitStatus.StopSignal, which on macOS denies SIGSTOP.
func stopSignal(status syscall.WaitStatus) (syscall.Signal, bool) {
	return syscall.Signal(status >> 8 & 0xff), !status.Exited() && !status.Signaled()
}
