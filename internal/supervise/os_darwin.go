package supervise

import (
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

func executable() (string, error) { return os.Executable() }

func commandAttr() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }

// macOS cannot keep track of descendants, so the family is the command's group alone.
func adoptOrphans()               {}
func descendantGroups(bool) []int { return nil }

// Nor can it choose the signal that a pipe sends, so the tripwire is empty.
type tripwire []int

func newTripwire() (tripwire, error) { return nil, nil }
func (tripwire) aim(int)             {}
func (tripwire) disarm()             {}

func restoreDefault(sig syscall.Signal) { signal.Reset(sig) }

// raise has a signal take its default action on this process. Go keeps its handler
// for the signals of job control, so SIGSTOP stands in for them, except in the
// session leader's group, where no shell could undo it.
func raise(sig syscall.Signal) {
	if sig == syscall.SIGINT {
		signal.Reset(sig)
		_ = syscall.Kill(os.Getpid(), sig)
		time.Sleep(time.Second) // another thread takes the signal
	} else if session, _ := unix.Getsid(0); session != syscall.Getpgrp() {
		_ = syscall.Kill(os.Getpid(), syscall.SIGSTOP)
	}
}

func foregroundGroup(tty int) (int, error) { return unix.IoctlGetInt(tty, unix.TIOCGPGRP) }
