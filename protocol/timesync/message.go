package timesync

import (
	"time"

	"github.com/takt/takt/protocol"
)

// Message is an [Ask], [Answer], [Refusal], [Report], [Correction] or
// [Announcement], or a machine's own timer. Any may be lost, repeated or late.
type Message interface{ message() }

// Env is the environment of this package's machines.
type Env = protocol.Env[Message]

// Ask requests the time, of a source or of a member of a Berkeley group.
type Ask struct {
	Round uint64
	Local time.Duration // the asker's local time
}

// Answer is a source's reply to an Ask.
type Answer struct {
	Round uint64
	Exchange
}

// Refusal stands in for an Answer that will not come.
type Refusal struct {
	Round  uint64
	Reason Reason
}

// Reason says why a source gave no time.
type Reason int

// The last two are NTP's kisses of death.
const (
	Failed   Reason = iota // ask again in the next round
	TooOften               // ask half as often
	Denied                 // never ask again
)

// Report is a member's time, sent to the Berkeley daemon that asked.
type Report struct {
	Round uint64
	Exchange
	Local time.Duration // the member's local time when it answered
	Firm  bool          // its clock will never jump again
}

// Correction is a Berkeley daemon's reply to a Report. It gives the group's time
// as an offset from the member's own local time, so it is right however late or
// often it arrives.
type Correction struct {
	Sample       // At is the Report's Local
	Settled bool // whether the group has chosen its time, so a clock may turn firm at it
	Bounded bool // whether the interval covers a quorum of firm clocks
}

// Announcement is a member's time, sent to each other member of an averaging
// group. A time alone would say nothing of its own delay, so it also answers the
// last announcement that came the other way.
type Announcement struct {
	Report
	Answers bool // false, and Asked and Held mean nothing, if none has come yet
}

// The timers carry the round that set them, and lapse with it.
type (
	nextRound struct{ after uint64 }
	endRound  struct{ round uint64 }
)

func (Ask) message()        {}
func (Answer) message()     {}
func (Refusal) message()    {}
func (Report) message()     {}
func (Correction) message() {}
func (nextRound) message()  {}
func (endRound) message()   {}

// Source is a time server that reads its local clock. A simulation moves Offset
// to make it jump or lie.
type Source struct {
	Offset time.Duration
	Error  time.Duration // the error that it admits to
}

// Receive answers an Ask.
func (s *Source) Receive(env Env, from protocol.ID, m Message) {
	if ask, ok := m.(Ask); ok {
		env.Send(from, Answer{ask.Round, Exchange{Asked: ask.Local, Time: env.Now() + s.Offset, Error: s.Error}})
	}
}

// Round is the result of one round, as the process that ran it saw it.
type Round struct {
	// Agreed says that enough clocks agreed to steer by.
	Agreed bool
	// Sample is what they agreed on.
	Sample
	Peers []Peer
}

// Peer is one clock's part in a Round.
type Peer struct {
	ID      protocol.ID
	Verdict Verdict
	Sample  // unless it was Silent
	// Correction is what must be added to that clock to reach the agreed time.
	Correction time.Duration
}

// Verdict is a Round's opinion of a clock.
type Verdict string

// The verdicts.
const (
	Silent    Verdict = "silent"    // it gave no usable time
	Undecided Verdict = "undecided" // it answered, but the round agreed on nothing
	Agrees    Verdict = "agrees"
	Liar      Verdict = "liar" // it is at odds with the majority; in a group, an outlier
)
