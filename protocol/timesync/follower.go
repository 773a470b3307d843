package timesync

import (
	"slices"
	"time"

	"github.com/takt/takt/protocol"
)

const (
	// jumpAbove is the lag past which a Follower jumps forward, as slewing would
	// leave it wrong for long. It never jumps back.
	jumpAbove = time.Second
	// maxStride is the most rounds that pass between questions to a source that
	// has asked for fewer.
	maxStride = 1 << 10
)

// Follower steers a clock by sources of time. With one source it is Cristian's
// algorithm. With several, the interval holds the true time as long as fewer than
// half of them lie, and a round succeeds when more than half agree.
type Follower struct {
	Clock  Clock
	Rounds protocol.Output[Round]

	config  Config
	sources []source
	round   uint64
	open    bool
	retry   time.Duration // the pause after a round that fails
}

type source struct {
	id     protocol.ID
	denied bool
	// It is asked in rounds from resume on that stride divides. Strides are powers
	// of two, so slowed sources still meet in one round to form a majority.
	stride, resume uint64

	owed  int // answers still to come in this round
	heard bool
	best  Sample
}

// NewFollower starts the first round, once it has a source.
func NewFollower(env Env, c Config, sources ...protocol.ID) *Follower {
	c = c.withDefaults()
	f := &Follower{config: c, Clock: newClock(c, env.Now(), c.gain(0)), retry: c.Retry}
	f.SetSources(env, sources)
	return f
}

// SetSources changes the sources. A new one is silent in the round under way, and
// asked in the next, which starts at once if the clock has no reading yet. One that is
// listed twice has one vote.
func (f *Follower) SetSources(env Env, ids []protocol.ID) {
	f.sources = slices.DeleteFunc(f.sources, func(s source) bool { return !slices.Contains(ids, s.id) })
	for _, id := range ids {
		if f.source(id) == nil {
			f.sources = append(f.sources, source{id: id, stride: 1})
			if !f.Clock.synced {
				env.Send(env.Self(), nextRound{f.round})
			}
		}
	}
}

// Receive implements [protocol.Machine].
func (f *Follower) Receive(env Env, from protocol.ID, m Message) {
	switch m := m.(type) {
	case nextRound:
		if m.after == f.round {
			f.begin(env)
		}
	case endRound:
		if m.round == f.round && f.open {
			f.end(env)
		}
	case Answer:
		f.Hear(env, from, m, env.Now())
	case Refusal:
		f.refused(env, from, m)
	}
}

func (f *Follower) begin(env Env) {
	f.round++
	f.open = true
	for i := range f.sources {
		s := &f.sources[i]
		s.owed, s.heard = 0, false
		if !s.denied && f.round >= s.resume && f.round%s.stride == 0 {
			s.owed = f.config.Burst
			env.Send(s.id, Ask{f.round, env.Now()})
		}
	}
	env.After(f.config.Window, endRound{f.round})
	f.endIfAllHeard(env) // there may be nobody to ask
}

// Hear takes an answer that arrived at an earlier local time. A host that notes
// the time at its socket keeps its own delays out of the round trip.
func (f *Follower) Hear(env Env, from protocol.ID, a Answer, arrived time.Duration) {
	s := f.source(from)
	if s == nil || !f.open || a.Round != f.round || s.owed == 0 {
		return
	}
	sample, ok := a.Sample(arrived, f.Clock.widening)
	if ok && (!s.heard || sample.RoundTrip < s.best.RoundTrip) {
		s.best, s.heard = sample, true
	}
	if s.owed--; s.owed > 0 {
		env.Send(from, Ask{f.round, env.Now()})
	}
	f.endIfAllHeard(env)
}

func (f *Follower) refused(env Env, from protocol.ID, r Refusal) {
	s := f.source(from)
	if s == nil {
		return
	}
	switch r.Reason {
	case Denied:
		s.denied = true
	case TooOften:
		s.stride = min(2*s.stride, maxStride)
		s.resume = f.round + s.stride
		f.retry = f.config.Period
	}
	if f.open && r.Round == f.round {
		s.owed = 0
		f.endIfAllHeard(env)
	}
}

func (f *Follower) endIfAllHeard(env Env) {
	if !slices.ContainsFunc(f.sources, func(s source) bool { return s.owed > 0 }) {
		f.end(env)
	}
}

func (f *Follower) end(env Env) {
	f.open = false
	r := f.judge(env.Now())
	pause := f.config.Period
	if r.Agreed {
		f.steer(r.Sample)
	}
	if !f.Clock.synced {
		// Someone is waiting for a first reading: hurry, but less each time.
		pause = min(f.retry, pause)
		f.retry = 2 * pause
	}
	env.After(pause, nextRound{f.round})
	f.Rounds.Emit(r)
}

func (f *Follower) judge(now time.Duration) Round {
	var answers, tolerant []Interval
	for _, s := range f.sources {
		if s.heard {
			i := s.best.at(now, f.Clock.widening)
			answers, tolerant = append(answers, i), append(tolerant, i.widen(f.config.Tolerance/2))
		}
	}
	var r Round
	agreed, ok := Intersect(tolerant, len(f.sources))
	if ok {
		if f.config.Tolerance > 0 {
			agreed = median(answers, len(f.sources))
		}
		r = Round{Agreed: true, Sample: Sample{At: now, Offset: agreed.middle(), Interval: agreed}}
	}
	for _, s := range f.sources {
		p := Peer{ID: s.id, Verdict: Silent}
		if s.heard {
			p.Sample, p.Verdict = s.best, Undecided
		}
		if s.heard && ok {
			p.Verdict, p.Correction = Agrees, r.Offset-p.Offset
			if !s.best.at(now, f.Clock.widening).widen(f.config.Tolerance).overlaps(agreed) {
				p.Verdict = Liar
			}
		}
		r.Peers = append(r.Peers, p)
	}
	return r
}

func (f *Follower) steer(s Sample) {
	c := &f.Clock
	if unread := !c.synced && !f.config.InUse; unread || s.Earliest-c.offset(s.At) > jumpAbove {
		c.jumpTo(s.At, s.Offset)
	} else {
		c.slewTo(s.At, s.Offset)
	}
	c.learn(s, f.config.MaxDrift)
	c.trim = -c.drift
}

func (f *Follower) source(id protocol.ID) *source {
	if i := slices.IndexFunc(f.sources, func(s source) bool { return s.id == id }); i >= 0 {
		return &f.sources[i]
	}
	return nil
}
