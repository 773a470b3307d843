package twophase

import (
	"slices"
	"time"

	"github.com/takt/takt/protocol"
)

// Participant is one party to a transaction. Its place in [Plan.Participants]
// is the index of its branch.
type Participant struct {
	ID       protocol.ID
	Site     Site
	ReadOnly bool // it has nothing to commit, so it votes and hears no more
}

// Plan describes a transaction that has done its work.
type Plan struct {
	Txn          Txn
	Coordinator  protocol.ID
	Participants []Participant
	// Local says that the coordinator has work of its own, which commits with
	// the decision. That rules out the short cuts.
	Local bool

	Retry    time.Duration // the time between ticks; an unanswered request is repeated at each
	Patience int           // how many ticks the client waits for votes, and then for a decision
	Linger   int           // how many it waits for branches to finish, before leaving them to recovery
}

// Client commits one transaction.
type Client struct {
	// Result yields the outcome, once.
	Result protocol.Output[Outcome]

	plan    Plan
	writers []int // indexes of the participants that wrote
	phase   phase
	awaited []int // indexes of the participants that have yet to answer in this phase
	ticks   int   // in this phase
	outcome Outcome
}

type phase uint8

const (
	voting phase = iota
	committingAlone
	deciding
	finishing
	over
)

// Commit starts to commit a transaction.
func Commit(env protocol.Env[Message], plan Plan) *Client {
	c := &Client{plan: plan}
	for i, p := range plan.Participants {
		if !p.ReadOnly {
			c.writers = append(c.writers, i)
		}
	}
	for i, p := range plan.Participants {
		if p.ReadOnly || plan.NeedsDecision() {
			c.awaited = append(c.awaited, i)
			env.Send(p.ID, Prepare{c.branch(i)})
		}
	}
	env.After(plan.Retry, Tick{})
	c.advance(env)
	return c
}

// NeedsDecision reports whether anything will be prepared and the coordinator
// asked. With fewer than two parties that must agree, neither is.
func (p Plan) NeedsDecision() bool {
	writers := 0
	for _, participant := range p.Participants {
		if !participant.ReadOnly {
			writers++
		}
	}
	return p.Local || writers > 1
}

// Receive implements [protocol.Machine].
func (c *Client) Receive(env protocol.Env[Message], _ protocol.ID, m Message) {
	switch m := m.(type) {
	case Vote:
		if c.phase != voting || m.Branch.Txn != c.plan.Txn {
			return
		}
		if m.Yes {
			c.heard(env, m.Branch.Index)
		} else {
			c.finish(env, Aborted)
		}
	case Decided:
		switch {
		case m.Txn != c.plan.Txn:
		case c.phase == committingAlone, c.phase == deciding && m.Outcome == Unknown:
			c.end(m.Outcome)
		case c.phase == deciding:
			c.finish(env, m.Outcome)
		}
	case Finished:
		if c.phase == finishing && m.Branch.Txn == c.plan.Txn {
			c.heard(env, m.Branch.Index)
		}
	case Tick:
		c.tick(env)
	}
}

// GiveUp stops waiting for votes or for a decision.
func (c *Client) GiveUp(env protocol.Env[Message]) {
	switch c.phase {
	case voting: // only this client proposes "commit", and now it never will
		c.finish(env, Aborted)
	case committingAlone, deciding: // the request may yet arrive
		c.end(Unknown)
	}
}

func (c *Client) tick(env protocol.Env[Message]) {
	c.ticks++
	switch {
	case c.phase == finishing && c.ticks >= c.plan.Linger:
		c.end(c.outcome)
	case c.phase == finishing:
		c.tell(env)
	case c.ticks >= c.plan.Patience:
		c.GiveUp(env)
	case c.phase == deciding:
		c.propose(env)
	}
	if c.phase != over {
		env.After(c.plan.Retry, Tick{})
	}
}

func (c *Client) heard(env protocol.Env[Message], index int) {
	c.awaited = slices.DeleteFunc(c.awaited, func(i int) bool { return i == index })
	c.advance(env)
}

// advance leaves the voting or finishing phase if everyone has answered.
func (c *Client) advance(env protocol.Env[Message]) {
	switch {
	case len(c.awaited) > 0:
	case c.phase == finishing:
		if c.outcome == Committed {
			env.Send(c.plan.Coordinator, Done{c.plan.Txn})
		}
		c.end(c.outcome)
	case c.plan.NeedsDecision():
		c.phase, c.ticks = deciding, 0
		c.propose(env)
	case len(c.writers) == 1:
		c.phase, c.ticks = committingAlone, 0
		env.Send(c.plan.Participants[c.writers[0]].ID, CommitAlone{c.branch(c.writers[0])})
	default:
		c.end(Committed)
	}
}

func (c *Client) propose(env protocol.Env[Message]) {
	sites := make([]Site, len(c.writers))
	for n, i := range c.writers {
		sites[n] = c.plan.Participants[i].Site
	}
	env.Send(c.plan.Coordinator, Propose{Txn: c.plan.Txn, Commit: true, Sites: sites})
}

// finish passes the outcome on. The caller hears of it only afterwards, so that
// it reads its own writes and a retry does not meet its own locks.
func (c *Client) finish(env protocol.Env[Message], outcome Outcome) {
	c.phase, c.ticks, c.outcome = finishing, 0, outcome
	c.awaited = append(c.awaited[:0], c.writers...)
	c.tell(env)
	c.advance(env)
}

func (c *Client) tell(env protocol.Env[Message]) {
	for _, i := range c.awaited {
		env.Send(c.plan.Participants[i].ID, Finish{Branch: c.branch(i), Commit: c.outcome == Committed})
	}
}

func (c *Client) end(outcome Outcome) {
	c.phase, c.ticks, c.awaited = over, 0, nil
	c.Result.Emit(outcome)
}

func (c *Client) branch(index int) Branch { return Branch{Txn: c.plan.Txn, Index: index} }
