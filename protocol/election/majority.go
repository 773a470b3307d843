package election

import (
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
)

// A winner counts a vote from when it asked for it, and the voter counts its promise
// from when it answered. So the mandate ends before any promise behind it does, and
// since two majorities share a voter, mandates never overlap. The winner gives up
// this fraction of the lease to allow for clocks that run at different rates.
const driftMargin = 10

// ballot is the winner's side of the vote.
type ballot struct {
	term  uint64
	votes map[protocol.ID]time.Duration // when each voter's latest vote stops counting
	until time.Duration
}

// life tells a restarted candidate from its earlier self, whose work may go on until
// its mandate ends.
type life struct {
	id      protocol.ID
	started time.Duration
}

// promise is the voter's side.
type promise struct {
	to      life
	term    uint64
	until   time.Duration
	highest uint64 // of all terms voted for or heard of
}

func (p *promise) release(by protocol.ID, term uint64) {
	if p.to.id == by && p.term == term {
		p.until = 0
	}
}

// wallTerm is the lowest term that may begin at the given time.
func (e *Machine) wallTerm(at time.Duration) uint64 {
	return uint64(max(0, e.config.Wall+at-e.config.Started) / time.Microsecond)
}

// term is the term that the winner is asking for.
func (e *Machine) term(env Env) uint64 {
	if e.ballot.term == 0 {
		e.promise.highest = max(e.promise.highest, e.wallTerm(env.Now()))
		e.ballot = ballot{term: e.promise.highest + 1, votes: map[protocol.ID]time.Duration{}}
	}
	return e.ballot.term
}

func (e *Machine) vote(env Env, candidate protocol.ID, m Message) {
	p, now, awake := &e.promise, env.Now(), e.config.Started+e.config.Lease
	asker := life{candidate, m.Round.Started}
	if now < awake || now < p.until && p.to != asker {
		return
	}
	p.highest = max(p.highest, e.wallTerm(awake)) // above any term of an earlier life
	renewal := m.Rank.Seated || p.to == asker && p.term == m.Term
	if !renewal && m.Term <= p.highest {
		env.Send(candidate, Message{Kind: Outbid, Term: p.highest})
		return
	}
	*p = promise{to: asker, term: m.Term, until: now + e.config.Lease, highest: max(p.highest, m.Term)}
	env.Send(candidate, Message{Kind: Vote, Term: m.Term, Sent: m.Sent})
}

func (e *Machine) count(env Env, voter protocol.ID, m Message) {
	e.checkMandate(env)
	b := &e.ballot
	switch {
	case b.term == 0:
	case m.Kind == Outbid && m.Term >= b.term && !e.rank.Seated:
		e.promise.highest = max(e.promise.highest, m.Term)
		*b = ballot{}
		e.beat(env)
	case m.Kind == Vote && m.Term == b.term:
		b.votes[voter] = max(b.votes[voter], m.Sent+e.config.Lease-e.config.Lease/driftMargin)
		majority := len(e.config.Members)/2 + 1
		if len(b.votes) < majority {
			return
		}
		ends := slices.Sorted(maps.Values(b.votes))
		if until := ends[len(ends)-majority]; until > max(b.until, env.Now()) {
			b.until, e.rank.Seated = until, true
			e.Events.Emit(Event{Kind: Mandate, Leader: e.leader, Term: b.term, Until: until})
		}
	}
}

// checkMandate ends a reign whose mandate has run out. A late vote must not revive
// it, because another may have led in between.
func (e *Machine) checkMandate(env Env) {
	if e.config.Lease > 0 && e.rank.Seated && env.Now() >= e.ballot.until {
		e.Events.Emit(Event{Kind: Lapsed, Leader: e.leader, Term: e.ballot.term})
		e.follow(env, Nobody)
	}
}
