//go:build linux

package proctest

import (
	"fmt"
	"io"
	"os"
	"regexp"

	"github.com/creack/pty"

	"github.com/takt/takt/internal/testenv"
)

// Keys that a terminal turns into signals.
const (
	CtrlC = "\x03"
	CtrlZ = "\x1a"
)

// Terminal is a process on a pseudo-terminal, with a user at the keyboard.
type Terminal struct {
	*Process
	master *os.File
	seen   int // how much of the output Expect has passed
}

// StartOnTerminal starts a program as the leader of a terminal's session.
func (d *Dir) StartOnTerminal(args ...string) *Terminal {
	d.t.Helper()
	master, slave, err := pty.Open()
	if err != nil {
		d.t.Fatal(err)
	}
	defer slave.Close()
	d.t.Cleanup(func() { _ = master.Close() })
	p := d.command(args)
	p.cmd.Stdin, p.cmd.Stdout, p.cmd.Stderr = slave, slave, slave
	p.cmd.SysProcAttr.Setctty = true
	p.start()
	go func() { _, _ = io.Copy(&p.output, master) }()
	return &Terminal{Process: p, master: master}
}

// Shell starts an interactive bash, and waits for its prompt.
func (d *Dir) Shell() *Terminal {
	d.t.Helper()
	bash := testenv.Program(d.t, "bash")
	t := d.StartOnTerminal("env", "PS1=prompt> ", "HISTFILE=", "LC_ALL=C", bash, "--norc", "--noprofile", "--noediting", "-i")
	t.Prompt()
	return t
}

// Type sends keystrokes.
func (t *Terminal) Type(keys string) {
	t.t.Helper()
	if _, err := t.master.WriteString(keys); err != nil {
		t.t.Fatal(err)
	}
}

// Resize changes the size of the window.
func (t *Terminal) Resize(rows, columns uint16) {
	t.t.Helper()
	if err := pty.Setsize(t.master, &pty.Winsize{Rows: rows, Cols: columns}); err != nil {
		t.t.Fatal(err)
	}
}

// Expect waits for output, after that of the last Expect, that matches a pattern.
func (t *Terminal) Expect(pattern string) {
	t.t.Helper()
	re := regexp.MustCompile(pattern)
	Await(t.t, fmt.Sprintf("%q on the terminal", pattern), func() bool {
		match := re.FindStringIndex(t.Output()[t.seen:])
		if match != nil {
			t.seen += match[1]
		}
		return match != nil
	})
}

// Prompt waits for the shell's prompt.
func (t *Terminal) Prompt() {
	t.t.Helper()
	t.Expect("prompt> ")
}

// WantStatus waits for the shell's prompt, and checks the last command's exit code.
func (t *Terminal) WantStatus(code int) {
	t.t.Helper()
	t.Prompt()
	t.Type("echo status=$?.\n")
	t.Expect(fmt.Sprintf(`status=%d\.`, code))
	t.Prompt()
}
