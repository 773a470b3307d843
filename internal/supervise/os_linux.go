package supervise

import (
	"bytes"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strconv"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// executable still works after an upgrade has replaced the file. It also gives the
// watchdog a process name that "killall takt" does not match.
func executable() (string, error) { return "/proc/self/exe", nil }

func commandAttr() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

// adoptOrphans keeps every process that the command starts among this one's descendants.
func adoptOrphans() { _ = unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) }

// descendantGroups lists the process groups of this process's descendants, leaving
// out those in other sessions unless daemons is set.
func descendantGroups(daemons bool) []int {
	children := map[int][]process{}
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if p, ok := readProcess(entry.Name()); ok {
			children[p.parent] = append(children[p.parent], p)
		}
	}
	session, _ := unix.Getsid(0)
	var groups []int
	for queue := children[os.Getpid()]; len(queue) > 0; queue = queue[1:] {
		p := queue[0]
		queue = append(queue, children[p.id]...)
		delete(children, p.id) // the listing is not atomic, so it could hold a cycle
		if daemons || p.session == session {
			groups = append(groups, p.group)
		}
	}
	slices.Sort(groups)
	return slices.Compact(groups)
}

type process struct{ id, parent, group, session int }

func readProcess(name string) (p process, ok bool) {
	id, err := strconv.Atoi(name)
	if err != nil {
		return p, false
	}
	stat, err := os.ReadFile("/proc/" + name + "/stat")
	if err != nil {
		return p, false
	}
	var state string
	afterName := stat[bytes.LastIndexByte(stat, ')')+1:]
	_, err = fmt.Sscan(string(afterName), &state, &p.parent, &p.group, &p.session)
	p.id = id
	return p, err == nil && p.group > 1
}

// A tripwire has the kernel kill the command's group if the wrapper and the watchdog
// both die. It is a pipe of which each holds both ends: when the last holder goes,
// the end that closes first makes the other signal its owner.
type tripwire []int

func newTripwire() (tripwire, error) {
	ends := make([]int, 2)
	return ends, unix.Pipe2(ends, unix.O_CLOEXEC)
}

func (t tripwire) aim(group int) {
	t.set(unix.F_SETSIG, int(unix.SIGKILL))
	t.set(unix.F_SETOWN, -group)
	t.set(unix.F_SETFL, unix.O_ASYNC)
}

func (t tripwire) disarm() { t.set(unix.F_SETFL, 0) }

func (t tripwire) set(command, value int) {
	for _, fd := range t {
		_, _ = unix.FcntlInt(uintptr(fd), command, value)
	}
}

// restoreDefault gives a signal its default action, which signal.Reset does not do
// for the signals of job control.
func restoreDefault(sig syscall.Signal) {
	signal.Ignore(sig)   // so that the next signal.Notify installs Go's handler again
	var action [8]uint64 // a zeroed struct sigaction means SIG_DFL on every architecture
	const sigsetSize = 8
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(&action)), 0, sigsetSize, 0, 0)
}

// raise has a signal take its default action on this process before it returns.
func raise(sig syscall.Signal) {
	restoreDefault(sig)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
}

func foregroundGroup(tty int) (int, error) {
	group, err := unix.IoctlGetUint32(tty, unix.TIOCGPGRP)
	return int(group), err
}
