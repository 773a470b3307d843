package cli

import (
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/takt/takt/internal/proctest"
)

// stubborn notes TERM and carries on, as does its child. successor fails if either lives.
const (
	stubborn = `trap 'echo >termed' TERM; (trap '' TERM; exec sleep 100) &
		echo $! >child; echo $$ >command; while :; do sleep 100 & wait $!; done`
	successor = `! kill -0 $(cat command) && ! kill -0 $(cat child) && test -e termed`
)

// untilFinish is a command that the test ends, by writing the file finish.
const untilFinish = `echo $TAKT_TOKEN >started; until [ -e finish ]; do sleep 0.05; done`

// startProxy forwards to a server until cut is called, and then swallows all traffic.
func startProxy(t *testing.T, server string) (addr string, cut func()) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	var severed atomic.Bool
	forward := func(to, from net.Conn) {
		defer from.Close()
		for buffer := make([]byte, 4096); ; {
			n, err := from.Read(buffer)
			if severed.Load() {
				_, _ = io.Copy(io.Discard, from)
				return
			}
			if _, err2 := to.Write(buffer[:n]); err != nil || err2 != nil {
				to.Close()
				return
			}
		}
	}
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			if far, err := net.Dial("tcp", server); err == nil {
				go forward(near, far)
				go forward(far, near)
			}
		}
	}()
	return listener.Addr().String(), func() { severed.Store(true) }
}

func TestCommandIsDeadBeforeTheNextGrant(t *testing.T) {
	slow(t)
	service := startCluster(t, 1)
	for _, verb := range []string{"lock", "lead"} {
		for _, fault := range []string{"cut off", "evicted", "killed", "frozen"} {
			t.Run(verb+" "+fault, func(t *testing.T) {
				t.Parallel()
				name, dir := t.Name(), proctest.NewDir(t)
				dir.Env = service.Env
				proxy, cut := startProxy(t, service.addrs[0])
				holder := dir.Start("takt", verb, "--server", proxy, "--ttl", "4", name, "--", "sh", "-c", stubborn)
				dir.Read("command")
				next := dir.Start("takt", verb, name, "--", "sh", "-c", successor)
				service.in(t).awaitQueue(name, 1)
				switch fault {
				case "cut off":
					cut()
				case "evicted":
					dir.Start("takt", "evict", name).WantExit(0)
				case "killed":
					proctest.Signal(t, holder.Pid, syscall.SIGKILL)
				case "frozen":
					proctest.Signal(t, holder.Pid, syscall.SIGSTOP)
				}
				next.WantExit(0)
				if fault == "killed" {
					return
				}
				_ = syscall.Kill(holder.Pid, syscall.SIGCONT)
				if verb == "lock" {
					wantOutput(t, holder, exitLost, "the command was stopped")
				} else if fault != "cut off" {
					proctest.Await(t, "a second term", func() bool { return proctest.Alive(dir.Number("command")) })
				}
			})
		}
	}
}

func TestLockIsKeptUntilASignalledCommandEnds(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	// With so long a lease, only an unlock can pass the lock on within the test's patience.
	holder := c.Start("takt", "lock", "--ttl", "5m", "a", "-c",
		`for s in HUP INT QUIT TERM; do trap "echo >$s" $s; done; ulimit -c 0;`+untilFinish+`; exit 3`)
	c.Read("started")
	next := c.Start("takt", "lock", "a", "--", "test", "-e", "finish")
	impatient := c.Start("takt", "lock", "--ttl", "5m", "a", "--", "touch", "ran")
	c.awaitQueue("a", 2)
	proctest.Signal(t, impatient.Pid, syscall.SIGTERM)
	impatient.WantExit(128 + int(syscall.SIGTERM))
	for name, sig := range map[string]syscall.Signal{
		"HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "QUIT": syscall.SIGQUIT, "TERM": syscall.SIGTERM,
	} {
		proctest.Signal(t, holder.Pid, sig)
		c.Read(name)
	}
	c.awaitQueue("a", 1)
	c.Write("finish", "")
	holder.WantExit(3)
	next.WantExit(0)
	if c.Has("ran") {
		t.Error("the interrupted waiter ran its command")
	}
}

func TestPausedWaiterNeverRunsOnAnOldGrant(t *testing.T) {
	slow(t)
	service := startCluster(t, 1)
	for _, verb := range []string{"lock", "lead"} {
		t.Run(verb, func(t *testing.T) {
			t.Parallel()
			c := service.in(t)
			first := c.Start("takt", verb, verb, "-c", untilFinish)
			c.Read("started")
			paused := c.Start("takt", verb, "--ttl", "3", verb, "--", "test", "-e", "done")
			c.awaitQueue(verb, 1)
			proctest.Signal(t, paused.Pid, syscall.SIGSTOP)
			last := c.Start("takt", verb, verb, "-c", "echo >third; until [ -e done ]; do sleep 0.05; done")
			c.Write("finish", "") // the grant goes to the paused waiter, and expires there
			first.WantExit(0)
			c.Read("third")
			proctest.Signal(t, paused.Pid, syscall.SIGCONT)
			c.awaitQueue(verb, 1)
			c.Write("done", "")
			last.WantExit(0)
			paused.WantExit(0)
		})
	}
}

func TestLeaderThatIsSlowToStopOverlapsWithNobody(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	old := c.Start("takt", "lead", "a", "--", "sh", "-c", `trap 'sleep 2; echo >stopped; exit 3' TERM;`+untilFinish)
	term := c.Read("started")
	c.Start("takt", "lead", "a", "--priority", "1", "--preempt", "-c", "test -e stopped -a $TAKT_TOKEN -gt "+term).WantExit(0)
	proctest.Await(t, "a second term", func() bool { return c.Read("started") != term })
	proctest.Signal(t, old.Pid, syscall.SIGTERM)
	old.WantExit(3)
}

func TestOverlappingSetsAllFinish(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	var clients []*proctest.Process
	for i := range 20 {
		x, y := fmt.Sprint("n", i%5), fmt.Sprint("n", (i+1+i/5)%5) // every ordered pair
		clients = append(clients, c.Start("takt", "lock", x, y, "-c", fmt.Sprintf("mkdir %s %s && sleep 0.02 && rmdir %[1]s %[2]s", x, y)))
	}
	for _, client := range clients {
		client.WantExit(0)
	}
}

func TestEveryRunsOnceAcrossHostsAndRestarts(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	for range 2 {
		var hosts []*proctest.Process
		for range 4 {
			hosts = append(hosts, c.Start("takt", "lock", "--every", "876000h", "job", "-c", "echo ran >>log"))
			time.Sleep(10 * time.Millisecond)
		}
		for _, host := range hosts {
			host.WantExit(0)
		}
		c.kill(c.servers...)
		c.revive()
	}
	if log := c.Read("log"); log != "ran" {
		t.Errorf("the job ran %d times", strings.Count(log, "ran"))
	}
}

func TestLockOnATerminal(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	holder := c.Start("takt", "lock", "a", "--note", "tidying", "-c", untilFinish)
	c.Read("started")
	c.Start("takt", "lock", "a", "--", "true")
	c.awaitQueue("a", 1)

	sh := c.Shell()
	sh.Type("takt lock -n a -- true\n")
	sh.Expect(fmt.Sprintf(`"a" is busy: held by \S+ \(pid %d, tidying\)`, holder.Pid))
	sh.WantStatus(1)

	sh.Type("for i in 1 2; do takt lock a -- true; done\n")
	sh.Expect(`waiting for "a": held by .*tidying.*number 2 in the queue`)
	sh.Type(proctest.CtrlC)
	sh.WantStatus(130)
	c.awaitQueue("a", 1)

	c.Write("finish", "")
	c.Write("job", `while read line; do echo "got $line"; done`)
	sh.Type("takt lock --ttl 1m a -- sh job\none\n")
	sh.Expect("got one")
	sh.Type(proctest.CtrlZ)
	sh.Expect("(?s)resume it within.*Stopped")
	sh.Prompt()
	sh.Type("fg\ntwo\n")
	sh.Expect("got two")
	sh.Type(proctest.CtrlC)
	sh.WantStatus(130)
	c.Start("takt", "lock", "-n", "a", "--", "true").WantExit(0)
}
