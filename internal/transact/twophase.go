package transact

import (
	"cmp"
	"context"
	crand "crypto/rand"
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/txn/twophase"
)

const (
	retryEvery = 250 * time.Millisecond
	patience   = 30 * time.Second // for the votes, and then for the decision
	linger     = 3 * time.Second  // for the branches to finish, which recovery does otherwise
)

// commitTogether commits an attempt that has guests.
func (a *attempt) commitTogether() {
	plan := twophase.Plan{
		Coordinator: protocol.ID(len(a.guests)), Local: a.flush(),
		Retry: retryEvery, Patience: int(patience / retryEvery), Linger: int(linger / retryEvery),
	}
	var writers []Site
	for i, g := range a.guests {
		p := twophase.Participant{ID: protocol.ID(i), Site: twophase.Site(g.Site().ID)}
		if a.err == nil && (plan.Local || len(a.guests) > 1) {
			var err error
			p.ReadOnly, err = g.ReadOnly(a.ctx)
			a.blame(g, err)
		}
		if plan.Participants = append(plan.Participants, p); !p.ReadOnly {
			writers = append(writers, g.Site())
		}
	}
	c := &committer{attempt: a, plan: plan, parties: make([]party, len(a.guests)+1), results: make(chan result, len(a.guests)+1)}
	if a.err == nil && plan.NeedsDecision() && len(writers) > 0 {
		a.err = c.name(writers)
	}
	if a.err = cmp.Or(a.err, a.ctx.Err()); a.err != nil {
		return
	}
	if a.err = c.run(); a.err != nil {
		return
	}
	for i, g := range a.guests {
		// A reader commits last, so that what it may yet do, such as NOTIFY, follows the outcome.
		if plan.Participants[i].ReadOnly {
			_ = g.Commit(a.ctx)
		}
	}
}

// committer hosts the client's machine on the caller's goroutine. To the machine, the
// guests are processes 0, 1, 2 and so on, and the coordinator is the next.
type committer struct {
	attempt  *attempt
	plan     twophase.Plan
	proposal *api.Proposal // nil if nothing is prepared

	ctx     context.Context // of the calls; it outlasts the caller's, so that a decision is passed on
	parties []party
	results chan result
	timer   *time.Timer
	began   time.Duration
	cause   error // the first of an abort or of doubt
}

// party takes one call at a time. Of the messages that come meanwhile, the last is kept.
type party struct {
	busy, next twophase.Message
}

type result struct {
	from   protocol.ID
	answer twophase.Message // nil for none
	err    error
}

// name gives the transaction its identity, unless its branches could not be recovered.
func (c *committer) name(writers []Site) error {
	era, err := c.attempt.recoverable(c.attempt.ctx, writers)
	if err != nil {
		return err
	}
	var secret [8]byte
	_, _ = crand.Read(secret[:]) // it never fails
	c.proposal = &api.Proposal{Era: era, Secret: binary.BigEndian.Uint64(secret[:]), Serial: c.attempt.id, Finished: c.attempt.takeFinished()}
	c.plan.Txn = twophase.Txn{Era: era.GetNumber(), Client: c.proposal.Client(), Serial: c.proposal.Serial}
	for _, site := range writers {
		c.proposal.Sites = append(c.proposal.Sites, site.ID)
	}
	return nil
}

// noteFinished keeps word of a finished commit for the next proposal to carry, which saves
// a message. If there is none, the coordinator finds out by its sweeps.
func (c *Client) noteFinished(p *api.Proposal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.finished = append(c.finished, p)
}

func (c *Client) takeFinished() (finished []*api.Proposal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	finished, c.finished = c.finished, nil
	return finished
}

// run returns nil if the transaction has committed.
func (c *committer) run() error {
	caller := c.attempt.ctx
	ctx, cancel := context.WithCancel(context.WithoutCancel(caller))
	c.ctx, c.timer, c.began = ctx, time.NewTimer(retryEvery), host.Now()
	defer func() {
		cancel()
		c.timer.Stop()
		for _, p := range c.parties {
			if p.busy != nil {
				<-c.results
			}
		}
	}()
	machine := twophase.Commit(c, c.plan)
	for cancelled := caller.Done(); ; {
		for outcome := range machine.Result.Drain {
			return c.errorOf(outcome)
		}
		select {
		case r := <-c.results:
			p := &c.parties[r.from]
			c.cause, p.busy = cmp.Or(c.cause, r.err), nil
			if next := p.next; next != nil {
				p.next = nil
				c.Send(r.from, next)
			}
			if r.answer != nil {
				machine.Receive(c, r.from, r.answer)
			}
		case <-c.timer.C:
			machine.Receive(c, c.Self(), twophase.Tick{})
		case <-cancelled:
			c.cause, cancelled = cmp.Or(c.cause, caller.Err()), nil
			machine.GiveUp(c)
		}
	}
}

func (c *committer) errorOf(outcome twophase.Outcome) error {
	switch {
	case outcome == twophase.Committed:
		return nil
	case outcome == twophase.Aborted:
		return cmp.Or(c.cause, fmt.Errorf("the transaction was aborted, since a participant did not prepare within %v", patience))
	case errors.Is(c.cause, grant.ErrUnknown):
		return c.cause
	}
	return fmt.Errorf("%w: %v", grant.ErrUnknown, cmp.Or(c.cause, fmt.Errorf("no answer came within %v", patience)))
}

func (*committer) Self() protocol.ID                           { return -1 }
func (*committer) Now() time.Duration                          { return host.Now() }
func (c *committer) After(d time.Duration, _ twophase.Message) { c.timer.Reset(d) }

func (c *committer) Send(to protocol.ID, m twophase.Message) {
	p := &c.parties[to]
	_, finishes := m.(twophase.Finish)
	switch _, done := m.(twophase.Done); {
	case done:
		if c.proposal != nil {
			c.attempt.noteFinished(&api.Proposal{Era: c.proposal.Era, Secret: c.proposal.Secret, Serial: c.proposal.Serial})
		}
	case p.busy == nil:
		p.busy = m
		go func() {
			answer, err := c.perform(to, m)
			c.results <- result{to, answer, err}
		}()
	case finishes && p.busy != m: // an abort, while the branch prepares; all else is a repeat
		p.next = m
	}
}

// perform runs on a goroutine of its own, which alone uses that party meanwhile.
func (c *committer) perform(to protocol.ID, m twophase.Message) (answer twophase.Message, err error) {
	if to == c.plan.Coordinator {
		err = c.propose()
		return twophase.Decided{Txn: c.plan.Txn, Outcome: outcomeOf(err)}, err
	}
	g, cluster := c.attempt.guests[to], c.proposal.GetEra().GetCluster()
	switch m := m.(type) {
	case twophase.Prepare:
		if !c.plan.Participants[to].ReadOnly { // a reader has just said that it can commit
			err = g.Prepare(c.ctx, m.Branch.Name(cluster))
		}
		answer = twophase.Vote{Branch: m.Branch, Yes: err == nil}
	case twophase.CommitAlone:
		err = g.Commit(c.ctx)
		answer = twophase.Decided{Txn: c.plan.Txn, Outcome: outcomeOf(err)}
	case twophase.Finish:
		if c.proposal == nil || g.Finish(c.ctx, m.Branch.Name(cluster), m.Commit) == nil {
			answer = twophase.Finished{Branch: m.Branch}
		}
	}
	if err != nil {
		err = g.describe(err)
	}
	return answer, err
}

// slowVotes is far above the time that preparing takes, and below what recovery allows.
const slowVotes = time.Second

// propose commits the attempt's own work, if any, together with the decision.
func (c *committer) propose() error {
	a, voting := c.attempt, host.Now()-c.began
	if !c.plan.Local {
		a.pending = nil // what only nests
	}
	a.send(c.ctx, &api.TxnRequest{Finish: api.Finish_FINISH_COMMIT, Proposal: c.proposal})
	if errors.Is(a.err, grant.ErrOvertaken) && voting < slowVotes {
		return conflict(a.err) // otherwise the next attempt would be as slow, and so on for ever
	}
	return a.err
}

func outcomeOf(err error) twophase.Outcome {
	switch {
	case err == nil:
		return twophase.Committed
	case errors.Is(err, grant.ErrUnknown):
		return twophase.Unknown
	}
	return twophase.Aborted
}
