//go:build linux

package supervise

import (
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/proctest"
)

func TestPassesThrough(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		script, output string
		code           int
	}{
		"arguments":       {`wrap printf '[%s]' '' 'a b' -- "$(printf '\377')"`, "[][a b][--][\xff]", 0},
		"long argument":   {`wrap sh -c 'echo ${#0}' "$(printf %0100000d 0)"`, "100000\n", 0},
		"environment":     {`ADDED=old KEPT=kept wrap env | grep -E '^(ADDED|KEPT)=' | sort`, "ADDED=new\nKEPT=kept\n", 0},
		"streams":         {`echo in | wrap sh -c 'cat; echo err >&2' 2>e; cat e`, "in\nerr\n", 0},
		"other files":     {`echo 3 >a; echo 9 >b; wrap sh -c 'cat <&3; cat <&9' 3<a 9<b`, "3\n9\n", 0},
		"no extra files":  {`ls /proc/self/fd >a; wrap ls /proc/self/fd | diff a -`, "", 0},
		"signal settings": {`trap '' HUP; g='grep ^Sig[IB] /proc/self/status'; $g >a; wrap $g | diff a -`, "", 0},
		"exit code":       {`wrap sh -c 'exit 42'`, "", 42},
		"fatal signal":    {`wrap sh -c 'kill -KILL $$'`, "", 137},
		"no #! line":      {`echo 'echo $1' >s; chmod +x s; wrap ./s ran`, "ran\n", 0},
		"not found":       {`wrap no-such`, `cannot run "no-such": executable file not found in $PATH` + "\n", 127},
		"no interpreter":  {`echo '#!/no/such' >s; chmod +x s; wrap ./s`, `cannot run "./s": no such file or directory` + "\n", 127},
		"not executable":  {`: >s; wrap ./s`, `cannot run "./s": permission denied` + "\n", 126},
		"lease too short": {`wrap -ttl 1s -grace 1s echo ran`, "revoked: <nil>\n", exitRevoked},
	} {
		t.Run(name, func(t *testing.T) {
			p := proctest.NewDir(t).Start("sh", "-c", c.script)
			p.WantExit(c.code)
			if p.Output() != c.output {
				t.Errorf("printed %q, want %q", p.Output(), c.output)
			}
		})
	}
}

func TestSignalsReachTheCommand(t *testing.T) {
	t.Parallel()
	dir := proctest.NewDir(t)
	p := dir.Start("wrap", "-grace", "1ms", "sh", "-c", `
		for s in HUP INT QUIT TERM USR1 USR2; do trap "echo >$s" $s; done
		ulimit -c 0; echo >ready; until [ -e finish ]; do sleep 0.02; done; exit 3`)
	dir.Read("ready")
	for name, sig := range map[string]syscall.Signal{
		"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT,
		"TERM": syscall.SIGTERM, "USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2,
	} {
		proctest.Signal(t, p.Pid, sig)
		dir.Read(name)
	}
	dir.Write("finish", "")
	p.WantExit(3)
}

func TestSignalEndsTheWait(t *testing.T) {
	t.Parallel()
	dir := proctest.NewDir(t)
	p := dir.Start("wrap", "-wait", "touch", "ran")
	proctest.Await(t, "the wait", func() bool { return p.Output() != "" })
	proctest.Signal(t, p.Pid, syscall.SIGTERM)
	p.WantExit(128 + int(syscall.SIGTERM))
	proctest.Await(t, "the watchdog to leave", func() bool { return !slices.ContainsFunc(proctest.Session(p.Pid), proctest.Alive) })
	if dir.Has("ran") {
		t.Error("the command ran")
	}
}

// stubborn notes TERM and carries on. It has a child that ignores TERM, another in a
// group of its own, and a daemon.
const stubborn = `
	trap 'echo >termed' TERM
	(trap '' TERM; exec sleep 100) & echo $! >child
	timeout 100 sh -c 'trap "" TERM; echo $$ >regrouped; exec sleep 100' &
	setsid sh -c 'trap "" TERM; echo $$ >daemon; exec sleep 10' &
	echo $PPID >watchdog; echo $$ >command
	while :; do sleep 100 & wait $!; done`

func TestDeadBeforeTheDeadline(t *testing.T) {
	t.Parallel()
	const ttl = 4 * time.Second
	type target int
	const wrapper, wrapperGroup, watchdog target = 0, 1, 2
	type blow struct {
		to  target
		sig syscall.Signal
	}
	for name, c := range map[string]struct {
		file     string
		blows    []blow
		abrupt   bool // only KILL is sent, and only to the command's own group
		survives bool // the wrapper does, and reports the loss
	}{
		"cut off":         {file: "cutoff", survives: true},
		"evicted":         {file: "evict", survives: true},
		"killed":          {blows: []blow{{wrapper, syscall.SIGKILL}}},
		"group killed":    {blows: []blow{{wrapperGroup, syscall.SIGKILL}}},
		"frozen":          {blows: []blow{{wrapper, syscall.SIGSTOP}}, survives: true},
		"group frozen":    {blows: []blow{{wrapperGroup, syscall.SIGSTOP}}, survives: true},
		"watchdog frozen": {file: "cutoff", blows: []blow{{watchdog, syscall.SIGSTOP}}, survives: true},
		"watchdog killed": {blows: []blow{{watchdog, syscall.SIGKILL}}, abrupt: true, survives: true},
		"both killed": {
			blows:  []blow{{wrapper, syscall.SIGSTOP}, {watchdog, syscall.SIGKILL}, {wrapper, syscall.SIGKILL}},
			abrupt: true,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := proctest.NewDir(t)
			p := dir.Start("wrap", "-ttl", ttl.String(), "sh", "-c", stubborn)
			doomed := []int{dir.Number("command"), dir.Number("child"), dir.Number("regrouped"), dir.Number("daemon")}
			if c.abrupt {
				proctest.Signal(t, doomed[3], syscall.SIGKILL) // the session's clean-up would miss it
				doomed = doomed[:2]
			}
			ids := map[target]int{wrapper: p.Pid, wrapperGroup: -p.Pid, watchdog: dir.Number("watchdog")}
			for _, b := range c.blows {
				proctest.Signal(t, ids[b.to], b.sig)
				if b.sig == syscall.SIGSTOP && b.to != watchdog {
					proctest.Await(t, "the wrapper to stop", func() bool { return proctest.Stopped(p.Pid) })
				}
			}
			if c.file != "" {
				dir.Write(c.file, "")
			}
			wantDeadBy(t, host.Now()+ttl, doomed)
			if !c.abrupt && !dir.Has("termed") {
				t.Error("no TERM came before the KILL")
			}
			if c.survives {
				_ = syscall.Kill(p.Pid, syscall.SIGCONT)
				p.WantExit(exitRevoked)
			}
		})
	}
}

func wantDeadBy(t *testing.T, deadline time.Duration, pids []int) {
	t.Helper()
	proctest.Await(t, "the command to die", func() bool {
		late := host.Now() > deadline // read first, so that a slow test cannot cause a failure
		alive := slices.IndexFunc(pids, proctest.Alive)
		if late && alive >= 0 {
			t.Fatalf("process %d of %v outlived the deadline", pids[alive], pids)
		}
		return alive < 0
	})
}

// Whenever the wrapper dies, the command has either not started or is watched.
func TestKilledWhileStarting(t *testing.T) {
	t.Parallel()
	dir := proctest.NewDir(t)
	for delay := time.Millisecond; !dir.Has("started"); delay += delay / 8 {
		p := dir.Start("wrap", "sh", "-c", ": >started; exec sleep 100")
		time.Sleep(delay)
		proctest.Signal(t, p.Pid, syscall.SIGKILL)
		proctest.Await(t, fmt.Sprint("an empty session after a kill at ", delay), func() bool {
			return !slices.ContainsFunc(proctest.Session(p.Pid), proctest.Alive)
		})
	}
}

func TestRenewalsKeepTheCommandAlive(t *testing.T) {
	t.Parallel()
	proctest.NewDir(t).Start("wrap", "-ttl", "3s", "-grace", "100ms", "sleep", "3.5").WantExit(0)
}

func TestStoppedCommandLeavesTheWrapperAwake(t *testing.T) {
	t.Parallel()
	dir := proctest.NewDir(t)
	p := dir.Start("wrap", "sh", "-c", "echo $$ >command; kill -STOP $$")
	command := dir.Number("command")
	proctest.Await(t, "the command to stop", func() bool { return proctest.Stopped(command) })
	dir.Write("evict", "")
	p.WantExit(exitRevoked)
}

func TestLeftovers(t *testing.T) {
	t.Parallel()
	const script = `
		trap '' TERM; exec >/dev/null 2>&1
		sleep 100 & echo $! >child
		timeout 100 sh -c 'echo $$ >regrouped; exec sleep 100' &
		setsid sh -c 'echo $$ >daemon; exec sleep 100' &
		until [ -s daemon -a -s regrouped ]; do sleep 0.01; done; exit 3`
	for _, leave := range []bool{false, true} {
		t.Run(fmt.Sprint("leave=", leave), func(t *testing.T) {
			t.Parallel()
			dir := proctest.NewDir(t)
			p := dir.Start("wrap", "-grace", "100ms", fmt.Sprint("-leave=", leave), "sh", "-c", script)
			daemon := dir.Number("daemon")
			defer proctest.Signal(t, daemon, syscall.SIGKILL)
			p.WantExit(3)
			for name, want := range map[string]bool{"child": leave, "regrouped": leave, "daemon": true} {
				if got := proctest.Alive(dir.Number(name)); got != want {
					t.Errorf("%s alive: %v, want %v", name, got, want)
				}
			}
			if told := strings.Contains(p.Output(), "left in the background"); told == leave {
				t.Errorf("told of leftovers: %v", told)
			}
		})
	}
}
