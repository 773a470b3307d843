package timesync

import (
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
)

// Averaging is one member of a group with no master. Each period everyone
// announces its time, collects the others' for a window, drops the highest and
// the lowest, and moves to the average of the rest.
type Averaging struct {
	member
	last map[protocol.ID]announced // each peer's latest, to be answered in the next round
}

type announced struct {
	round         uint64
	sent, arrived time.Duration // on the peer's local clock, and on ours
}

// NewAveraging starts the first round. members includes this process.
func NewAveraging(env Env, c Config, members []protocol.ID) *Averaging {
	a := &Averaging{member: newMember(env, c, nil), last: map[protocol.ID]announced{}}
	a.SetMembers(env, members)
	return a
}

// SetMembers changes the group. Bounds hold between members with the same list.
func (a *Averaging) SetMembers(env Env, members []protocol.ID) {
	a.members, a.open, a.hurried = slices.Clone(members), false, 0
	maps.DeleteFunc(a.last, func(id protocol.ID, _ announced) bool { return !slices.Contains(members, id) })
	env.Send(env.Self(), nextRound{a.round})
}

// Receive implements [protocol.Machine].
func (a *Averaging) Receive(env Env, from protocol.ID, m Message) {
	switch m := m.(type) {
	case nextRound:
		if m.after == a.round {
			a.announce(env, a.round+1)
		}
	case Announcement:
		if !slices.Contains(a.members, from) {
			return
		}
		a.last[from] = announced{m.Round, m.Local, env.Now()}
		if m.Round > a.round {
			// The first whose period ends starts everyone's round, so the windows coincide.
			a.finish(env)
			a.announce(env, m.Round)
		}
		if m.Answers {
			a.hear(env, from, m.Report)
		}
		if !slices.ContainsFunc(a.members, func(id protocol.ID) bool { return id != env.Self() && a.last[id].round < a.round }) {
			a.finish(env)
		}
	case endRound:
		if m.round == a.round {
			a.finish(env)
		}
	}
}

func (a *Averaging) announce(env Env, round uint64) {
	a.begin(env, round)
	for _, id := range a.members {
		if id == env.Self() {
			continue
		}
		m := Announcement{Report: a.report(env, round)}
		if last, ok := a.last[id]; ok {
			m.Answers, m.Asked, m.Held = true, last.sent, env.Now()-last.arrived
		}
		env.Send(id, m)
	}
	if len(a.members) == 1 {
		a.finish(env)
	}
}

func (a *Averaging) finish(env Env) {
	if !a.open {
		return
	}
	if c, ok := a.end(env); ok {
		a.correct(env.Now(), c)
	}
}
