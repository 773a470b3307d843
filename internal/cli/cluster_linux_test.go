package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

// A processCluster is `takt serve` processes, and a folder whose commands use them.
type processCluster struct {
	*proctest.Dir
	t        *testing.T
	addrs    []string
	commands [][]string
	servers  []*proctest.Process
}

// startCluster starts n servers. Unless flags name an etcd, they embed one.
func startCluster(t *testing.T, n int, flags ...string) *processCluster {
	t.Helper()
	c := newCluster(t, n, flags...)
	c.revive()
	return c
}

// newCluster leaves the servers for revive to start.
func newCluster(t *testing.T, n int, flags ...string) *processCluster {
	t.Helper()
	c := &processCluster{Dir: proctest.NewDir(t), t: t, addrs: testenv.Addrs(t, n), servers: make([]*proctest.Process, n)}
	c.Env = []string{"TAKT_SERVER=" + strings.Join(c.addrs, ",")}
	var peers []string
	for i, addr := range testenv.Addrs(t, n) {
		peers = append(peers, fmt.Sprintf("s%d=%s", i, addr))
	}
	for i, addr := range c.addrs {
		command := append([]string{"takt", "serve", "--listen", addr}, flags...)
		if !slices.Contains(flags, "--etcd") {
			command = append(command, "--data", fmt.Sprint("data", i))
			if n > 1 {
				command = append(command, "--name", fmt.Sprint("s", i), "--cluster", strings.Join(peers, ","))
			}
		}
		c.commands = append(c.commands, command)
	}
	return c
}

// revive starts the servers that are not running, and waits until all are ready.
func (c *processCluster) revive() {
	c.t.Helper()
	for i, server := range c.servers {
		if server == nil || server.Exited() {
			c.servers[i] = c.Start(c.commands[i]...)
		}
	}
	for i, addr := range c.addrs {
		proctest.Await(c.t, addr+" to be ready", func() bool {
			if c.servers[i].Exited() {
				c.t.Fatalf("the server at %s has exited", addr)
			}
			return answersOK(http.DefaultClient, "http://"+addr+"/readyz")
		})
	}
}

func answersOK(client *http.Client, url string) bool {
	response, err := client.Get(url)
	if err != nil {
		return false
	}
	defer response.Body.Close()
	return response.StatusCode == http.StatusOK
}

func (c *processCluster) kill(servers ...*proctest.Process) {
	c.t.Helper()
	for _, server := range servers {
		proctest.Signal(c.t, server.Pid, syscall.SIGKILL)
	}
	for _, server := range servers {
		server.Wait()
	}
}

func (c *processCluster) coordinator() *proctest.Process {
	c.t.Helper()
	var status struct{ Coordinator string }
	proctest.Await(c.t, "a coordinator", func() bool {
		text, _ := exec.Command("takt", "status", "--json", "--server", strings.Join(c.addrs, ",")).Output()
		if json.Unmarshal(text, &status) != nil {
			return false
		}
		i := slices.Index(c.addrs, status.Coordinator)
		return i >= 0 && !c.servers[i].Exited()
	})
	return c.servers[slices.Index(c.addrs, status.Coordinator)]
}

func (c *processCluster) client() *takt.Client {
	c.t.Helper()
	client, err := takt.Connect(c.t.Context(), strings.Join(c.addrs, ","))
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

// awaitQueue waits until a name has one holder and so many waiters.
func (c *processCluster) awaitQueue(name string, waiters int) {
	c.t.Helper()
	client := c.client()
	defer client.Close()
	proctest.Await(c.t, fmt.Sprintf("%d waiters for %s", waiters, name), func() bool {
		locks, _ := client.Locks(c.t.Context(), name)
		return len(locks) == 1 && len(locks[0].Holders) == 1 && len(locks[0].Waiters) == waiters
	})
}

// wantOutput runs a command to its end, and checks its exit code and part of its output.
func wantOutput(t *testing.T, p *proctest.Process, code int, texts ...string) {
	t.Helper()
	p.WantExit(code)
	for _, text := range texts {
		if !strings.Contains(p.Output(), text) {
			t.Fatalf("the output lacks %q", text)
		}
	}
}

func slow(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("starts many processes")
	}
	t.Parallel()
}

// in is the same cluster for a subtest, with a folder of its own.
func (c *processCluster) in(t *testing.T) *processCluster {
	sub := *c
	sub.t, sub.Dir = t, proctest.NewDir(t)
	sub.Env = c.Env
	return &sub
}
