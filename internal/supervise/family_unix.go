//go:build linux || darwin

package supervise

import (
	"errors"
	"slices"
	"syscall"
)

// A family is the command's process group and, on Linux, every other group that its
// descendants have formed, as timeout and shells with job control do. Daemons are the
// descendants that have also left the session.
type family struct {
	leader    int  // the command, whose id is also its group's
	gone      bool // that group has been seen empty, so its id may be reused
	childless bool // the watchdog has no child left
}

// groups lists the groups that still have a process.
func (f *family) groups(daemons bool) []int {
	var groups []int
	if !f.childless {
		groups = descendantGroups(daemons)
	}
	f.gone = f.gone || !groupExists(f.leader)
	if !f.gone && !slices.Contains(groups, f.leader) {
		groups = append(groups, f.leader)
	}
	return groups
}

// signal reaches the command's own group first, as finding the others takes time.
func (f *family) signal(daemons bool, signals ...syscall.Signal) {
	for _, sig := range signals {
		f.signalLeadersGroup(sig)
	}
	for _, group := range f.groups(daemons) {
		if group == f.leader {
			continue
		}
		for _, sig := range signals {
			_ = syscall.Kill(-group, sig) // it may have ended meanwhile
		}
	}
}

func (f *family) signalLeadersGroup(sig syscall.Signal) {
	if !f.gone {
		_ = syscall.Kill(-f.leader, sig)
	}
}

func groupExists(group int) bool { return !errors.Is(syscall.Kill(-group, 0), syscall.ESRCH) }
