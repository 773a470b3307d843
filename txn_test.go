package takt_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/server"
	"github.com/takt/takt/takttest"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantRows(t *testing.T, c *takt.Client, want string, options ...takt.DataOption) {
	t.Helper()
	if got := show(of(c.Scan(t.Context(), "", options...)).must(t)); got != want {
		t.Fatalf("the store has %q, want %q", got, want)
	}
}

func show(rows []takt.Row) string {
	var words []string
	for _, row := range rows {
		words = append(words, row.Key+"="+string(row.Value))
	}
	return strings.Join(words, " ")
}

func TestTransactions(t *testing.T) {
	t.Parallel()
	cluster := takttest.Start(t, 1, func(c *server.Config) { c.MaxStoreBytes = 8 << 20 })
	c, ctx, no := cluster.Client(), t.Context(), errors.New("no")
	// Each case has a store of its own.
	run := func(name string, config takt.StoreConfig, test func(t *testing.T, in takt.DataOption)) {
		t.Run(name, func(t *testing.T) {
			check(t, c.CreateStore(ctx, name, config))
			defer func() { check(t, c.DeleteStore(ctx, name)) }()
			test(t, takt.In(name))
		})
	}

	run("missing and empty", takt.StoreConfig{}, func(t *testing.T, in takt.DataOption) {
		check(t, c.Put(ctx, "empty", nil, in))
		for _, options := range [][]takt.DataOption{{in}, {in, takt.Causal()}} {
			empty, missing := of(c.Get(ctx, "empty", options...)).must(t), of(c.Get(ctx, "missing", options...)).must(t)
			if empty == nil || len(empty) > 0 || missing != nil {
				t.Errorf("got %#v and %#v", empty, missing)
			}
		}
	})

	run("nesting across stores", takt.StoreConfig{Scheduler: takt.Optimistic}, func(t *testing.T, in takt.DataOption) {
		check(t, c.Txn(ctx, func(tx *takt.Tx) error {
			tx.Put("kept", []byte("1"))
			_ = tx.Nest(func(tx *takt.Tx) error {
				tx.Delete("kept")
				tx.Store("default").Put("undone", nil)
				return no
			})
			return tx.Nest(func(tx *takt.Tx) error {
				value, err := tx.Get("kept")
				tx.Put("copy", value)
				return err
			})
		}, in))
		wantRows(t, c, "copy=1 kept=1", in)
		wantRows(t, c, "")
	})

	for _, scheduler := range []takt.Scheduler{takt.Strict2PL, takt.Basic2PL, takt.Timestamp, takt.Optimistic} {
		run("no increment is lost under "+string(scheduler), takt.StoreConfig{Scheduler: scheduler}, func(t *testing.T, in takt.DataOption) {
			var workers sync.WaitGroup
			for range 8 {
				workers.Go(func() {
					for range 10 {
						if err := c.Txn(ctx, func(tx *takt.Tx) error {
							value, _ := tx.Get("n") // a conflict that is ignored is retried all the same
							n, _ := strconv.Atoi(string(value))
							tx.Put("n", []byte(strconv.Itoa(n+1)))
							return tx.Release()
						}, in); err != nil {
							t.Error(err)
						}
					}
				})
			}
			workers.Wait()
			wantRows(t, c, "n=80", in)
		})
	}

	run("an error from a stale read is not returned", takt.StoreConfig{Scheduler: takt.Optimistic}, func(t *testing.T, in takt.DataOption) {
		check(t, c.Txn(ctx, func(tx *takt.Tx) error {
			if value, err := tx.Get("funds"); err != nil || value != nil {
				return err
			}
			check(t, c.Put(ctx, "funds", []byte("100"), in))
			return no
		}, in))
	})

	run("whatever ends a transaction frees it", takt.StoreConfig{Recovery: takt.UndoLog}, func(t *testing.T, in takt.DataOption) {
		hold := func(c *takt.Client, ctx context.Context, then func(), options ...takt.DataOption) error {
			return c.Txn(ctx, func(tx *takt.Tx) error {
				tx.Put("k", []byte("dirty"))
				_, err := tx.Get("k")
				then()
				return err
			}, append(options, in)...)
		}
		free := func() { wantRows(t, c, "", in) }
		long := takt.MaxIdle(10 * time.Minute)
		func() {
			defer func() { _ = recover() }()
			_ = hold(c, ctx, func() { panic("boom") }, long)
		}()
		free()
		cancelled, cancel := context.WithCancel(ctx)
		of(0, hold(c, cancelled, cancel, long)).fails(t, context.Canceled)
		free()
		other := cluster.Client()
		of(0, hold(other, ctx, func() { _ = other.Close() }, long)).fails(t, takt.ErrClosed)
		free()
		of(0, hold(c, ctx, free, takt.MaxIdle(50*time.Millisecond))).fails(t, takt.ErrIdle)
	})

	run("fence", takt.StoreConfig{}, func(t *testing.T, in takt.DataOption) {
		l := of(c.Lock(ctx, "fence")).must(t)
		fenced := func(value string, before func()) error {
			return c.Txn(ctx, func(tx *takt.Tx) error {
				tx.Fence(l)
				tx.Put("k", []byte(value))
				before()
				return nil
			}, in)
		}
		check(t, fenced("held", func() {}))
		of(0, fenced("evicted", func() { of(c.Evict(ctx, "fence")).must(t) })).fails(t, takt.ErrLost)
		of(0, fenced("unlocked", func() { _ = l.Unlock() })).fails(t, takt.ErrLost)
		wantRows(t, c, "k=held", in)
	})

	run("large values and limits", takt.StoreConfig{}, func(t *testing.T, in takt.DataOption) {
		value := bytes.Repeat([]byte{0xff}, 256<<10)
		var keys []string
		fill := func(n int) error {
			return c.Txn(ctx, func(tx *takt.Tx) error {
				keys = nil
				for i := range n {
					keys = append(keys, fmt.Sprintf("%03d", i))
					tx.Put(keys[i], value)
				}
				return nil
			}, in)
		}
		of(0, fill(33)).fails(t, takt.ErrOverLimit)
		of(0, c.Put(ctx, "k", append(value, 0), in)).fails(t, takt.ErrInvalid)
		of(0, c.Put(ctx, strings.Repeat("k", 1025), nil, in)).fails(t, takt.ErrInvalid)
		of(0, c.Put(ctx, "k", nil, takt.In("nowhere"))).fails(t, takt.ErrNotFound)
		wantRows(t, c, "", in)

		check(t, fill(18))
		check(t, c.Txn(ctx, func(tx *takt.Tx) error {
			values := of(tx.GetAll(keys...)).must(t)
			rows := of(tx.ScanRange("002", "", 9)).must(t)
			if len(values) != 18 || !bytes.Equal(values[17], value) || len(rows) != 9 || rows[8].Key != "010" {
				t.Errorf("got %d values and %d rows", len(values), len(rows))
			}
			return nil
		}, in))
		if rows := of(c.Scan(ctx, "", in, takt.Causal())).must(t); len(rows) != 18 {
			t.Errorf("got %d rows", len(rows))
		}
	})

	t.Run("a watch ends with its store", func(t *testing.T) {
		check(t, c.CreateStore(ctx, "brief", takt.StoreConfig{}))
		var position uint64
		check(t, c.Put(ctx, "k", nil, takt.In("brief"), takt.Position(&position)))
		check(t, c.DeleteStore(ctx, "brief"))
		check(t, c.CreateStore(ctx, "brief", takt.StoreConfig{}))
		for change, err := range c.Watch(ctx, "", takt.In("brief"), takt.After(position)) {
			of(change, err).fails(t, takt.ErrNotFound)
		}
	})
}

func TestWatchesAndCausalReadsOnThreeServers(t *testing.T) {
	t.Parallel()
	cluster := takttest.Start(t, 3)
	c, ctx := cluster.Client(), t.Context()
	check(t, c.CreateStore(ctx, "s", takt.StoreConfig{}))
	in := takt.In("s")
	var want []string
	for i := range 30 {
		if i == 15 {
			cluster.Stop(cluster.Coordinator())
		}
		value := strconv.Itoa(i)
		check(t, c.Put(ctx, "other", nil, in))
		check(t, c.Put(ctx, "w/k", []byte(value), in))
		if got := of(c.Get(ctx, "w/k", in, takt.Causal())).must(t); string(got) != value {
			t.Fatalf("a causal read got %q after writing %q", got, value)
		}
		want = append(want, fmt.Sprintf("%d w/k=%d", 2*i+2, i))
	}
	var got []string
	for change, err := range c.Watch(ctx, "w/", in, takt.After(0)) {
		check(t, err)
		if got = append(got, fmt.Sprint(change.Position, " ", show(change.Rows))); len(got) == len(want) {
			break
		}
	}
	if !slices.Equal(got, want) {
		t.Errorf("watched %v", got)
	}

	c.Observe(1 << 60)
	if of(c.Get(ctx, "w/k", in, takt.Causal())).must(t); c.Position() != 60 {
		t.Errorf("a position that no commit has was kept: %d", c.Position())
	}
}
