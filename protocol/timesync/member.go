package timesync

import (
	"cmp"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
)

// member is what Berkeley and Averaging share.
//
// A group has no true time to bound, and its average moves with rounds that a
// member may miss. What a member can know is how fast the others' clocks move. A
// clock starts loose and jumps to each average. Once it is close it turns firm,
// and from then on only slews, so a measurement of it ages at a known rate. An
// interval spans the firm clocks of a quorum. Two quorums share an honest member,
// whose clock is therefore in both intervals, whatever was lost and whoever led.
// That fails if a whole quorum restarts, until the others hear from it.
//
// Members estimate their drift but do not trim by it. They would be following
// each other's trim, and a lopsided link would push the whole group ever faster.
type member struct {
	Clock  Clock
	Rounds protocol.Output[Round]

	config  Config
	members []protocol.ID // including this one
	firm    bool

	round   uint64
	open    bool
	hurried int        // rounds in a row that were started early
	heard   []measured // in this round
}

type measured struct {
	Sample
	id    protocol.ID
	firm  bool
	local time.Duration // the other's local time when it answered
	time  time.Duration // and its time then
}

func newMember(env Env, c Config, members []protocol.ID) member {
	c.Slew = cmp.Or(c.Slew, 4*c.withDefaults().MaxDrift)
	c.Tolerance = cmp.Or(c.Tolerance, time.Second)
	c = c.withDefaults()
	fastest := c.MaxDrift + c.Slew + c.MaxDrift*c.Slew/million + 1
	return member{config: c, members: slices.Clone(members), firm: c.InUse, Clock: newClock(c, env.Now(), c.gain(fastest))}
}

func (m *member) quorum() int { return (len(m.members)+m.config.Liars)/2 + 1 }

func (m *member) report(env Env, round uint64) Report {
	now := env.Now()
	return Report{Round: round, Exchange: Exchange{Time: now + m.Clock.offset(now)}, Local: now, Firm: m.firm}
}

// begin opens a round, in which this member has heard itself.
func (m *member) begin(env Env, round uint64) {
	now := env.Now()
	own := m.Clock.offset(now)
	m.round, m.open = round, true
	m.heard = append(m.heard[:0], measured{
		Sample: Sample{At: now, Offset: own, Interval: Interval{own, own}},
		id:     env.Self(), firm: m.firm, local: now, time: now + own,
	})
	env.After(m.config.Window, endRound{round})
}

// hear notes a member's time, and reports whether the round now has them all.
func (m *member) hear(env Env, from protocol.ID, r Report) bool {
	if !m.open || r.Round != m.round || !slices.Contains(m.members, from) || m.find(from) != nil {
		return false
	}
	// After a stall the sample is true but vague, and a clock could turn firm on it.
	if s, ok := r.Sample(env.Now(), m.Clock.widening); ok && s.RoundTrip <= m.config.Window {
		m.heard = append(m.heard, measured{s, from, r.Firm, r.Local, r.Time})
	}
	return len(m.heard) == len(m.members)
}

func (m *member) find(id protocol.ID) *measured {
	if i := slices.IndexFunc(m.heard, func(h measured) bool { return h.id == id }); i >= 0 {
		return &m.heard[i]
	}
	return nil
}

// end closes the round and sets the timer for the next. It gives this member's
// correction, if the round agreed on a time.
func (m *member) end(env Env) (c Correction, agreed bool) {
	m.open = false
	slices.SortStableFunc(m.heard, func(a, b measured) int { return cmp.Compare(a.Offset, b.Offset) })
	if len(m.heard) >= max(m.quorum(), 2*m.config.Liars+1) {
		c.Sample = m.average(env.Now())
		c.Settled = m.settled(c.Offset)
		if span, ok := m.span(c.Sample); ok {
			c.Interval, c.Bounded = span, true
		}
		agreed = c.Settled || len(m.heard) == len(m.members)
	}
	r := Round{Agreed: agreed, Sample: c.Sample}
	for _, id := range m.members {
		p := Peer{ID: id, Verdict: Silent}
		if h := m.find(id); h != nil {
			p.Sample, p.Verdict = h.Sample, Undecided
			if r.Agreed {
				p.Verdict, p.Correction = Agrees, r.Offset-h.Offset
			}
			if p.Correction.Abs() > m.config.Tolerance {
				p.Verdict = Liar
			}
		}
		r.Peers = append(r.Peers, p)
	}
	env.After(m.pause(c.Bounded), nextRound{m.round})
	m.Rounds.Emit(r)
	return c, agreed
}

// settled reports whether the average is that of firm clocks, or has a quorum near
// it. Until then it takes everyone to move the clocks: two parts of a new group
// could turn firm hours apart, and would need weeks to slew together.
func (m *member) settled(average time.Duration) bool {
	near := 0
	for _, h := range m.heard {
		if (h.Offset - average).Abs() <= m.config.Tolerance {
			near++
		}
	}
	return near >= m.quorum() || len(m.firmClocks()) > 2*m.config.Liars
}

// pause is short while some member has no reading yet, but only for a few rounds.
func (m *member) pause(bounded bool) time.Duration {
	const halvings = 8
	if bounded && !slices.ContainsFunc(m.heard, func(h measured) bool { return !h.firm }) {
		m.hurried = 0
		return m.config.Period
	}
	m.hurried = min(m.hurried+1, halvings)
	return m.config.Period >> (halvings - m.hurried)
}

// average is the mean of the clocks heard, less the extremes and the outliers. Its
// interval is as wide as the worst measurement among them.
func (m *member) average(now time.Duration) Sample {
	liars := m.config.Liars
	voters := m.firmClocks()
	if len(voters) <= 2*liars {
		voters = m.heard // newcomers have a say only when there is no time to join
	}
	voters = voters[liars : len(voters)-liars]
	centre := voters[len(voters)/2].Offset
	var sum, count, doubt time.Duration
	for _, v := range voters {
		if (v.Offset - centre).Abs() <= m.config.Tolerance {
			sum, count, doubt = sum+v.Offset-centre, count+1, max(doubt, v.Bound())
		}
	}
	mean := centre + sum/count
	return Sample{At: now, Offset: mean, Interval: Interval{mean, mean}.widen(doubt)}
}

// span covers the quorum of firm clocks nearest to the average, and any other firm
// clock that is no outlier.
func (m *member) span(average Sample) (Interval, bool) {
	distance := func(h measured) time.Duration { return (h.Offset - average.Offset).Abs() }
	firm := m.firmClocks()
	slices.SortStableFunc(firm, func(a, b measured) int { return cmp.Compare(distance(a), distance(b)) })
	span := average.Interval
	for i, h := range firm {
		if i < m.quorum() || distance(h) <= m.config.Tolerance {
			span = span.hull(h.at(average.At, m.Clock.widening))
		}
	}
	return span, len(firm) >= m.quorum()
}

func (m *member) firmClocks() []measured {
	return slices.DeleteFunc(slices.Clone(m.heard), func(h measured) bool { return !h.firm })
}

func (m *member) correct(now time.Duration, c Correction) {
	if m.firm {
		m.Clock.slewTo(now, c.Offset)
	} else {
		// Close means as close as can be measured, give or take a period's slewing.
		m.firm = c.Settled && (c.Offset-m.Clock.offset(now)).Abs() <= c.Bound()+m.config.Slew.Of(m.config.Period)
		m.Clock.jumpTo(now, c.Offset)
	}
	if m.firm && c.Bounded {
		m.Clock.learn(c.Sample, m.config.MaxDrift)
	}
}
