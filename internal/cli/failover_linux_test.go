package cli

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/coordinator"
	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

// rideOut checks that a holder and its queue notice nothing of a fault.
func rideOut(t *testing.T, c *processCluster, fault func()) {
	t.Helper()
	// A loaded machine restarts servers slowly. The shorter lease gets claims, and so has to
	// report to the next coordinator; the longer one's requests are journalled. A waiter with a
	// claim keeps its place only once it has been told it, which we cannot see, so it comes last.
	claims, journalled := coordinator.MaxClaimTTL.String(), "1m"
	ttls := []string{claims, journalled, journalled, claims}
	all := []*proctest.Process{c.Start("takt", "lock", "--ttl", ttls[0], "a", "-c", untilFinish)}
	token := c.Read("started")
	for i := 1; i <= 3; i++ {
		all = append(all, c.Start("takt", "lock", "--ttl", ttls[i], "a", "-c",
			fmt.Sprintf("test -e finish -a $TAKT_TOKEN -gt %s && printf %d >>order", token, i)))
		c.awaitQueue("a", i)
	}
	fault()
	c.Start("takt", "lock", "-n", "a", "--", "true").WantExit(exitNo)
	c.Start("takt", "lock", "-n", "b", "--", "true").WantExit(0)
	c.Write("finish", "")
	for _, p := range all {
		if p.WantExit(0); p.Output() != "" {
			t.Error("a client noticed the fault")
		}
	}
	c.Start("sh", "-c", `cat order; test "$(cat order)" = 123 && rm order started finish`).WantExit(0)
}

func TestKilledServersCostNoLock(t *testing.T) {
	slow(t)
	c := startCluster(t, 3)
	rideOut(t, c, func() { c.kill(c.coordinator()) })
	c.revive()
	rideOut(t, c, func() {
		c.kill(c.servers...)
		c.revive()
	})
}

func TestExternalEtcd(t *testing.T) {
	slow(t)
	addrs, etcd := testenv.Addrs(t, 2), proctest.NewDir(t)
	etcd.Start("takt", "init", "--dir", ".", "127.0.0.1").WantExit(0)
	command := []string{"etcd", addrs[0], addrs[1], "server-a"}
	database := etcd.Start(command...)
	proctest.Await(t, "etcd", func() bool { return strings.Contains(database.Output(), "ready\n") })

	// takt's user may touch only its own prefix.
	ctx, folder := t.Context(), must(auth.Open(etcd.Path+"/client", slog.Default()))
	config := clientv3.Config{Endpoints: []string{"https://" + addrs[0]}, TLS: folder.ClientConfig("127.0.0.1"), Logger: zap.NewNop()}
	root := must(clientv3.New(config))
	defer root.Close()
	for _, name := range []string{"root", "takt"} {
		must(root.UserAdd(ctx, name, "pass word"))
		must(root.RoleAdd(ctx, name))
		must(root.UserGrantRole(ctx, name, name))
	}
	must(root.RoleGrantPermission(ctx, "takt", "/ours/", "/ours0", clientv3.PermissionType(clientv3.PermReadWrite)))
	must(root.AuthEnable(ctx))
	etcd.Write("password", "pass word\r\n")
	flags := []string{
		"--etcd", config.Endpoints[0], "--etcd-prefix", "/ours", "--etcd-user", "takt", "--etcd-password-file", etcd.Path + "/password",
		"--etcd-cacert", folder.Path("ca.crt"), "--etcd-cert", folder.Path("tls.crt"), "--etcd-key", folder.Path("tls.key"), "--log-level", "debug",
	}

	c := startCluster(t, 2, flags...)
	first := c.coordinator()
	rideOut(t, c, func() { c.kill(first) })
	rideOut(t, c, func() {
		c.kill(database)
		etcd.Start(command...)
	})
	last := c.coordinator()
	if strings.Contains(first.Output()+last.Output(), "pass word") {
		t.Error("the password is in the log")
	}

	serve := func(more ...string) *proctest.Process {
		return c.Start(slices.Concat([]string{"takt", "serve", "--listen", testenv.Addr(t)}, flags, []string{"--log-level", "error"}, more)...)
	}
	wantOneMessage(t, serve("--etcd-prefix", "/theirs"), exitNo, "permission denied")
	wantOneMessage(t, serve("--etcd-user", "nobody"), exitNo, "invalid user ID or password")

	c.kill(last)
	config.Username, config.Password = "root", "pass word"
	root = must(clientv3.New(config))
	defer root.Close()
	newer := must((&api.Record{Format: 999, Number: 1}).MarshalVT())
	must(root.Put(ctx, "/ours/records/0000000000000001", string(newer)))
	wantOneMessage(t, serve(), exitNo, "format 999", "newer takt")
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func TestDeadHoldersLockPassesOnAfterItsTTL(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	const ttl = 3 * time.Second
	holder := c.Start("takt", "lock", "--ttl", ttl.String(), "a", "-c", untilFinish)
	c.Read("started")
	next := c.Start("takt", "lock", "a", "--", "true")
	c.awaitQueue("a", 1)
	proctest.Signal(t, holder.Pid, syscall.SIGKILL)
	killed := time.Now()
	next.WantExit(0)
	// The margin is for a loaded machine. It still tells this lease from one of the default length.
	if took := time.Since(killed); took > 2*ttl {
		t.Errorf("the lock passed on after %v", took)
	}
}
