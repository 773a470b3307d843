//go:build linux

package supervise

import (
	"syscall"
	"testing"

	"github.com/takt/takt/internal/proctest"
)

// Scripts for the command. They start no child, because a shell that is stopped in
// the middle of vfork hangs.
const (
	echoLines = `echo $$ >command; echo ready; while read line && [ "$line" != end ]; do echo "got $line"; done`
	idle      = `echo $$ >command; echo ready; exec sleep 100`
)

// placements are the ways in which a wrapper may sit in the shell's job.
var placements = map[string]string{
	"alone":    "wrap sh job",
	"pipeline": "set -o pipefail; wrap sh job | cat",
	"script":   "bash -c 'wrap sh job; exit $?'",
	"nested":   "wrap wrap sh job",
}

func eachPlacement(t *testing.T, job string, test func(*testing.T, *proctest.Dir, *proctest.Terminal)) {
	t.Parallel()
	for name, line := range placements {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, sh := typeAtPrompt(t, job, line)
			sh.Expect("ready")
			test(t, dir, sh)
		})
	}
}

func typeAtPrompt(t *testing.T, job, line string) (*proctest.Dir, *proctest.Terminal) {
	dir := proctest.NewDir(t)
	dir.Write("job", job)
	sh := dir.Shell()
	sh.Type(line + "\n")
	return dir, sh
}

func converse(sh *proctest.Terminal, line string) {
	sh.Type(line + "\n")
	sh.Expect("got " + line)
}

func suspendJob(t *testing.T, dir *proctest.Dir, sh *proctest.Terminal) {
	t.Helper()
	sh.Type(proctest.CtrlZ)
	sh.Expect("Stopped")
	sh.Prompt()
	command := dir.Number("command")
	proctest.Await(t, "the command to stop", func() bool { return proctest.Stopped(command) })
}

func TestReadSuspendAndResume(t *testing.T) {
	eachPlacement(t, echoLines, func(t *testing.T, dir *proctest.Dir, sh *proctest.Terminal) {
		for range 2 {
			converse(sh, "one")
			suspendJob(t, dir, sh)
			sh.Type("fg\n")
		}
		converse(sh, "two")
		sh.Type("end\n")
		sh.WantStatus(0)
	})
}

func TestSuspendAndInterruptWithoutReading(t *testing.T) {
	eachPlacement(t, idle, func(t *testing.T, dir *proctest.Dir, sh *proctest.Terminal) {
		suspendJob(t, dir, sh)
		sh.Type("fg\n")
		command := dir.Number("command")
		proctest.Await(t, "the command to go on", func() bool { return !proctest.Stopped(command) })
		sh.Type(proctest.CtrlC)
		sh.WantStatus(130)
	})
}

func TestResize(t *testing.T) {
	const job = `trap 'echo resized' WINCH; sleep 100 & echo ready; wait; kill $!`
	eachPlacement(t, job, func(_ *testing.T, _ *proctest.Dir, sh *proctest.Terminal) {
		sh.Resize(50, 100)
		sh.Expect("resized")
	})
}

func TestInterruptEndsALoop(t *testing.T) {
	t.Parallel()
	const loop = "for i in 1 2; do wrap sh job; : >went-on; done"
	for name, c := range map[string]struct{ job, line string }{
		"at the prompt":        {idle, loop},
		"in a script":          {idle, "bash -c '" + loop + "'"},
		"in a script, reading": {echoLines, "bash -c '" + loop + "'"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, sh := typeAtPrompt(t, c.job, c.line)
			sh.Expect("ready")
			if c.job == echoLines {
				converse(sh, "one")
			}
			sh.Type(proctest.CtrlC)
			sh.WantStatus(130)
			if dir.Has("went-on") {
				t.Error("the loop went on")
			}
		})
	}
}

func TestBackgroundJobStopsForInput(t *testing.T) {
	t.Parallel()
	_, sh := typeAtPrompt(t, echoLines, "set -b; wrap sh job &")
	sh.Expect("Stopped")
	sh.Type("fg\n")
	converse(sh, "one")
}

func TestNeighbourReadsTheTerminal(t *testing.T) {
	t.Parallel()
	const pager = `sh -c 'read first; read key </dev/tty; echo "got $first $key"'`
	_, sh := typeAtPrompt(t, `read line; echo "$line"; exec sleep 100`, "wrap sh job | "+pager)
	sh.Type("one\ntwo\n")
	sh.Expect("got one two")
}

func TestScriptGetsTheTerminalBack(t *testing.T) {
	t.Parallel()
	dir := proctest.NewDir(t)
	dir.Write("job", echoLines)
	sh := dir.StartOnTerminal("sh", "-c", `wrap sh job; read line; echo "script got $line"`)
	converse(sh, "one")
	sh.Type("end\ntwo\n")
	sh.Expect("script got two")
}

// As under "ssh -t host takt lock ...", where nothing could resume a stopped job.
func TestNoShell(t *testing.T) {
	t.Parallel()
	dir := proctest.NewDir(t)
	tty := dir.StartOnTerminal("wrap", "sh", "-c", echoLines)
	converse(tty, "one")
	tty.Type(proctest.CtrlZ)
	converse(tty, "two")
	tty.Type(proctest.CtrlC)
	tty.WantExit(128 + int(syscall.SIGINT))
}

func TestSuspendedPastTheDeadline(t *testing.T) {
	t.Parallel()
	dir, sh := typeAtPrompt(t, idle, "wrap -ttl 4s -grace 1s sh job")
	sh.Expect("ready")
	sh.Type(proctest.CtrlZ)
	sh.Expect("cannot keep its lock")
	sh.Prompt()
	command := dir.Number("command")
	proctest.Await(t, "the command to die", func() bool { return !proctest.Alive(command) })
	sh.Type("fg\n")
	sh.WantStatus(exitRevoked)
}

func TestRevokedCommandLeavesTheTerminalUsable(t *testing.T) {
	t.Parallel()
	dir, sh := typeAtPrompt(t, "stty raw -echo; "+idle, `before=$(stty -g); wrap sh job; test "$before" = "$(stty -g)"`)
	sh.Expect("ready")
	dir.Write("evict", "")
	sh.WantStatus(0)
}
