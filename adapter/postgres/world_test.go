//go:build linux

package postgres_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/adapter/postgres"
	"github.com/takt/takt/internal/pgtest"
	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/server"
	"github.com/takt/takt/takttest"
)

// world is a takt server that recovers the databases a and b, each with a counter. The
// client reaches b through a proxy. Nobody recovers the database stray.
type world struct {
	*testing.T
	pg      *pgtest.Server
	proxy   *pgtest.Proxy
	cluster *takttest.Cluster
	c       *takt.Client
	a, b    *postgres.DB
	// recovery is locked while recovery is to wait, as it does unless a case lets it go.
	recovery *sync.RWMutex
	held     bool
}

type gatedSite struct {
	*postgres.DB
	gate *sync.RWMutex
}

// InDoubt hides the branches while the gate is shut, so that a slow machine cannot turn
// a commit into an abort.
func (s gatedSite) InDoubt(ctx context.Context, prefix string) (site, role string, names []string, err error) {
	site, role, names, err = s.DB.InDoubt(ctx, prefix)
	if !s.gate.TryRLock() {
		return site, role, nil, err
	}
	s.gate.RUnlock()
	return site, role, names, err
}

const schema = `CREATE TABLE counter (n int); INSERT INTO counter VALUES (0);
	CREATE TABLE once (n int UNIQUE DEFERRABLE INITIALLY DEFERRED);
	GRANT ALL ON counter, once TO PUBLIC`

func newWorld(t *testing.T) *world {
	w := &world{T: t, pg: pgtest.Start(t, "a", "b", "stray"), recovery: &sync.RWMutex{}}
	w.pg.Exec(t, "a", "CREATE ROLE app LOGIN; CREATE ROLE other LOGIN")
	for _, name := range []string{"a", "b", "stray"} {
		w.pg.Exec(t, name, schema)
	}
	sites := map[string]server.Site{"a": gatedSite{w.open("app", "a"), w.recovery}, "b": gatedSite{w.open("postgres", "b"), w.recovery}}
	w.cluster = takttest.Start(t, 1, func(c *server.Config) { c.Sites, c.RecoverAfter = sites, 250*time.Millisecond })
	w.c, w.proxy = w.cluster.Client(), w.pg.Proxy(t)
	w.a, w.b = w.open("app", "a"), w.openURL(pgtest.URL("app", w.proxy.Addr, "b"))
	return w
}

func (w *world) open(role, database string, options ...postgres.Option) *postgres.DB {
	return w.openURL(pgtest.URL(role, w.pg.Addr, database), options...)
}

func (w *world) openURL(url string, options ...postgres.Option) *postgres.DB {
	db, err := postgres.Open(url, options...)
	w.must(err)
	w.Cleanup(db.Close)
	return db
}

// run starts a case with the counters at 0, and wants nothing left prepared after it.
func (w *world) run(name string, test func(w *world)) {
	w.Run(name, func(t *testing.T) {
		w := *w
		w.T, w.held = t, true
		w.recovery.Lock()
		defer w.recover()
		for _, name := range []string{"a", "b"} {
			w.pg.Exec(t, name, "UPDATE counter SET n = 0")
		}
		w.must(w.c.Put(t.Context(), "n", []byte("0")))
		test(&w)
		if left := w.pg.Prepared(t); left != "" {
			t.Errorf("still prepared: %s", left)
		}
	})
}

func (w *world) recover() {
	if w.held {
		w.held = false
		w.recovery.Unlock()
	}
}

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// aborted wants an error that says text, and that leaves no doubt.
func (w *world) aborted(err error, text string) {
	w.Helper()
	if err == nil || !strings.Contains(err.Error(), text) || errors.Is(err, takt.ErrUnknown) {
		w.Fatalf("got %v, want an abort that says %q", err, text)
	}
}

// want checks the counters of a, b and takt's store.
func (w *world) want(counters string) {
	w.Helper()
	n, err := w.c.Get(w.Context(), "n")
	w.must(err)
	if got := fmt.Sprintf("%s %s %s", w.pg.Exec(w, "a", "TABLE counter"), w.pg.Exec(w, "b", "TABLE counter"), n); got != counters {
		w.Errorf("the counters are %s, want %s", got, counters)
	}
}

func (w *world) awaitPrepared(n int) {
	w.Helper()
	proctest.Await(w, fmt.Sprint(n, " prepared transactions"), func() bool { return len(strings.Fields(w.pg.Prepared(w))) == n })
}

func increment(tx *takt.Tx, dbs ...*postgres.DB) error {
	for _, db := range dbs {
		if _, err := db.Exec(tx, "UPDATE counter SET n = n + 1"); err != nil {
			return err
		}
	}
	return nil
}

func (w *world) txn(fn func(tx *takt.Tx) error) error { return w.c.Txn(w.Context(), fn) }

func (w *world) both(tx *takt.Tx) error { return increment(tx, w.a, w.b) }

// start runs a transaction until a trap holds it, and returns a way to wait for its end.
func (w *world) start(ctx context.Context, trap *pgtest.Trap, fn func(tx *takt.Tx) error) (wait func() error) {
	w.Helper()
	result := make(chan error, 1)
	go func() { result <- w.c.Txn(ctx, fn) }()
	proctest.Await(w, "the trap", func() bool { return trap.Sprung() || len(result) > 0 })
	if !trap.Sprung() {
		w.Fatalf("the transaction ended before the trap, with %v", <-result)
	}
	return func() error { return <-result }
}
