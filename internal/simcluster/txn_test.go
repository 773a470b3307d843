package simcluster

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/lease"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/internal/transact"
	"github.com/takt/takt/internal/txntest"
	"github.com/takt/takt/internal/txntest/play"
	"github.com/takt/takt/protocol/txn"
	"github.com/takt/takt/sim/simtest"
)

// A routine runs the real, blocking client as a coroutine, so the run stays deterministic.
// It is that client's Link, over a Client's stream or a Caller's calls.
type routine struct {
	*transact.Client
	cluster *Cluster
	client  *Client
	caller  *Caller

	resume, stop func()
	suspend      func(struct{}) bool
	life         int // counts the Client's crashes
	done         bool
}

var errCrashed = errors.New("the process has crashed")

// spawn starts body, on client or else on a Caller of its own.
func (c *Cluster) spawn(client *Client, body func(*routine)) *routine {
	r := &routine{cluster: c, client: client}
	if client == nil {
		r.caller = c.AddCaller("curl")
	} else {
		earlier := client.OnBoot
		client.OnBoot = func() {
			if r.life++; earlier != nil {
				earlier()
			}
			c.After(0, r.resume)
		}
	}
	r.Client = transact.NewClient(r, 0)
	if client == nil {
		r.Client = transact.NewClient(r, c.Rand.Uint64())
	}
	next, stop := iter.Pull(func(yield func(struct{}) bool) {
		r.suspend = yield
		body(r)
		r.done = true
	})
	r.resume, r.stop = func() { next() }, stop
	c.After(0, r.resume)
	return r
}

// until reports false if the process crashes first, or the test ends.
func (r *routine) until(ready func() bool) bool {
	for life := r.life; !ready(); {
		if !r.suspend(struct{}{}) || r.life != life {
			return false
		}
	}
	return true
}

func (r *routine) sleep(d time.Duration) bool {
	rung := false
	r.cluster.After(d, func() { rung = true; r.resume() })
	return r.until(func() bool { return rung })
}

func (r *routine) Exchange(_ context.Context, request *api.Request) (reply *api.Reply, sent bool, err error) {
	call := &lease.Call[*Hold]{Request: request}
	if r.client == nil {
		r.caller.Call(request, func(answer *api.Reply, _ time.Duration) { reply = answer; r.resume() })
	} else {
		call.Owner = &Hold{OnEvent: func(e lease.Event[*Hold]) {
			if reply = e.Reply; e.Why != nil {
				err = session.ErrorOf(e.Why)
			}
			r.resume()
		}}
		r.client.Do(0, func(env lease.Env) { r.client.Machine.Ask(env, call) })
	}
	if !r.until(func() bool { return reply != nil || err != nil }) {
		return nil, true, errCrashed
	}
	return reply, call.Sent, err
}

func (r *routine) Tell(_ context.Context, request *api.Request) {
	if r.client == nil {
		r.caller.Call(request, func(*api.Reply, time.Duration) {})
	} else {
		r.client.Do(0, func(env lease.Env) { r.client.Machine.Tell(env, request) })
	}
}

func (r *routine) run(fn func(*transact.Tx) error) error {
	_, err := r.Run(context.Background(), transact.Options{MaxIdle: 3 * time.Second}, fn)
	return err
}

// txnTrial is random transactions and watches under a Trial's faults.
type txnTrial struct {
	*Trial
	stores   []string
	clock    int64
	history  []txntest.Record
	routines []*routine
	watched  map[string]string // what the watches add up to, by store and key
	seen     map[uint64]bool   // the positions that they have shown
	latest   uint64            // that any client has been told
}

func (t *txnTrial) record(r *routine, steps []txntest.Step, giveUp bool) txntest.Record {
	record, err := play.Record(steps, giveUp, func() int64 { t.clock++; return t.clock }, r.run)
	if err == nil {
		t.history, t.latest = append(t.history, record), max(t.latest, r.Position())
	} else if !errors.Is(err, errCrashed) && !errors.Is(err, grant.ErrUnavailable) && !errors.Is(err, grant.ErrIdle) {
		t.Failf("%w", err)
	}
	return record
}

func (t *txnTrial) work(name string) func(*routine) {
	return func(r *routine) {
		for i := 0; t.Now() < t.Span && t.Err() == nil; i++ {
			t.record(r, txntest.Program(t.Rand, fmt.Sprint(name, "#", i), t.stores), t.Chance(0.1))
			// Bursts begin together, so that transactions meet.
			if t.Chance(0.4) {
				r.sleep(time.Second - t.Now()%time.Second)
			}
		}
	}
}

// watch resumes where it was after a crash, as a program that stores its position would.
func (t *txnTrial) watch(store string) func(*routine) {
	return func(r *routine) {
		var after uint64
		written := map[string]bool{}
		for r.sleep(0) || t.Err() == nil && t.routines != nil {
			for commit, err := range r.Watch(context.Background(), store, "", new(after)) {
				if err != nil && !errors.Is(err, errCrashed) || err == nil && commit.Position <= after {
					t.Failf("after position %d, a watch gave %v, %v", after, commit, err)
				}
				for _, w := range commit.GetWrites() {
					if delete(t.watched, store+" "+w.Key); w.Missing {
						continue
					}
					if written[string(w.Value)] {
						t.Failf("%s was committed twice", w.Value)
					}
					t.watched[store+" "+w.Key], written[string(w.Value)] = string(w.Value), true
				}
				if err == nil {
					after, t.seen[commit.Position] = commit.Position, true
				}
			}
		}
	}
}

func tryTransactions(seed uint64, schedulers ...txn.Scheduler) error {
	c := New(seed, Config{Servers: []int{3, 3, 2, 1}[seed%4], CheckpointAfter: 5 + seed%40})
	t := &txnTrial{Trial: &Trial{Cluster: c, Span: 5 * time.Second}, watched: map[string]string{}, seen: map[uint64]bool{}}
	defer func() {
		routines := t.routines
		t.routines = nil
		c.Failf("the trial is over")
		for _, r := range routines {
			r.stop()
		}
	}()
	spawn := func(client *Client, body func(*routine)) *routine {
		t.routines = append(t.routines, c.spawn(client, body))
		return t.routines[len(t.routines)-1]
	}
	c.Transfer(c.Servers[0], 0)
	setup := spawn(nil, func(r *routine) {
		for i, scheduler := range schedulers {
			create := &api.CreateStoreRequest{Name: fmt.Sprint("s", i), Scheduler: string(scheduler)}
			if scheduler != txn.Optimistic && c.Chance(0.5) {
				create.Recovery = string(txn.Log)
			}
			t.stores = append(t.stores, create.Name)
			_, _, _ = r.Exchange(context.Background(), &api.Request{Kind: &api.Request_CreateStore{CreateStore: create}})
		}
	})
	c.RunUntil(time.Minute, func() bool { return setup.done })

	workers := []*routine{spawn(nil, t.work("curl"))}
	for i := range 3 {
		name := fmt.Sprint("client", i)
		client := c.AddClient(name, c.Between(500*time.Millisecond, 4*time.Second))
		workers = append(workers, spawn(client, t.work(name)))
		if i < len(t.stores) {
			spawn(client, t.watch(t.stores[i]))
		}
	}
	calm := c.Network
	t.inflict()
	if err := c.Run(t.Span); err != nil {
		return err
	}
	c.Network, c.Engine.Faults = calm, 0
	settle := func(what string, done func() bool) {
		if !c.RunUntil(time.Minute, done) {
			c.Failf("%w: %s", ErrNoProgress, what)
		}
	}
	settle("a worker is stuck", func() bool { return !slices.ContainsFunc(workers, func(r *routine) bool { return !r.done }) })
	var audit txntest.Record
	auditor := spawn(nil, func(r *routine) { audit = t.record(r, txntest.Audit(t.stores), false) })
	settle("the audit is stuck", func() bool { return auditor.done })
	if c.Err() != nil {
		return c.Err()
	}
	if err := txntest.Check(t.history); err != nil {
		return err
	}
	final := map[string]string{}
	for _, step := range audit.Steps {
		for _, row := range step.Saw {
			key, value, _ := strings.Cut(row, "=")
			final[step.Store+" "+key] = value
		}
	}
	settle("the watches have a gap", func() bool { return uint64(len(t.seen)) >= t.latest && maps.Equal(final, t.watched) })
	return c.Err()
}

func TestTransactionsUnderFaults(t *testing.T) {
	all := txn.Schedulers()
	for _, scheduler := range all {
		t.Run(string(scheduler), func(t *testing.T) {
			simtest.Seeds(t, 30, func(seed uint64) error { return tryTransactions(seed, scheduler) })
		})
	}
	t.Run("mixed", func(t *testing.T) {
		simtest.Seeds(t, 48, func(seed uint64) error { return tryTransactions(seed, all[seed/4%4], all[seed/16%4]) })
	})
}
