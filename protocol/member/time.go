package member

import (
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/protocol/timesync"
)

// The group's clock costs nothing until one member starts it. The others start theirs
// when they hear from that one. It needs a majority but no view, so on a fixed list it
// goes on without a dead peer.

// daemonTimeout is the Timeout of the election of Berkeley's daemon. That election may
// be wrong, since the bounds hold with two daemons or none.
const daemonTimeout = 500 * time.Millisecond

type timekeeping struct {
	method interface {
		protocol.Machine[timesync.Message]
		SetMembers(timesync.Env, []protocol.ID)
	}
	clock  *timesync.Clock
	rounds *protocol.Output[timesync.Round]

	berkeley *timesync.Berkeley // nil with averaging, as is election
	election *election.Machine
}

func timeEnv(env Env) timesync.Env {
	return protocol.Child(env, func(t timesync.Message) Message { return Message{Kind: Time, Time: t} })
}

func daemonEnv(env Env) election.Env {
	return protocol.Child(env, func(e election.Message) Message { return Message{Kind: Daemon, Ballot: &Ballot{Message: e}} })
}

// StartClock starts the group's clock, unless it runs already. Timed announces its changes.
func (m *Machine) StartClock(env Env) {
	if m.time != nil || m.left {
		return
	}
	ids := idsOf(m.Peers())
	if len(ids) == 0 {
		m.clockWanted = true // alone, it would settle on a time that the group does not keep
		return
	}
	c := timesync.Config{Start: m.config.Wall + env.Now() - m.started}
	if m.config.Averaging {
		a := timesync.NewAveraging(timeEnv(env), c, ids)
		m.time = &timekeeping{method: a, clock: &a.Clock, rounds: &a.Rounds}
		return
	}
	b := timesync.NewBerkeley(timeEnv(env), c, ids)
	e := election.New(m.self(), election.Config{Algorithm: m.config.Election, Members: ids, Timeout: daemonTimeout, Watch: true})
	m.time = &timekeeping{method: b, clock: &b.Clock, rounds: &b.Rounds, berkeley: b, election: e}
	e.Start(daemonEnv(env))
	m.takeDaemon(env)
}

// Clock is the group's clock. It is not Synced before StartClock.
func (m *Machine) Clock() timesync.Clock {
	if m.time == nil {
		return timesync.Clock{}
	}
	return *m.time.clock
}

func (m *Machine) onTime(env Env, from protocol.ID, msg Message) {
	m.StartClock(env)
	if t := m.time; msg.Kind == Time {
		before := *t.clock
		t.method.Receive(timeEnv(env), from, msg.Time)
		for range t.rounds.Drain { // nobody reads them
		}
		if *t.clock != before {
			m.Events.Emit(Event{Kind: Timed})
		}
	} else if t.election != nil {
		t.election.Receive(daemonEnv(env), from, msg.Ballot.Message)
		m.takeDaemon(env)
	}
}

func (m *Machine) keepTimeAmong(env Env, members []protocol.ID) {
	t := m.time
	if t == nil {
		if m.clockWanted {
			m.StartClock(env)
		}
		return
	}
	t.method.SetMembers(timeEnv(env), members)
	if t.election != nil {
		t.election.ViewChanged(daemonEnv(env), members)
		m.takeDaemon(env)
	}
}

func (m *Machine) takeDaemon(env Env) {
	t := m.time
	for range t.election.Events.Drain { // only the outcome matters
	}
	t.berkeley.Lead(timeEnv(env), t.election.Leader() == m.self())
}
