package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

func TestSurvivorsAgreeWhenASenderIsKilled(t *testing.T) {
	slow(t)
	cluster := startCluster(t, 1)
	for _, order := range []string{"fifo", "causal", "total"} {
		pipe := "exec takt group pipe " + order + " --order " + order + " --wait 3 --ttl 2"
		cluster.Start("mkfifo", order+".a", order+".b", order+".victim").WantExit(0)
		a, b := cluster.Start("sh", "-c", pipe+" <>"+order+".a"), cluster.Start("sh", "-c", pipe+" <>"+order+".b")
		victim := cluster.Start("sh", "-c", "while seq 200; do sleep 0.01; done >"+order+".victim & "+pipe+" <"+order+".victim")
		proctest.Await(t, "the stream", func() bool { return len(a.Output()) > 5000 })
		wantOutput(t, cluster.Start("takt", "group", "members", order, "--json"), 0, `"addr":"127.0.0.1:`)
		cluster.kill(victim)

		proctest.Await(t, "the next view", func() bool {
			members := cluster.Start("takt", "group", "members", order)
			return members.Wait() == 0 && strings.Count(members.Output(), "\n") == 2
		})
		cluster.Write(order+".a", "end\n")
		delivered := func(p *proctest.Process) []string {
			return slices.DeleteFunc(strings.Split(p.Output(), "\n"), func(line string) bool { return strings.HasPrefix(line, "time=") })
		}
		proctest.Await(t, "the survivors to agree", func() bool {
			return strings.Contains(a.Output(), "end\n") && slices.Equal(delivered(a), delivered(b))
		})
		for _, p := range []*proctest.Process{a, b} {
			proctest.Signal(t, p.Pid, syscall.SIGTERM)
			p.WantExit(0)
		}
	}
}

// peers runs takt commands as the members of a fixed list.
type peers struct {
	*proctest.Dir
	addrs []string
}

func newPeers(t *testing.T, n int) peers { return peers{proctest.NewDir(t), testenv.Addrs(t, n)} }

func (p peers) flags(i int) string {
	return " --listen " + p.addrs[i] + " --peers " + strings.Join(p.addrs, ",") + " "
}

func (p peers) start(i int, command, rest string) *proctest.Process {
	return p.Start("sh", "-c", "exec takt "+command+p.flags(i)+rest)
}

func TestLockWithNoServer(t *testing.T) {
	slow(t)
	for _, algorithm := range []string{"ricart-agrawala", "central", "token-ring"} {
		p := newPeers(t, 3)
		p.Write("count", "0\n")
		var hosts []*proctest.Process
		for i := range 3 {
			hosts = append(hosts, p.start(i, "lock x --algorithm "+algorithm, `-c 'n=$(cat count); sleep 0.05; echo $((n+1)) >count'`))
		}
		for _, host := range hosts {
			host.WantExit(0)
		}
		if got := p.Number("count"); got != 3 {
			t.Errorf("%s: the count is %d", algorithm, got)
		}
	}

	p := newPeers(t, 2)
	wantOutput(t, p.start(0, "lock x -n --ttl 0.5", "-- true"), exitUnavailable, "no link to "+p.addrs[1])
	p.start(0, "lock x -w 0.1", "-- true").WantExit(exitNo)
	wantOutput(t, p.start(0, "lock x -s", "-- true"), exitUsage, "--shared needs a server")
	wantOutput(t, p.start(0, "lock x y", "-- true"), exitUsage, "one lock")
}

func TestLockWaitsForAKilledHolderToComeBack(t *testing.T) {
	slow(t)
	p := newPeers(t, 2)
	var hosts [2]*proctest.Process
	for i := range hosts {
		hosts[i] = p.start(i, "lock x --ttl 1", fmt.Sprintf(`-c 'test -e first && echo $TAKT_TOKEN >second && exit; echo %d >who; echo $TAKT_TOKEN >first; exec sleep 60'`, i))
	}
	first, holder := p.Number("first"), p.Number("who")
	proctest.Signal(t, hosts[holder].Pid, syscall.SIGKILL)
	hosts[holder].Wait()
	p.start(holder, "lock y --ttl 1", "-- true").WantExit(0)
	hosts[1-holder].WantExit(0)
	if second := p.Number("second"); second <= first {
		t.Errorf("token %d came after %d", second, first)
	}
}

func TestLeadWithNoServer(t *testing.T) {
	slow(t)
	p := newPeers(t, 3)
	var hosts []*proctest.Process
	for i := range 3 {
		hosts = append(hosts, p.start(i, "lead x --ttl 2", fmt.Sprintf(`-c 'echo %d $TAKT_TOKEN >>terms; exec sleep 60'`, i)))
	}
	latest := func() (host, term int) {
		fields := strings.Fields(p.Read("terms"))
		host, _ = strconv.Atoi(fields[len(fields)-2])
		term, _ = strconv.Atoi(fields[len(fields)-1])
		return host, term
	}
	first, firstTerm := latest()
	proctest.Signal(t, hosts[first].Pid, syscall.SIGKILL)
	proctest.Await(t, "the next leader", func() bool {
		host, term := latest()
		return host != first && term > firstTerm
	})
}

func TestPipeOverTLS(t *testing.T) {
	slow(t)
	p := newPeers(t, 2)
	p.Start("takt", "init", "127.0.0.1").WantExit(0)
	p.Start("takt", "init", "127.0.0.1", "--dir", "other").WantExit(0)
	p.Write("saved", "\ufeffone\r\n\r\nthree")
	a := p.start(0, "group pipe g --tls takt-tls/admin --count 3", "<saved")
	wantOutput(t, p.start(1, "lock x -n --ttl 0.5 --group g --tls other/admin", "-- true"), exitUnavailable, "certificate")
	b := p.start(1, "group pipe g --tls takt-tls/admin --count 3", "</dev/null")
	for _, member := range []*proctest.Process{a, b} {
		if member.WantExit(0); member.Output() != "one\n\nthree\n" {
			t.Errorf("printed %q", member.Output())
		}
	}
}

func TestGroupsPage(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	addrs := testenv.Addrs(t, 2)
	replayConsole(t, c.Dir, "docs/groups.md", c.addrs[0], "127.0.0.1:7501", addrs[0], "127.0.0.1:7502", addrs[1])
}
