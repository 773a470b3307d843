package cli

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
	"github.com/takt/takt/internal/transact"
	"github.com/takt/takt/internal/txntest"
	"github.com/takt/takt/internal/txntest/play"
	"github.com/takt/takt/protocol/txn"
)

// Random transactions under all four schedulers go on while the coordinator is killed,
// twice, and then every server at once.
func TestHistoriesThroughKills(t *testing.T) {
	slow(t)
	c := startCluster(t, 3)
	ctx, stop := context.WithCancel(t.Context())
	var stores []string
	admin := c.client()
	for _, scheduler := range txn.Schedulers() {
		stores = append(stores, string(scheduler))
		if err := admin.CreateStore(ctx, string(scheduler), takt.StoreConfig{Scheduler: scheduler}); err != nil {
			t.Fatal(err)
		}
	}

	var (
		mu      sync.Mutex
		history []txntest.Record
		workers sync.WaitGroup
	)
	start := time.Now()
	record := func(client *takt.Client, steps []txntest.Step, giveUp bool) error {
		r, err := play.Record(steps, giveUp, func() int64 { return int64(time.Since(start)) }, func(fn func(*transact.Tx) error) error {
			return client.Txn(t.Context(), func(tx *takt.Tx) error { return fn((*transact.Tx)(tx)) })
		})
		mu.Lock()
		defer mu.Unlock()
		if err == nil {
			history = append(history, r)
		}
		return err
	}
	defer workers.Wait()
	defer stop()
	for i := range 5 {
		client, random := c.client(), rand.New(rand.NewPCG(uint64(i), 0))
		workers.Go(func() {
			for n := 0; ctx.Err() == nil; n++ {
				err := record(client, txntest.Program(random, fmt.Sprint(i, "#", n), stores), n%10 == 0)
				if err != nil && !errors.Is(err, takt.ErrUnavailable) {
					t.Error(err)
					return
				}
			}
		})
	}
	progress := func() {
		count := func() int { mu.Lock(); defer mu.Unlock(); return len(history) }
		goal := count() + 200
		proctest.Await(t, "more transactions", func() bool { return count() >= goal })
	}
	for _, all := range []bool{false, false, true} {
		victims := c.servers
		if !all {
			victims = []*proctest.Process{c.coordinator()}
		}
		progress()
		c.kill(victims...)
		c.revive()
	}
	progress()
	stop()
	workers.Wait()
	if err := errors.Join(record(admin, txntest.Audit(stores), false), txntest.Check(history)); err != nil {
		t.Fatal(err)
	}
}

// The transaction is several times etcd's limits on a request's size and operations.
func TestTenThousandKeysOnAnExternalEtcd(t *testing.T) {
	slow(t)
	dir, addrs := proctest.NewDir(t), testenv.Addrs(t, 2)
	dir.Start("takt", "init", "--dir", ".", "127.0.0.1").WantExit(0)
	etcd, tls := dir.Start("etcd", addrs[0], addrs[1], "server-a"), dir.Path+"/client/"
	proctest.Await(t, "etcd", func() bool { return strings.Contains(etcd.Output(), "ready") })
	c := startCluster(t, 1, "--etcd", "https://"+addrs[0], "--etcd-cacert", tls+"ca.crt", "--etcd-cert", tls+"tls.crt", "--etcd-key", tls+"tls.key")

	var script strings.Builder
	for i := range 10_000 {
		fmt.Fprintf(&script, "put key/%05d %0500d\n", i, i)
	}
	file := filepath.Join(t.TempDir(), "load.txt")
	if err := os.WriteFile(file, []byte(script.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	wantOutput(t, c.Start("takt", "txn", "--json", file), 0, `"position":1`)
	c.kill(c.servers...)
	c.revive()
	rows, err := c.client().Scan(t.Context(), "key/")
	if err != nil || len(rows) != 10_000 || string(rows[9999].Value) != fmt.Sprintf("%0500d", 9999) {
		t.Fatalf("after a restart there are %d keys: %v", len(rows), err)
	}
}

func TestTransactionsPage(t *testing.T) {
	slow(t)
	testenv.Program(t, "curl")
	c := startCluster(t, 1)
	replayConsole(t, c.Dir, "docs/transactions.md", c.addrs[0])
}
