package timesync

import (
	"slices"
	"time"

	"github.com/takt/takt/protocol"
)

// Berkeley is one member of a group whose daemon polls everyone, averages their
// clocks and sends each its correction. Whoever holds the machine elects the
// daemon. The bounds hold even while there are two, or none.
type Berkeley struct {
	member
	daemon    bool
	corrected time.Duration // the local time that the last correction was for
}

// NewBerkeley returns a member that is not the daemon. members includes it.
func NewBerkeley(env Env, c Config, members []protocol.ID) *Berkeley {
	return &Berkeley{member: newMember(env, c, members), corrected: env.Now()}
}

// Lead makes this member the daemon, or stops it being so.
func (b *Berkeley) Lead(env Env, daemon bool) {
	if daemon != b.daemon {
		b.daemon = daemon
		b.SetMembers(env, b.members)
	}
}

// SetMembers changes the group. Bounds hold between members with the same list.
func (b *Berkeley) SetMembers(env Env, members []protocol.ID) {
	b.members, b.open, b.hurried = slices.Clone(members), false, 0
	env.Send(env.Self(), nextRound{b.round})
}

// Receive implements [protocol.Machine].
func (b *Berkeley) Receive(env Env, from protocol.ID, m Message) {
	switch m := m.(type) {
	case nextRound:
		if b.daemon && m.after == b.round {
			b.poll(env)
		}
	case Ask:
		r := b.report(env, m.Round)
		r.Asked = m.Local
		env.Send(from, r)
	case Report:
		if b.hear(env, from, m) {
			b.sendCorrections(env)
		}
	case endRound:
		if b.open && m.round == b.round {
			b.sendCorrections(env)
		}
	case Correction:
		if b.corrected <= m.At && m.At <= env.Now() {
			b.corrected = m.At + 1
			b.correct(env.Now(), m)
		}
	}
}

func (b *Berkeley) poll(env Env) {
	b.begin(env, b.round+1)
	for _, id := range b.members {
		if id != env.Self() {
			env.Send(id, Ask{b.round, env.Now()})
		}
	}
	if len(b.members) == 1 {
		b.sendCorrections(env)
	}
}

func (b *Berkeley) sendCorrections(env Env) {
	r, ok := b.end(env)
	if !ok {
		return
	}
	for _, h := range b.heard {
		// The member answered at some instant of the round trip that ended at h.At.
		flight := h.width() + b.Clock.widening.Of(h.width())
		arrival := r.at(h.At, b.Clock.widening).shift(h.At - h.local)
		env.Send(h.id, Correction{Settled: r.Settled, Bounded: r.Bounded, Sample: Sample{
			At:       h.local,
			Offset:   h.time - h.local + r.Offset - h.Offset,
			Interval: Interval{arrival.Earliest - flight, arrival.Latest},
		}})
	}
}
