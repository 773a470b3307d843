package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"
)

// process is a program that runs until it is stopped.
type process struct {
	cmd     *exec.Cmd
	log     string
	ended   chan struct{}
	stopped bool
}

// start runs cmd until the rig closes. Output that cmd does not direct elsewhere
// goes to a log, which is shown if the process fails.
func (r *rig) start(cmd *exec.Cmd) (*process, error) {
	dir, err := r.tempDir("log")
	if err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if cmd.Stdout == nil {
		cmd.Stdout = log
	}
	if cmd.Stderr == nil {
		cmd.Stderr = log
	}
	dieWithParent(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{cmd: cmd, log: log.Name(), ended: make(chan struct{})}
	go func() {
		_ = cmd.Wait() // failure reads cmd.ProcessState
		close(p.ended)
	}()
	r.processes = append(r.processes, p)
	return p, nil
}

// stop interrupts the process, and kills it if that is not enough.
func (p *process) stop() {
	p.stopped = true
	_ = p.cmd.Process.Signal(os.Interrupt) // it may have ended already
	defer time.AfterFunc(2*time.Second, func() { _ = p.cmd.Process.Kill() }).Stop()
	<-p.ended
}

func (p *process) kill() {
	p.stopped = true
	_ = p.cmd.Process.Kill() // it may have ended already
	<-p.ended
}

// restart kills the process, if it still runs, and starts its like.
func (r *rig) restart(p *process) (*process, error) {
	p.kill()
	cmd := exec.Command(p.cmd.Path, p.cmd.Args[1:]...)
	cmd.Env = p.cmd.Env
	return r.start(cmd)
}

// failure is nil unless the process has ended badly without being stopped.
func (p *process) failure() error {
	select {
	case <-p.ended:
	default:
		return nil
	}
	if p.stopped || p.cmd.ProcessState.Success() {
		return nil
	}
	log, err := os.ReadFile(p.log)
	if err != nil {
		return err
	}
	return fmt.Errorf("%v: %v\n%s", p.cmd, p.cmd.ProcessState, log[max(0, len(log)-2000):])
}

// output runs a command to its end. Its error includes what the command said.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%v: %w\n%s", cmd, err, &stderr)
	}
	return string(stdout), nil
}
