//go:build linux || darwin

package supervise

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/takt/takt/internal/host"
)

// A runner is the wrapper's side of the arrangement.
type runner struct {
	next *watchdogProcess // started ahead of need; each serves one run

	ran       bool
	fatal     syscall.Signal // what killed the last command, if a signal did
	keyMissed bool           // it had the terminal, so the rest of our job saw no Ctrl-C
}

func (r *runner) prepare() (err error) {
	if r.next != nil {
		return nil
	}
	if r.next, err = startWatchdog(); err != nil {
		return fmt.Errorf("cannot start the watchdog: %w", err)
	}
	return nil
}

func (r *runner) run(config Config, path string, env []string, lease Lease, signals chan os.Signal) (Result, error) {
	if err := r.prepare(); err != nil {
		return Result{}, err
	}
	w := r.next
	r.next = nil
	defer w.close()

	j := newJob(w, signals, func() {
		left := lease.Deadline() - config.Grace - host.Now()
		config.Notice(fmt.Sprintf("a suspended job cannot keep its lock: resume it within %v, or it will be stopped for good",
			max(left, 0).Truncate(100*time.Millisecond)))
	})
	send(w.link, startOrders(config, path, env, lease.Deadline(), j.wantsTerminal)...)
	status, revoked, err := follow(w, j, config, lease)
	hadTerminal := j.end(revoked)

	result := Result{Code: status.ExitStatus(), Revoked: revoked}
	r.ran, r.fatal = true, 0
	if status.Signaled() {
		r.fatal, r.keyMissed = status.Signal(), hadTerminal && !j.relayedInterrupt
		result.Code = Interrupted{r.fatal}.Code()
	}
	return result, err
}

func startOrders(config Config, path string, env []string, deadline time.Duration, foreground bool) []message {
	orders := []message{{kind: orderGrace, number: int64(config.Grace)}, {kind: orderDeadline, number: int64(deadline)}}
	for _, arg := range config.Args {
		orders = append(orders, message{kind: orderArg, text: arg})
	}
	for _, variable := range env {
		orders = append(orders, message{kind: orderEnv, text: variable})
	}
	if config.LeaveBackground {
		orders = append(orders, message{kind: orderLeaveBackground})
	}
	if foreground {
		orders = append(orders, message{kind: orderForeground})
	}
	return append(orders, message{kind: orderStart, text: path})
}

// follow keeps the watchdog informed until it reports the end of the command.
func follow(w *watchdogProcess, j *job, config Config, lease Lease) (status syscall.WaitStatus, revoked bool, err error) {
	ticker := time.NewTicker(checkInterval)
	defer ticker.Stop()
	lost := lease.Context().Done()
	var deadline time.Duration
	for {
		select {
		case <-ticker.C:
		case <-lost:
			lost = nil
			send(w.link, message{kind: orderRevoke})
		case sig := <-j.signals:
			j.signalled(sig.(syscall.Signal))
		case m, ok := <-w.reports:
			if !ok {
				killGroup(j.group, config.Grace)
				return 0, true, ErrWatchdogDied
			}
			switch m.kind {
			case reportStarted:
				j.group = int(m.number)
			case reportFailed:
				return 0, false, &StartError{config.Args[0], syscall.Errno(m.number)}
			case reportStopped:
				if !revoked { // else it is about to be killed, and we must stay awake to unlock
					j.commandStopped(syscall.Signal(m.number))
				}
			case reportRevoked:
				revoked = true
			case reportLeftovers:
				config.Notice("the command has ended; stopping the processes that it left in the background")
			case reportEnded:
				return syscall.WaitStatus(m.number), revoked, nil
			default:
			}
		}
		if latest := lease.Deadline(); latest != deadline {
			deadline = latest
			send(w.link, message{kind: orderDeadline, number: int64(deadline)})
		}
	}
}

// killGroup does the work of a dead watchdog. The wait is bounded because nobody may
// be left to reap the group's zombies.
func killGroup(group int, patience time.Duration) {
	if group == 0 {
		return
	}
	for start := time.Now(); time.Since(start) < patience; time.Sleep(time.Millisecond) {
		if errors.Is(syscall.Kill(-group, syscall.SIGKILL), syscall.ESRCH) {
			return
		}
	}
}

// close ends the process with INT if Ctrl-C has killed the command or ended the wait.
func (r *runner) close(interrupt syscall.Signal) {
	if r.next != nil {
		r.next.close()
	}
	if r.ran {
		interrupt = r.fatal
	}
	if interrupt == syscall.SIGINT && underShellInForeground() {
		if r.keyMissed {
			signalRestOfJob(syscall.SIGINT)
		}
		raise(syscall.SIGINT)
	}
}

// A watchdogProcess is the wrapper's handle on a watchdog.
type watchdogProcess struct {
	link     *os.File
	reports  <-chan message
	tripwire tripwire
}

func startWatchdog() (*watchdogProcess, error) {
	path, err := executable()
	if err != nil {
		return nil, err
	}
	ours, theirs, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer syscall.Close(theirs)
	w := &watchdogProcess{link: os.NewFile(uintptr(ours), "link")}
	if w.tripwire, err = newTripwire(); err != nil {
		_ = w.link.Close()
		return nil, err
	}
	files := append([]int{theirs}, w.tripwire...)
	args := []string{watchdogName}
	for _, fd := range files {
		args = append(args, strconv.Itoa(fd))
	}
	pid, err := syscall.ForkExec(path, args, &syscall.ProcAttr{
		Env: os.Environ(), Files: inheritedWith(files), Sys: &syscall.SysProcAttr{Setpgid: true},
	})
	if err != nil {
		w.close()
		return nil, err
	}
	go keepAwake(pid)
	w.reports = receive(w.link)
	return w, nil
}

func socketPair() (ours, theirs int, err error) {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	ends, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		return 0, 0, err
	}
	syscall.CloseOnExec(ends[0])
	syscall.CloseOnExec(ends[1])
	return ends[0], ends[1], syscall.SetNonblock(ends[0], true) // so that Close ends a Read
}

// inheritedWith lists a child's files so that each keeps its number. Renumbering ours
// from 3 up would displace what the user has opened there for the command.
func inheritedWith(ours []int) []uintptr {
	files := make([]uintptr, slices.Max(ours)+1)
	for fd := range files {
		files[fd] = uintptr(fd)
		flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
		if (err != nil || flags&unix.FD_CLOEXEC != 0) && !slices.Contains(ours, fd) {
			files[fd] = ^uintptr(0) // closed
		}
	}
	return files
}

// keepAwake resumes the watchdog whenever someone stops it, and reaps it in the end.
func keepAwake(pid int) {
	for status := range reap(pid, pid) {
		if _, stopped := stopSignal(status); !stopped {
			return
		}
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
}

func (w *watchdogProcess) close() {
	_ = w.link.Close()
	for _, fd := range w.tripwire {
		_ = syscall.Close(fd)
	}
}
