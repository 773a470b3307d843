package takt_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/server"
	"github.com/takt/takt/takttest"
)

// hook is a participant that keeps nothing. It lets a test act between the two phases.
type hook struct{ prepare func() error }

func (h *hook) Begin(context.Context) (takt.Branch, error) { return h, nil }
func (*hook) Conflict(error) bool                          { return false }
func (*hook) Site() takt.Site                              { return takt.Site{ID: "hook", Name: "the hook"} }
func (*hook) Nest(context.Context) error                   { return nil }
func (*hook) Unnest(context.Context, bool) error           { return nil }
func (*hook) ReadOnly(context.Context) (bool, error)       { return false, nil }
func (*hook) Commit(context.Context) error                 { return nil }
func (h *hook) Prepare(context.Context, string) error      { return h.prepare() }
func (*hook) Finish(context.Context, string, bool) error   { return nil }
func (*hook) Close(context.Context)                        {}

type hookSite struct{}

func (hookSite) InDoubt(context.Context, string) (_, _ string, _ []string, _ error) {
	return "hook", "", nil, nil
}
func (hookSite) Finish(context.Context, string, string, bool) error { return nil }

// pausedSite shows its branches only on request, so that recovery is never early.
type pausedSite struct {
	server.Site
	recovering *atomic.Bool
}

func (s pausedSite) InDoubt(ctx context.Context, prefix string) (id, role string, branches []string, err error) {
	if id, role, branches, err = s.Site.InDoubt(ctx, prefix); !s.recovering.Load() {
		branches = nil
	}
	return id, role, branches, err
}

func TestTwoClusters(t *testing.T) {
	t.Parallel()
	var recovering atomic.Bool
	abroad := takttest.Start(t, 1)
	home := takttest.Start(t, 1, func(c *server.Config) {
		other := of(server.OtherCluster(abroad.Addrs(), "")).must(t)
		c.Sites = map[string]server.Site{"abroad": pausedSite{other, &recovering}, "hook": hookSite{}}
		c.RecoverAfter = 250 * time.Millisecond
	})
	here, there, ctx, no := home.Client(), abroad.Client(), t.Context(), errors.New("no")
	run := func(name string, scheduler takt.Scheduler, test func(t *testing.T, in takt.DataOption, far func(*takt.Tx) *takt.Tx)) {
		t.Run(name, func(t *testing.T) {
			defer recovering.Store(false)
			for _, c := range []*takt.Client{here, there} {
				check(t, c.CreateStore(ctx, name, takt.StoreConfig{Scheduler: scheduler}))
			}
			test(t, takt.In(name), func(tx *takt.Tx) *takt.Tx { return tx.Cluster(there).Store(name) })
		})
	}
	awaitInDoubt := func() {
		for status := (takt.Status{}); len(status.Sites) == 0 && ctx.Err() == nil; time.Sleep(5 * time.Millisecond) {
			status, _ = there.Status(ctx)
		}
	}

	run("nesting", takt.Strict2PL, func(t *testing.T, in takt.DataOption, far func(*takt.Tx) *takt.Tx) {
		for _, end := range []error{no, nil} {
			wantRows(t, there, "", in)
			if err := here.Txn(ctx, func(tx *takt.Tx) error {
				_ = tx.Nest(func(tx *takt.Tx) error { far(tx).Put("undone", nil); return no })
				_ = far(tx).Nest(func(*takt.Tx) error { tx.Put("undone", nil); return no })
				tx.Put("a", []byte("1"))
				far(tx).Put("b", []byte("2"))
				return end
			}, in); !errors.Is(err, end) {
				t.Fatal(err)
			}
		}
		wantRows(t, here, "a=1", in)
		wantRows(t, there, "b=2", in)
	})

	run("a cluster that is not recovered", takt.Strict2PL, func(t *testing.T, in takt.DataOption, _ func(*takt.Tx) *takt.Tx) {
		write := func(tx *takt.Tx) error {
			tx.Cluster(here).Store("a cluster that is not recovered").Put("k", nil)
			return nil
		}
		of(0, there.Txn(ctx, func(tx *takt.Tx) error { tx.Put("k", nil); return write(tx) }, in)).fails(t, takt.ErrInvalid)
		wantRows(t, here, "", in)
		check(t, there.Txn(ctx, write)) // alone, it needs no recovery
		wantRows(t, here, "k=", in)
	})

	// Each reads in one cluster what the other writes. Under locking that is a deadlock
	// that neither cluster sees, and otherwise it invites write skew.
	for _, scheduler := range []takt.Scheduler{takt.Strict2PL, takt.Timestamp, takt.Optimistic} {
		if testing.Short() {
			break
		}
		run("crosswise under "+string(scheduler), scheduler, func(t *testing.T, in takt.DataOption, far func(*takt.Tx) *takt.Tx) {
			recovering.Store(true)
			var workers, haveRead sync.WaitGroup
			haveRead.Add(2)
			for i := range 2 {
				meet := sync.OnceFunc(func() { haveRead.Done(); haveRead.Wait() })
				workers.Go(func() {
					for err := no; err != nil && ctx.Err() == nil; { // a slow machine may be overtaken by recovery
						err = here.Txn(ctx, func(tx *takt.Tx) error {
							sides := []*takt.Tx{tx, far(tx)}
							value, err := sides[i].Get("n")
							meet()
							n, _ := strconv.Atoi(string(value))
							sides[1-i].Put("n", []byte(strconv.Itoa(n+1)))
							return err
						}, in)
					}
				})
			}
			workers.Wait()
			if got := fmt.Sprintf("%s%s", of(here.Get(ctx, "n", in)).must(t), of(there.Get(ctx, "n", in)).must(t)); got != "12" && got != "21" {
				t.Errorf("no serial order leaves %s", got)
			}
		})
	}

	run("a prepared branch outlives its coordinator", takt.Optimistic, func(t *testing.T, in takt.DataOption, far func(*takt.Tx) *takt.Tx) {
		large := bytes.Repeat([]byte("v"), 200<<10) // several take more than one record
		prepared, resume, result := make(chan struct{}), make(chan struct{}), make(chan error, 1)
		pause := &hook{func() error { awaitInDoubt(); close(prepared); <-resume; return nil }}
		go func() {
			result <- here.Txn(ctx, func(tx *takt.Tx) error {
				_, read := far(tx).Scan("read/")
				for i := range 5 {
					far(tx).Put(fmt.Sprint("k", i), large)
				}
				_, err := tx.Enlist(pause)
				return errors.Join(read, err)
			})
		}()
		<-prepared
		abroad.Restart(0)
		check(t, there.Put(ctx, "free", nil, in))
		for _, key := range []string{"k4", "read/new"} {
			brief, cancel := context.WithTimeout(ctx, 50*time.Millisecond)
			if there.Put(brief, key, large, in) == nil {
				t.Errorf("%s could be written", key)
			}
			cancel()
		}
		close(resume)
		check(t, <-result)
		abroad.Restart(0)
		if rows := of(there.Scan(ctx, "k", in)).must(t); len(rows) != 5 || !bytes.Equal(rows[4].Value, large) {
			t.Errorf("%d rows were committed", len(rows))
		}
	})

	for _, commit := range []bool{true, false} {
		run(fmt.Sprint("recovery after a client is gone, commit=", commit), takt.Strict2PL, func(t *testing.T, in takt.DataOption, _ func(*takt.Tx) *takt.Tx) {
			if testing.Short() {
				t.Skip("the client lingers for 3 seconds")
			}
			store, doomed := fmt.Sprint("recovery after a client is gone, commit=", commit), abroad.Client()
			err := here.Txn(ctx, func(tx *takt.Tx) error {
				tx.Put("k", nil)
				tx.Cluster(doomed).Store(store).Put("k", nil)
				_, err := tx.Enlist(&hook{func() error {
					awaitInDoubt()
					if _ = doomed.Close(); commit {
						return nil
					}
					return no
				}})
				return err
			}, in)
			want := ""
			if err == nil { // closing may also have cost the vote
				want = "k="
			} else if errors.Is(err, takt.ErrUnknown) {
				t.Fatal(err)
			}
			recovering.Store(true)
			wantRows(t, here, want, in)
			wantRows(t, there, want, in) // this waits for the branch
		})
	}
}
