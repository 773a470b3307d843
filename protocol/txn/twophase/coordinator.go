package twophase

import (
	"slices"
	"time"

	"github.com/takt/takt/protocol"
)

// Recovery says how a coordinator looks after its sites.
type Recovery struct {
	Sites     []protocol.ID
	Every     time.Duration // the time between sweeps
	Grace     int           // a branch is left to its client until it has been in more listings than this
	EraSweeps int           // the length of an era; with 0, no era ends
}

// Coordinator decides transactions, and finishes those that clients abandon.
type Coordinator struct {
	// Records is the journal. The host must make a record durable before it lets
	// out any message sent in that step or a later one.
	Records protocol.Output[Record]

	ledger   *Ledger
	recovery Recovery
	sweeps   int                            // in this era
	done     []Txn                          // to forget with the next record, which saves a write
	listings map[protocol.ID]map[Branch]int // how many listings in a row have had each branch
	swept    map[protocol.ID]sweep
}

// sweep says that a site has no committed branch left from before an era.
type sweep struct {
	site Site
	era  uint64
}

// Coordinate starts a coordinator. It takes over the ledger, to which every
// durable record of its predecessors has been applied.
func Coordinate(env protocol.Env[Message], ledger *Ledger, recovery Recovery) *Coordinator {
	env.After(recovery.Every, Tick{})
	return &Coordinator{ledger: ledger, recovery: recovery, listings: map[protocol.ID]map[Branch]int{}, swept: map[protocol.ID]sweep{}}
}

// Ledger is the coordinator's state, for reading.
func (c *Coordinator) Ledger() *Ledger { return c.ledger }

// Receive implements [protocol.Machine].
func (c *Coordinator) Receive(env protocol.Env[Message], from protocol.ID, m Message) {
	switch m := m.(type) {
	case Propose:
		env.Send(from, Decided{Txn: m.Txn, Outcome: c.Decide(Decision(m))})
	case Done:
		c.done = append(c.done, m.Txn)
	case Listed:
		c.recover(env, from, m)
	case Tick:
		c.forget()
		for _, site := range c.recovery.Sites {
			env.Send(site, List{Horizon: c.ledger.horizon()})
		}
		env.After(c.recovery.Every, Tick{})
	}
}

// Decide records d if its transaction is open, and returns the decision that
// stands. A host calls it directly to decide in the step that commits the
// coordinator's own share of the work.
func (c *Coordinator) Decide(d Decision) Outcome {
	if c.ledger.Open(d.Txn) {
		c.record(Record{Decided: []Decision{d}})
	}
	return c.ledger.Outcome(d.Txn)
}

func (c *Coordinator) record(r Record) {
	r.Forget, c.done = c.done, nil
	c.ledger.Apply(r)
	c.Records.Emit(r)
}

// recover finishes the branches that have lingered at a site.
func (c *Coordinator) recover(env protocol.Env[Message], site protocol.ID, m Listed) {
	counts := make(map[Branch]int, len(m.Branches))
	clean := m.Horizon
	for _, b := range m.Branches {
		clean = min(clean, b.Txn.Era)
		counts[b] = min(c.listings[site][b], c.recovery.Grace) + 1
		if counts[b] > c.recovery.Grace {
			// A commit is remembered for as long as it has a prepared branch, so
			// a transaction that is unknown and closed did not commit.
			outcome := c.Decide(Decision{Txn: b.Txn})
			env.Send(site, Finish{Branch: b, Commit: outcome == Committed})
		}
	}
	c.listings[site] = counts
	if last := c.swept[site]; last.site != m.Site || last.era < clean {
		c.swept[site] = sweep{m.Site, clean}
	}
}

// clear reports whether s has been seen to hold nothing from an era. A copy of a
// database has its identity, so that goes for every process that is, or may be, s.
func (c *Coordinator) clear(s Site, era uint64) (seen bool) {
	for _, id := range c.recovery.Sites {
		last, heard := c.swept[id]
		if !heard || last.site == s && last.era <= era {
			return false
		}
		seen = seen || last.site == s
	}
	return seen
}

// forget drops the decisions that nobody needs, and ends the era when it is due.
// With nothing to remember it writes nothing.
func (c *Coordinator) forget() {
	for _, d := range c.ledger.Snapshot().Decided {
		unswept := func(s Site) bool { return !c.clear(s, d.Txn.Era) }
		if d.Txn.Era < c.ledger.horizon() && !slices.ContainsFunc(d.Sites, unswept) {
			c.done = append(c.done, d.Txn)
		}
	}
	if len(c.done) > 0 {
		c.record(Record{})
	}
	if c.recovery.EraSweeps == 0 || c.ledger.Len() == 0 {
		return
	}
	if c.sweeps++; c.sweeps == c.recovery.EraSweeps {
		c.sweeps = 0
		c.record(Record{Era: c.ledger.era + 1})
	}
}
