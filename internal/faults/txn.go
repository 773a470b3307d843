//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/host"
)

// All clients work on one row at a time, and come back to it after the others. So
// they conflict, each row's history stays short, and the data do not grow.
const rows, rowTime = 128, 500 * time.Millisecond

// schedulers are also the names of their stores.
var schedulers = []takt.Scheduler{takt.Strict2PL, takt.Basic2PL, takt.Timestamp, takt.Optimistic}

// storeOf keeps an even row in one store, and spreads an odd one over three.
func storeOf(row, key int) string { return string(schedulers[(row/2+row%2*key)%len(schedulers)]) }

func (c *client) transact(ctx context.Context) error {
	if !c.storesExist.Load() {
		for _, s := range schedulers {
			if err := c.CreateStore(ctx, string(s), takt.StoreConfig{Scheduler: s}); err != nil {
				return err
			}
		}
		c.storesExist.Store(true)
	}
	a := attempt{Row: int(host.Now() / rowTime % rows)}
	var writes [len(row{})]bool
	for key := range writes {
		a.Saw[key], writes[key] = rand.N(4) > 0, rand.N(3) == 0
	}
	return runAttempts(ctx, c.Client, a, writes, func(a attempt) { report(event{Attempt: &a}) })
}

// runAttempts runs a transaction that reads the keys which a is to see.
func runAttempts(ctx context.Context, c *takt.Client, a attempt, writes [len(row{})]bool, record func(attempt)) error {
	conclude := func(o outcome) {
		if a.ID != "" {
			a.Ended, a.Outcome = host.Now(), o
			record(a)
		}
		a.ID, a.Outcome = "", unknown
	}
	a.Began = host.Now()
	err := c.Txn(ctx, func(tx *takt.Tx) error {
		conclude(aborted) // the previous attempt
		id := strconv.FormatUint(rand.Uint64(), 36)
		for _, key := range rand.Perm(len(writes)) {
			store, name := tx.Store(storeOf(a.Row, key)), fmt.Sprint(a.Row, "/", key)
			if a.Saw[key] {
				value, err := store.Get(name)
				if err != nil {
					return err
				}
				a.Read[key] = string(value)
			}
			if writes[key] {
				a.Wrote[key] = id
				store.Put(name, []byte(id))
			}
		}
		a.ID = id
		record(a)
		return nil
	})
	switch {
	case err == nil:
		conclude(committed)
	case !errors.Is(err, takt.ErrUnknown):
		conclude(aborted)
	}
	return err
}

// audit reads every row that was used, so that no commit can go missing unseen.
func (r *rig) audit(ctx context.Context) error {
	if !slices.ContainsFunc(r.workloads, func(w workload) bool { return w.name == "txn" }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	c, err := takt.Connect(ctx, addresses("", r.servers))
	if err != nil {
		return err
	}
	defer c.Close()
	for n := range rows {
		if err := runAttempts(ctx, c, attempt{Row: n, Saw: [...]bool{true, true, true}}, [len(row{})]bool{}, func(a attempt) {
			r.history.record("audit", event{Attempt: &a}, nil)
		}); err != nil {
			return fmt.Errorf("the audit: %w", err)
		}
	}
	return nil
}

// writeFenced never looks at its lock, and leaves it to the fence to stop a stale write.
func (c *client) writeFenced(ctx context.Context) error {
	l, err := c.Lock(ctx, "fence")
	if err != nil {
		return err
	}
	defer l.Unlock()
	time.Sleep(upTo(50 * time.Millisecond))
	var last string
	mine := fmt.Sprintf("%020d", l.Token())
	err = c.Txn(ctx, func(tx *takt.Tx) error {
		tx.FenceToken(l.Token())
		value, err := tx.Get("fenced")
		last = string(value)
		tx.Put("fenced", []byte(mine))
		return err
	})
	if err == nil && last >= mine {
		return fmt.Errorf("the fence let token %s write after token %s", mine, last)
	}
	return err
}
