//go:build linux

// Package proctest drives real processes and terminals for tests.
package proctest

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"
)

// patience bounds every wait. It is generous because only a failing test uses it up.
const patience = 30 * time.Second

// Parallel lets n tests run at once unless -parallel says otherwise. Call it from
// TestMain where tests spend their time waiting for leases, not computing.
func Parallel(n int) { _ = flag.Set("test.parallel", strconv.Itoa(n)) }

// Await waits for a condition.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > patience {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}

// Dir is a test's working directory, through which it talks to shell scripts.
type Dir struct {
	t    testing.TB
	Path string
	Env  []string // added to the environment of what is started
}

// NewDir makes an empty Dir.
func NewDir(t testing.TB) *Dir { return &Dir{t: t, Path: t.TempDir()} }

// Write creates a file.
func (d *Dir) Write(name, text string) {
	d.t.Helper()
	if err := os.WriteFile(filepath.Join(d.Path, name), []byte(text), 0o755); err != nil {
		d.t.Fatal(err)
	}
}

// Has reports whether a file exists.
func (d *Dir) Has(name string) bool {
	_, err := os.Stat(filepath.Join(d.Path, name))
	return err == nil
}

// Read waits until a file holds whole lines, and returns them without the last newline.
func (d *Dir) Read(name string) (text string) {
	d.t.Helper()
	Await(d.t, "the file "+name, func() (ok bool) {
		b, _ := os.ReadFile(filepath.Join(d.Path, name))
		text, ok = strings.CutSuffix(string(b), "\n")
		return ok
	})
	return text
}

// Number is Read for a file that holds a number.
func (d *Dir) Number(name string) int {
	d.t.Helper()
	n, err := strconv.Atoi(d.Read(name))
	if err != nil {
		d.t.Fatal(err)
	}
	return n
}

// Process is a child in a session of its own, which is killed when the test ends.
type Process struct {
	Pid    int
	t      testing.TB
	cmd    *exec.Cmd
	output buffer
	exited chan struct{}
}

// Start starts a program with no controlling terminal.
func (d *Dir) Start(args ...string) *Process {
	d.t.Helper()
	p := d.command(args)
	p.cmd.Stdout, p.cmd.Stderr = &p.output, &p.output
	p.cmd.WaitDelay = time.Second // a survivor may hold the pipe open
	p.start()
	return p
}

func (d *Dir) command(args []string) *Process {
	cmd := exec.Command(args[0], args[1:]...)
	cmd.Dir = d.Path
	// The race detector would otherwise sleep for a second in each process's exit.
	cmd.Env = append(append(os.Environ(), "GORACE=atexit_sleep_ms=0"), d.Env...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return &Process{t: d.t, cmd: cmd, exited: make(chan struct{})}
}

// hearSignals keeps children from inheriting the signals that nohup, or a script's &, has
// this process ignore.
var hearSignals = sync.OnceFunc(func() {
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
})

func (p *Process) start() {
	hearSignals()
	p.t.Helper()
	if err := p.cmd.Start(); err != nil {
		p.t.Fatal(err)
	}
	p.Pid = p.cmd.Process.Pid
	go func() {
		_ = p.cmd.Wait() // ProcessState tells the outcome
		close(p.exited)
	}()
	p.t.Cleanup(func() {
		for _, pid := range Session(p.Pid) {
			_ = syscall.Kill(pid, syscall.SIGKILL)
		}
		<-p.exited
		if p.t.Failed() {
			p.t.Logf("output of %q:\n%s", p.cmd.Args, p.Output())
		}
	})
}

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.exited:
		return true
	default:
		return false
	}
}

// Wait returns the exit code, which is -1 after a fatal signal.
func (p *Process) Wait() int {
	p.t.Helper()
	Await(p.t, fmt.Sprintf("%q to exit", p.cmd.Args), p.Exited)
	return p.cmd.ProcessState.ExitCode()
}

// WantExit waits for the process to exit with the given code.
func (p *Process) WantExit(code int) {
	p.t.Helper()
	if got := p.Wait(); got != code {
		p.t.Fatalf("%q: %v, want exit status %d", p.cmd.Args, p.cmd.ProcessState, code)
	}
}

// Output is all that the process has printed.
func (p *Process) Output() string { return p.output.String() }

// Signal sends a signal to a process or, by a negative id, to a group.
func Signal(t testing.TB, pid int, sig syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, sig); err != nil {
		t.Fatalf("sending %v to %d: %v", sig, pid, err)
	}
}

// Alive reports whether a process exists and is no zombie.
func Alive(pid int) bool { return !strings.Contains("ZX", stat(pid, stateField)) }

// Stopped reports whether a process is suspended.
func Stopped(pid int) bool { return stat(pid, stateField) == "T" }

// Session lists the processes of a session.
func Session(id int) (pids []int) {
	entries, _ := os.ReadDir("/proc")
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil && stat(pid, sessionField) == strconv.Itoa(id) {
			pids = append(pids, pid)
		}
	}
	return pids
}

const stateField, sessionField = 0, 3 // counted from after the name

func stat(pid, field int) string {
	b, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := bytes.Fields(b[bytes.LastIndexByte(b, ')')+1:])
	if err != nil || len(fields) <= field {
		return ""
	}
	return string(fields[field])
}

type buffer struct {
	mu sync.Mutex
	b  bytes.Buffer
}

func (b *buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.Write(p)
}

func (b *buffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.b.String()
}
