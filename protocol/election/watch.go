package election

import (
	"slices"
	"time"

	"github.com/takt/takt/protocol"
)

// missedBeats is how many ticks without a heartbeat start an election.
const missedBeats = 4

// watch keeps a candidate's timer running.
func (e *Machine) watch(env Env) {
	if e.config.Watch && e.candidate && !e.ticking {
		e.ticking = true
		env.After(e.config.Timeout, Message{Kind: tick})
	}
}

func (e *Machine) onTick(env Env) {
	e.ticking = false
	e.watch(env)
	e.silence++
	e.checkMandate(env)
	lease := e.config.Lease
	switch {
	case !e.leads():
		if e.silence > missedBeats && e.phase == settled {
			e.follow(env, Nobody)
			e.Start(env)
		}
	case lease > 0 && !e.rank.Seated && time.Duration(e.silence)*e.config.Timeout > 2*lease:
		// The best candidate may be out of the majority's reach, or have split the vote
		// with one that it cannot hear. It stands aside, for a time unlike any other's.
		place := time.Duration(slices.Index(e.config.Members, e.rank.ID))
		e.restUntil = env.Now() + 2*lease + 2*place*e.config.Timeout
		e.follow(env, Nobody)
	default:
		if lease == 0 {
			e.silence = 0 // nothing reads it, and a search needs the states to repeat
		}
		e.beat(env)
	}
}

func (e *Machine) beat(env Env) {
	m := Message{Kind: Heartbeat, Rank: e.rank}
	if e.config.Lease > 0 {
		m.Term, m.Sent, m.Round.Started = e.term(env), env.Now(), e.config.Started
		e.vote(env, e.rank.ID, m)
	}
	e.tellOthers(env, m)
}

func (e *Machine) onHeartbeat(env Env, from protocol.ID, m Message) {
	e.onWinner(env, m.Rank)
	if e.config.Lease > 0 {
		e.vote(env, from, m)
	}
	if e.candidate && e.preempt && m.Rank.Seated && e.rank.Priority > m.Rank.Priority {
		env.Send(from, Message{Kind: Challenge, Rank: e.rank})
	}
}

// resign spares the others the wait for missed heartbeats and expired votes.
func (e *Machine) resign(env Env) {
	m := Message{Kind: Resign, Rank: e.rank, Term: e.ballot.term}
	e.rank.Seated, e.ballot = false, ballot{}
	if e.config.Watch {
		e.promise.release(e.rank.ID, m.Term)
		e.tellOthers(env, m)
	}
}

func (e *Machine) onResign(env Env, from protocol.ID, m Message) {
	e.promise.release(from, m.Term)
	if e.leader == from && m.Rank.Seated { // a mere winner may have resigned to a better one
		e.follow(env, Nobody)
		e.Start(env)
	}
}
