package txn

import (
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/takt/takt/internal/txntest"
	"github.com/takt/takt/sim/simtest"
)

// configs is every way in which a store can work.
var configs = []Config{
	{Strict2PL, Workspace, false}, {Strict2PL, Log, false},
	{Basic2PL, Workspace, false}, {Basic2PL, Log, false},
	{Timestamp, Workspace, false}, {Timestamp, Log, false},
	{Timestamp, Workspace, true}, {Timestamp, Log, true},
	{Optimistic, Workspace, false},
}

func eachConfig(t *testing.T, test func(*testing.T, Config)) {
	for _, c := range configs {
		name := string(c.Scheduler) + "_" + string(c.Recovery)
		if c.Thomas {
			name += "_thomas"
		}
		t.Run(name, func(t *testing.T) { test(t, c) })
	}
}

func perform(t *Txn, s *txntest.Step) (err error) {
	s.Saw = nil
	switch s.Kind {
	case txntest.Get, txntest.GetForUpdate:
		var values []Value
		values, err = t.get(s.Store, s.Keys, s.Kind == txntest.GetForUpdate)
		for i, v := range values {
			if v.Found {
				s.Saw = append(s.Saw, s.Keys[i]+"="+v.Data)
			}
		}
	case txntest.Scan:
		var rows []Row
		rows, _, err = t.Scan(s.Store, Prefix(s.Keys[0]), Page{Rows: s.Limit})
		for _, row := range rows {
			s.Saw = append(s.Saw, row.Key+"="+row.Value)
		}
	case txntest.Put:
		err = t.Put(s.Store, s.Keys[0], s.Value)
	case txntest.Delete:
		err = t.Delete(s.Store, s.Keys[0])
	case txntest.Nest:
		err = t.Nest()
	case txntest.Keep, txntest.Undo:
		err = t.Unnest(s.Kind == txntest.Keep)
	case txntest.Release:
		err = t.Release(s.Store, s.Keys...)
	}
	return err
}

// client runs one program until it succeeds.
type client struct {
	txntest.Record
	txn      *Txn
	next     int
	failures int
	asleep   bool
	twoPhase bool
	pace     int // it moves on one turn in this many, so that some are long overtaken
}

// crowd interleaves clients at random.
type crowd struct {
	rand    *rand.Rand
	m       *Manager
	stores  []string
	replica *Database // has been told only of commits
	clock   int64
	clients []*client
	history []txntest.Record
}

func newCrowd(seed uint64, configs ...Config) (*crowd, error) {
	c := &crowd{rand: rand.New(rand.NewPCG(seed, 1)), m: NewManager(NewDatabase()), replica: NewDatabase()}
	for i, config := range configs {
		name := fmt.Sprint("s", i)
		c.stores = append(c.stores, name)
		if err := errors.Join(c.m.db.Create(name, config), c.replica.Create(name, config)); err != nil {
			return nil, err
		}
	}
	return c, nil
}

func (c *crowd) add(steps []txntest.Step) *client {
	cl := &client{Record: txntest.Record{Steps: steps, Outcome: txntest.Committed}, pace: 1}
	c.clients = append(c.clients, cl)
	c.begin(cl, 0)
	return cl
}

func (c *crowd) begin(cl *client, age uint64) {
	c.clock++
	cl.txn = c.m.Begin(Options{Age: age, Failures: cl.failures, Explain: c.clock%8 == 0})
	cl.next, cl.asleep, cl.Begin = 0, false, c.clock
}

func (c *crowd) step(cl *client) error {
	var writes []Write
	var err error
	finishing := false
	switch {
	case cl.next < len(cl.Steps):
		err = perform(cl.txn, &cl.Steps[cl.next])
	case cl.twoPhase && !cl.txn.prepared && !cl.txn.shrinking:
		err = cl.txn.Prepare()
	case cl.Outcome == txntest.RolledBack && !cl.twoPhase:
		err, finishing = cl.txn.Rollback(), true
	default:
		prepared := cl.txn.prepared
		writes, err = cl.txn.Commit()
		cl.Outcome, finishing = txntest.Committed, true
		if prepared && err != nil {
			return fmt.Errorf("a prepared transaction did not commit: %w", err)
		}
	}
	switch {
	case errors.Is(err, ErrWait):
		cl.asleep = true
	case errors.Is(err, ErrConflict):
		cl.failures++
		c.begin(cl, cl.txn.Age())
	case err != nil:
		return err
	case finishing:
		for _, w := range writes {
			c.replica.Store(w.Store).Install(w.Key, w.Value)
		}
		c.clock++
		cl.End = c.clock
		c.history = append(c.history, cl.Record)
		c.clients = without(c.clients, cl)
	default:
		cl.next++
	}
	c.wake()
	return nil
}

func (c *crowd) wake() {
	for t := range c.m.Ready.Drain {
		for _, cl := range c.clients {
			cl.asleep = cl.asleep && cl.txn != t
		}
	}
}

func (c *crowd) turn() error {
	if !slices.ContainsFunc(c.clients, func(cl *client) bool { return !cl.asleep }) {
		return errors.New("everybody waits")
	}
	for {
		if cl := c.clients[c.rand.IntN(len(c.clients))]; !cl.asleep && c.rand.IntN(cl.pace) == 0 {
			return c.step(cl)
		}
	}
}

// failover carries on from a copy of what is committed or prepared.
func (c *crowd) failover() (err error) {
	db := NewDatabase()
	for _, old := range c.m.db.Stores() {
		if err := db.Create(old.name, old.config); err != nil {
			return err
		}
		for key, value := range old.Rows(Span{}) {
			db.Store(old.name).Install(key, Some(value))
		}
	}
	c.m = NewManager(db)
	for _, cl := range c.clients {
		if cl.txn.prepared {
			if cl.txn, err = c.m.Restore(cl.txn.Footprint()); err != nil {
				return err
			}
		}
	}
	for _, cl := range c.clients {
		if !cl.txn.prepared {
			c.begin(cl, cl.txn.Age())
		}
	}
	return nil
}

func (c *crowd) run(transactions int) error {
	width := 2 + c.rand.IntN(4)
	for turns := 0; transactions > 0 || len(c.clients) > 0; turns++ {
		var err error
		switch {
		case turns > 20_000:
			return errors.New("no progress")
		case len(c.clients) < width && transactions > 0:
			transactions--
			cl := c.add(txntest.Program(c.rand, fmt.Sprint("t", transactions), c.stores))
			cl.twoPhase, cl.pace = c.rand.IntN(8) == 0, []int{1, 1, 6}[c.rand.IntN(3)]
			if c.rand.IntN(8) == 0 {
				cl.Outcome = txntest.RolledBack
			}
		case c.rand.IntN(60) == 0: // a client dies
			cl := c.clients[c.rand.IntN(len(c.clients))]
			cl.txn.Abort(nil)
			c.clients = without(c.clients, cl)
			c.wake()
		case c.rand.IntN(150) == 0:
			err = c.failover()
		default:
			err = c.turn()
		}
		if err != nil {
			return err
		}
	}
	audit := c.add(txntest.Audit(c.stores))
	for audit.End == 0 {
		if err := c.turn(); err != nil {
			return err
		}
	}
	return errors.Join(txntest.Check(c.history), c.checkAtRest())
}

func (c *crowd) checkAtRest() error {
	if c.m.table.Len() > 0 || c.m.db.bytes != c.replica.bytes {
		return fmt.Errorf("%d locks are left, and %d bytes against the replica's %d", c.m.table.Len(), c.m.db.bytes, c.replica.bytes)
	}
	for name, s := range c.m.sites {
		got, want := maps.Collect(s.Rows(Span{})), maps.Collect(c.replica.Store(name).Rows(Span{}))
		if !maps.Equal(got, want) || s.keys != len(want) {
			return fmt.Errorf("%s has %v, but its commits give %v", name, got, want)
		}
		if left := len(s.parts) + len(s.seniors) + len(s.prepared) + s.dirty.Len(); left > 0 {
			return fmt.Errorf("%s has %d traces of finished transactions", name, left)
		}
	}
	return nil
}

func TestRandomHistories(t *testing.T) {
	eachConfig(t, func(t *testing.T, config Config) {
		simtest.Seeds(t, 120, func(seed uint64) error {
			c, err := newCrowd(seed, config)
			if err != nil {
				return err
			}
			return c.run(25)
		})
	})
}

func TestRandomHistoriesAcrossStores(t *testing.T) {
	simtest.Seeds(t, 800, func(seed uint64) error {
		n := uint64(len(configs))
		c, err := newCrowd(seed, configs[seed%n], configs[seed/n%n])
		if err != nil {
			return err
		}
		return c.run(25)
	})
}

// A slow transaction uses everything, while quick ones never stop coming.
func TestNobodyStarves(t *testing.T) {
	eachConfig(t, func(t *testing.T, config Config) {
		simtest.Seeds(t, 20, func(seed uint64) error {
			c, err := newCrowd(seed, config, configs[seed%uint64(len(configs))])
			if err != nil {
				return err
			}
			var steps []txntest.Step
			for _, store := range c.stores[:1+seed%2] {
				steps = append(steps,
					txntest.Step{Kind: txntest.Get, Store: store, Keys: []string{"a1"}},
					txntest.Step{Kind: txntest.Scan, Store: store, Keys: []string{""}},
					txntest.Step{Kind: txntest.Put, Store: store, Keys: []string{"a1"}},
					txntest.Step{Kind: txntest.Put, Store: store, Keys: []string{"b2"}})
			}
			slow := c.add(steps)
			for slow.pace = 20; slow.End == 0; {
				if slow.failures > Patience+8 || len(c.history) > 5000 {
					return fmt.Errorf("it has failed %d times while %d others finished", slow.failures, len(c.history))
				}
				for len(c.clients) < 6 {
					c.add(txntest.Program(c.rand, "quick", c.stores)).twoPhase = c.rand.IntN(8) == 0
				}
				if err := c.turn(); err != nil {
					return err
				}
			}
			return nil
		})
	})
}
