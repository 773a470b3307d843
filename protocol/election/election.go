// Package election chooses a leader by the [Bully] or the [Ring] algorithm.
//
// As taught, both take silence for death, so each side of a partition elects its
// own leader. Two things prevent that. With a [Config.Lease], the winner leads only
// while a majority has promised to vote for nobody else. Within an agreed view,
// a [Config.Timeout] of 0 takes nobody for dead: the next view deals with crashes.
package election

import (
	"cmp"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
)

// Algorithm is a way to find the best candidate that is alive.
type Algorithm string

// The algorithms.
const (
	Bully Algorithm = "bully" // ask all who might be better; the default
	Ring  Algorithm = "ring"  // send a list round, to which each adds itself
)

// Nobody is the leader until one is known.
const Nobody protocol.ID = -1

// Config must be the same at every process, but for Started and Wall. With only
// the first four fields set, the algorithms run as they are taught.
type Config struct {
	Algorithm Algorithm
	// Members lists every process, in the order of the ring.
	Members []protocol.ID
	// Priorities ranks the processes; a missing entry is 0. Among equals, the
	// highest ID wins.
	Priorities map[protocol.ID]int
	// Timeout is how long a process waits for an answer. If 0, it waits for ever.
	Timeout time.Duration

	// Voluntary makes a process a candidate only from Stand until Withdraw, with a
	// priority that the others do not know beforehand. It needs a Timeout.
	Voluntary bool
	// Watch makes the winner send a heartbeat each Timeout, and the other candidates
	// start an election when they miss it.
	Watch bool
	// Lease is how long a vote binds its voter; it should be at least 8 Timeouts. If
	// it is set, Watch is implied, and only a [Mandate] entitles the winner to lead.
	Lease time.Duration
	// Started is when this process started, by Env.Now. It casts no vote for one
	// Lease after that, because it may have forgotten one.
	Started time.Duration
	// Wall is the time since 1970 at Started. Terms do not fall below it, so they
	// rise even if every voter restarts.
	Wall time.Duration
}

// Rank orders candidates.
type Rank struct {
	Seated   bool // a leader in office outranks every challenger
	Priority int
	ID       protocol.ID
}

func (r Rank) beats(s Rank) bool {
	if r.Seated != s.Seated {
		return r.Seated
	}
	return cmp.Or(cmp.Compare(r.Priority, s.Priority), cmp.Compare(r.ID, s.ID)) > 0
}

// Event is a result of an election.
type Event struct {
	Kind   EventKind
	Leader protocol.ID
	Term   uint64        // of a Mandate; it rises from one reign to the next
	Until  time.Duration // when a Mandate ends, by this process's clock
}

// EventKind is the sort of an [Event].
type EventKind uint8

// The kinds of event.
const (
	Elected    EventKind = iota + 1 // this process now takes Leader, perhaps Nobody, for the winner
	Mandate                         // a majority lets this process lead, or lead for longer
	Lapsed                          // its mandate ran out
	Challenged                      // a candidate of higher priority asks it to Withdraw
)

// Env is the environment of a [Machine].
type Env = protocol.Env[Message]

// Machine is one process's part in choosing one leader.
type Machine struct {
	Events protocol.Output[Event]

	config    Config
	rank      Rank
	candidate bool
	preempt   bool
	leader    protocol.ID

	phase phase
	round int             // tells the current deadline from abandoned ones
	hops  map[int]ringHop // messages that the next on the ring has not acknowledged
	sent  int             // numbers the hops
	laps  map[lap]Round   // the latest Round that each has been passed on for

	ticking   bool
	silence   int // ticks since the leader was heard, or since we won without being seated
	restUntil time.Duration
	ballot    ballot
	promise   promise
}

type phase uint8

const (
	settled  phase = iota
	asking         // waiting to hear from a better candidate
	yielding       // waiting to hear who has won
)

// New returns the machine of the process self, which knows no leader until someone
// calls Start or Stand.
func New(self protocol.ID, c Config) *Machine {
	c.Watch = c.Watch || c.Lease > 0
	return &Machine{
		config:    c,
		rank:      Rank{Priority: c.Priorities[self], ID: self},
		candidate: !c.Voluntary,
		leader:    Nobody,
		laps:      map[lap]Round{},
		restUntil: c.Started,
	}
}

// Leader is the winner as far as this process knows, or [Nobody].
func (e *Machine) Leader() protocol.ID { return e.leader }

// Start holds an election. A process does so when it starts, and when it notices
// that the leader is dead.
func (e *Machine) Start(env Env) {
	e.watch(env)
	if e.rank.Seated || !e.standing(env) {
		return
	}
	if e.config.Algorithm == Ring {
		e.startRing(env)
	} else {
		e.startBully(env)
	}
}

// Stand makes this process a candidate. With preempt it challenges a seated leader
// of lower priority.
func (e *Machine) Stand(env Env, priority int, preempt bool) {
	e.candidate, e.rank.Priority, e.preempt = true, priority, preempt
	e.Start(env)
}

// Withdraw ends this process's candidacy, and its reign. It goes on voting.
func (e *Machine) Withdraw(env Env) {
	e.candidate = false
	e.follow(env, Nobody)
}

// Seat tells the winner of an election without a Lease that it has been confirmed
// by other means. It then stays leader until Withdraw.
func (e *Machine) Seat() { e.rank.Seated = e.leads() }

// ViewChanged replaces the members of an election that has Watch but no Lease.
func (e *Machine) ViewChanged(env Env, members []protocol.ID) {
	e.config.Members, e.hops = members, nil
	clear(e.laps)
	if !slices.Contains(members, e.leader) {
		e.follow(env, Nobody)
		e.Start(env)
	}
}

// Receive implements [protocol.Machine].
func (e *Machine) Receive(env Env, from protocol.ID, m Message) {
	e.watch(env)
	switch m.Kind {
	case Election:
		e.onElection(env, from, m.Rank)
	case Answer:
		if e.phase == asking {
			e.await(env, yielding, 3)
		}
	case Coordinator:
		e.onWinner(env, m.Rank)
	case Collect, Announce:
		env.Send(from, Message{Kind: Ack, Number: m.Number})
		e.onRing(env, m)
	case Ack:
		delete(e.hops, m.Number)
	case Heartbeat:
		e.onHeartbeat(env, from, m)
	case Vote, Outbid:
		e.count(env, from, m)
	case Resign:
		e.onResign(env, from, m)
	case Challenge:
		if e.rank.Seated && m.Rank.Priority > e.rank.Priority {
			e.Events.Emit(Event{Kind: Challenged, Leader: e.leader})
		}
	case deadline:
		e.onDeadline(env, m.Number)
	case hopDeadline:
		e.skipDead(env, m.Number)
	case tick:
		e.onTick(env)
	}
}

func (e *Machine) leads() bool { return e.leader == e.rank.ID }

func (e *Machine) standing(env Env) bool {
	return e.candidate && (e.config.Lease == 0 || env.Now() >= e.restUntil)
}

// await enters a phase that lasts at most the given number of Timeouts.
func (e *Machine) await(env Env, p phase, timeouts int) {
	e.phase = p
	e.round++
	if e.config.Timeout > 0 {
		env.After(time.Duration(timeouts)*e.config.Timeout, Message{Kind: deadline, Number: e.round})
	}
}

func (e *Machine) onDeadline(env Env, round int) {
	switch {
	case round != e.round:
	case e.phase == asking:
		e.winBully(env)
	case e.phase == yielding:
		e.Start(env)
	}
}

// onWinner accepts the result of an election, unless this process is the better one.
func (e *Machine) onWinner(env Env, winner Rank) {
	switch {
	case winner.ID == e.rank.ID:
		if e.standing(env) {
			e.follow(env, winner.ID)
		}
	case !e.rank.Seated && (!e.standing(env) || winner.beats(e.rank)):
		e.follow(env, winner.ID)
	case e.config.Watch && !e.leads():
		// Missed heartbeats will start an election. To start one for each wrong
		// result would add to the load that caused it.
	default:
		e.assert(env, winner.ID)
	}
}

// assert shows a lesser candidate that this one is alive.
func (e *Machine) assert(env Env, to protocol.ID) {
	if e.leads() {
		env.Send(to, Message{Kind: Coordinator, Rank: e.rank})
	} else if e.phase == settled {
		e.Start(env)
	}
}

func (e *Machine) follow(env Env, leader protocol.ID) {
	e.phase = settled
	if leader == e.leader && e.leads() {
		return
	}
	e.silence = 0
	if leader == e.leader {
		return
	}
	if e.leads() {
		e.resign(env)
	}
	e.leader = leader
	e.Events.Emit(Event{Kind: Elected, Leader: leader})
	if e.leads() && e.config.Watch {
		e.beat(env)
	}
}

func (e *Machine) tellOthers(env Env, m Message) {
	for _, id := range e.config.Members {
		if id != e.rank.ID {
			env.Send(id, m)
		}
	}
}
