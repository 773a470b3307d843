package cli

import (
	"fmt"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

// rideOut checks that a holder and its queue notice nothing of a fault.
func rideOut(t *testing.T, c *processCluster, fault func()) {
	t.Helper()
	const ttl = "1m" // a loaded machine restarts servers slowly
	all := []*proctest.Process{c.Start("takt", "lock", "--ttl", ttl, "a", "-c", untilFinish)}
	token := c.Read("started")
	for i := 1; i <= 3; i++ {
		all = append(all, c.Start("takt", "lock", "--ttl", ttl, "a", "-c",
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
	addrs := testenv.Addrs(t, 2)
	etcd := proctest.NewDir(t)
	command := []string{"etcd", addrs[0], addrs[1]}
	database := etcd.Start(command...)
	proctest.Await(t, "etcd", func() bool { return strings.Contains(database.Output(), "ready\n") })

	c := startCluster(t, 2, "--etcd", "http://"+addrs[0])
	rideOut(t, c, func() { c.kill(c.coordinator()) })
	rideOut(t, c, func() {
		c.kill(database)
		etcd.Start(command...)
	})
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
