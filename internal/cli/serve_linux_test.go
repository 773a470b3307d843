package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

// wantOneMessage checks that a command fails with a single line, and no log or stack.
func wantOneMessage(t *testing.T, p *proctest.Process, code int, texts ...string) {
	t.Helper()
	wantOutput(t, p, code, texts...)
	message, _, _ := strings.Cut(p.Output(), "See 'takt")
	if !strings.HasPrefix(message, "takt: ") || strings.Count(message, "\n") != 1 {
		t.Fatal("that is not one message")
	}
}

func TestNoServer(t *testing.T) {
	slow(t)
	dir, addrs := proctest.NewDir(t), testenv.Addrs(t, 2)
	dir.Env = []string{"TAKT_SERVER=" + strings.Join(addrs, ",")}
	for _, line := range []string{"lock --ttl 5m a -- touch ran", "lead --ttl 5m a -- touch ran", "locks", "leader a --watch", "status"} {
		wantOneMessage(t, dir.Start(strings.Fields("takt "+line)...), exitUnavailable, addrs[0], addrs[1], "connection refused", "takt serve")
	}
	if dir.Has("ran") {
		t.Error("the command ran")
	}
}

func TestMalformedCluster(t *testing.T) {
	slow(t)
	dir := proctest.NewDir(t)
	for cluster, message := range map[string]string{
		"127.0.0.1:1,127.0.0.1:2":     "NAME=HOST:PORT",
		"a=127.0.0.1":                 "NAME=HOST:PORT",
		"a=http://127.0.0.1:1":        "NAME=HOST:PORT",
		"a=127.0.0.1:99999":           "HOST:PORT",
		"a=127.0.0.1:1,a=127.0.0.1:2": "twice",
		"a=127.0.0.1:1,b=127.0.0.1:1": "both",
		"b=127.0.0.1:1":               "no entry",
	} {
		wantOneMessage(t, dir.Start("takt", "serve", "--listen", testenv.Addr(t), "--data", "data", "--name", "a", "--cluster", cluster), exitUsage, message)
	}
	if dir.Has("data") {
		t.Error("a refused start left a data folder")
	}
}

func TestDefaultTTLGivesWayToTheServersMaximum(t *testing.T) {
	slow(t)
	c := startCluster(t, 1, "--max-ttl", "5s")
	wantOutput(t, c.Start("takt", "lock", "a", "--", "takt", "locks"), 0, "holds")
	wantOneMessage(t, c.Start("takt", "lock", "--ttl", "10", "a", "--", "true"), exitUsage, "--max-ttl")
}

// A run of this job is recorded for a century, which makes it a probe for lost data.
func runOnce(dir *proctest.Dir) *proctest.Process {
	return dir.Start("takt", "lock", "--every", "876000h", "job", "--", "mkdir", "ran")
}

func TestRefusedStartsLoseNothing(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	runOnce(c.Dir).WantExit(0)
	serve := func(flags ...string) *proctest.Process {
		return c.Start(append([]string{"takt", "serve", "--listen", testenv.Addr(t)}, flags...)...)
	}
	wantOneMessage(t, serve("--data", "other", "--listen", c.addrs[0]), exitNo, c.addrs[0], "in use", "--listen")
	wantOneMessage(t, serve("--data", "data0"), exitNo, "data0", "in use", "--data")

	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	wantOneMessage(t, serve("--data", "other", "--name", "a", "--cluster", "a="+taken.Addr().String()), exitNo, taken.Addr().String(), "in use")

	proctest.Signal(t, c.servers[0].Pid, syscall.SIGTERM)
	c.servers[0].WantExit(0)
	format := c.Read("data0/format")
	c.Write("data0/format", "takt data folder, format 999\n")
	wantOneMessage(t, serve("--data", "data0"), exitNo, "format 999", "newer takt")
	c.Write("data0/format", format+"\n")

	c.revive()
	runOnce(c.Dir).WantExit(0)
}

func TestFullDisk(t *testing.T) {
	slow(t)
	dir, addr := proctest.NewDir(t), testenv.Addr(t)
	// The small disk is a tmpfs that only this process's namespace has.
	if text, err := exec.Command("unshare", "-Urm", "mount", "-t", "tmpfs", "none", dir.Path).CombinedOutput(); err != nil {
		t.Skipf("cannot mount a small disk: %v %s", err, text)
	}
	owner := dir.Start("unshare", "-Urm", "sh", "-c", "mkdir disk && mount -t tmpfs -o size=160m none disk && echo $$ >mounted && exec sleep 1000")
	disk := filepath.Join("/proc", dir.Read("mounted"), "cwd", "disk")
	defer proctest.Signal(t, owner.Pid, syscall.SIGKILL)
	fill := func() { dir.Start("sh", "-c", `cat /dev/zero >>"$0"/filler`, disk).Wait() }
	free := func() {
		if err := os.Remove(filepath.Join(disk, "filler")); err != nil {
			t.Fatal(err)
		}
	}
	dir.Env = []string{"TAKT_SERVER=" + addr}
	command := []string{"takt", "serve", "--listen", addr, "--data", filepath.Join(disk, "data")}
	c := &processCluster{Dir: dir, t: t, addrs: []string{addr}, commands: [][]string{command}, servers: make([]*proctest.Process, 1)}

	fill()
	wantOneMessage(t, dir.Start(command...), exitNo, "is full", "free some space")
	free()
	c.revive()
	runOnce(dir).WantExit(0)

	fill()
	client, name := c.client(), strings.Repeat("n", 1000)
	for i := 0; i < 10_000 && !c.servers[0].Exited(); i++ {
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		_, _ = client.TryLock(ctx, fmt.Sprint(i, name), takt.Every(time.Hour))
		cancel()
	}
	wantOutput(t, c.servers[0], exitNo, "is full", "free some space")
	if strings.Contains(c.servers[0].Output(), "goroutine ") {
		t.Error("the server printed a stack")
	}
	free()
	c.revive()
	defer client.Close()
	runOnce(dir).WantExit(0)
}
