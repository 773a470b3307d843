//go:build linux

package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"sync/atomic"
	"syscall"
)

// process is a server, a member of an external etcd, or a client. It keeps its
// name, addresses and data through restarts.
type process struct {
	name   string
	args   []string
	data   string // its folder, if it has one
	addr   string // where others reach it
	peer   string // and where the other members of its etcd do
	log    *os.File
	stdout func(io.Reader) // reads what it prints; nil sends that to the log

	pid     atomic.Int64 // 0 while it is down
	os      *os.Process
	ended   chan struct{}
	outcome error
	doomed  bool // a fault gives it reason to end
	leaving bool // it has been told to end
}

func (p *process) String() string { return p.name }

func (p *process) start() error {
	cmd := exec.Command("/proc/self/exe", p.args...)
	cmd.Env = append(os.Environ(), "GORACE=halt_on_error=1")
	// In a group of its own, it does not get the Ctrl-C that ends the suite.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	cmd.Stderr = struct{ io.Writer }{p.log} // a pipe, which still works when its disk is full
	stdout, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	p.os, p.ended, p.doomed, p.leaving = cmd.Process, make(chan struct{}), false, false
	p.pid.Store(int64(cmd.Process.Pid))
	go func() {
		if p.stdout != nil {
			p.stdout(stdout)
		}
		_, _ = io.Copy(p.log, stdout) // the log is only for people
		p.outcome = cmd.Wait()
		p.pid.Store(0)
		close(p.ended)
	}()
	return nil
}

func (p *process) down() bool { return p.pid.Load() == 0 }

// signal does nothing to a process that is down.
func (p *process) signal(s syscall.Signal) {
	if !p.down() {
		_ = p.os.Signal(s) // it may have just ended
	}
}

func (p *process) kill() {
	p.doomed = true
	p.signal(syscall.SIGKILL)
	if p.ended != nil {
		<-p.ended
	}
}

// revive starts a process that a fault has ended. Any other end is a failure.
func (p *process) revive() error {
	if !p.down() {
		return nil
	}
	<-p.ended
	if !p.doomed || p.panicked() {
		text, err := os.ReadFile(p.log.Name())
		if err != nil {
			return err
		}
		return fmt.Errorf("%s ended of its own accord (%v):\n%s", p, p.outcome, text[max(0, len(text)-4000):])
	}
	return p.start()
}

// panicked also covers the race detector. No fault excuses either.
func (p *process) panicked() bool {
	exit, ok := errors.AsType[*exec.ExitError](p.outcome)
	return ok && (exit.ExitCode() == 2 || exit.ExitCode() == 66)
}

// owns reports whether the process has a file open, such as "socket:[1234]".
func (p *process) owns(file string) bool {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", p.pid.Load())) // the pattern is well formed
	for _, descriptor := range descriptors {
		if target, _ := os.Readlink(descriptor); target == file { // it may have been closed since
			return true
		}
	}
	return false
}
