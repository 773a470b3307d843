package twophase_test

import (
	"errors"
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	. "github.com/takt/takt/protocol/txn/twophase"
	"github.com/takt/takt/sim"
)

const tick = 10 * time.Millisecond

// work is what a transaction did in each database. Absent stands for a branch
// that failed and will vote no.
type work []State

// world is a coordinator, some databases, and a client for each transaction.
type world struct {
	*sim.World[Message]
	coordinatorID protocol.ID
	coordinator   *Coordinator
	journal       []Record
	databases     []*Database
	sites         []protocol.ID
	txns          map[protocol.ID]*transaction
}

type transaction struct {
	id      protocol.ID
	plan    Plan
	work    work
	client  *Client
	told    bool
	outcome Outcome
}

// idle is a client that has restarted and remembers nothing.
type idle struct{}

func (idle) Receive(protocol.Env[Message], protocol.ID, Message) {}

func newWorld(seed uint64, network sim.Network, databases int) *world {
	w := &world{World: sim.New[Message](seed, network), txns: map[protocol.ID]*transaction{}}
	for i := range databases {
		db := NewDatabase(Site(fmt.Sprint("db", i)))
		w.databases = append(w.databases, db)
		w.sites = append(w.sites, w.Add(string(db.Site), func(protocol.Env[Message]) protocol.Machine[Message] {
			db.Restart()
			return db
		}))
	}
	w.coordinatorID = w.Add("coordinator", func(env protocol.Env[Message]) protocol.Machine[Message] {
		var replayed, restored Ledger
		for _, r := range w.journal {
			replayed.Apply(r)
		}
		restored.Apply(replayed.Snapshot())
		w.coordinator = Coordinate(env, &restored, Recovery{Sites: w.sites, Every: tick, Grace: 2, EraSweeps: 5})
		return w.coordinator
	})
	w.AfterStep = w.drain
	return w
}

func (w *world) drain(id protocol.ID) {
	if id == w.coordinatorID {
		for r := range w.coordinator.Records.Drain {
			w.journal = append(w.journal, r)
		}
	} else if t := w.txns[id]; t != nil {
		for outcome := range t.client.Result.Drain {
			if t.told {
				w.Failf("%v was told twice", t.plan.Txn)
			}
			t.told, t.outcome = true, outcome
		}
	}
}

func (w *world) commit(work work) *transaction {
	t := &transaction{work: work, plan: Plan{
		Txn:         Txn{Era: w.coordinator.Ledger().Era(), Client: uint64(len(w.txns))},
		Coordinator: w.coordinatorID,
		Retry:       tick, Patience: 30, Linger: 3,
	}}
	for i, state := range work {
		t.plan.Participants = append(t.plan.Participants, Participant{ID: w.sites[i], Site: w.databases[i].Site, ReadOnly: state == Reading})
		w.databases[i].Branches[Branch{Txn: t.plan.Txn, Index: i}] = state
	}
	t.id = w.Add("client", func(env protocol.Env[Message]) protocol.Machine[Message] {
		if t.client != nil {
			return idle{}
		}
		t.client = Commit(env, t.plan)
		return t.client
	})
	w.txns[t.id] = t
	w.drain(t.id)
	return t
}

// settle runs until all should be quiet, and checks what the protocol promises.
func (w *world) settle() error {
	if err := w.Run(100 * tick); err != nil {
		return err
	}
	var errs []error
	for _, db := range w.databases {
		if left := db.InDoubt(); len(left) > 0 {
			errs = append(errs, fmt.Errorf("%s still has %v prepared", db.Site, left))
		}
	}
	if n := w.coordinator.Ledger().Len(); n > 0 {
		errs = append(errs, fmt.Errorf("%d decisions are never forgotten", n))
	}
	for _, t := range w.txns {
		installed, writers := w.installed(t)
		switch {
		case installed != 0 && installed != writers:
			errs = append(errs, fmt.Errorf("%v committed in %d of %d databases", t.plan.Txn, installed, writers))
		case t.outcome == Aborted && installed > 0, t.outcome == Committed && installed < writers:
			errs = append(errs, fmt.Errorf("%v was reported %v, but committed in %d databases", t.plan.Txn, t.outcome, installed))
		}
	}
	return errors.Join(errs...)
}

func (w *world) installed(t *transaction) (installed, writers int) {
	for i, state := range t.work {
		if state != Reading {
			writers++
		}
		if w.databases[i].Branches[Branch{Txn: t.plan.Txn, Index: i}] == Installed {
			installed++
		}
	}
	return installed, writers
}

// when runs f after the step in which a message of type M is first sent.
func when[M Message](w *world, f func()) {
	w.Observe = func(e sim.Event[Message]) {
		if _, ok := e.Message.(M); ok && e.Kind == sim.Sent {
			w.Observe = nil
			w.After(0, f)
		}
	}
}
