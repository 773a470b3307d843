package election

import (
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
)

// Kind is the sort of a [Message].
type Kind string

// The messages of Bully.
const (
	Election    Kind = "ELECTION"    // is anyone better than Rank alive?
	Answer      Kind = "OK"          // I am
	Coordinator Kind = "COORDINATOR" // Rank has won
)

// The messages of Ring.
const (
	Collect  Kind = "COLLECT"  // Rank is the best candidate among Visited
	Announce Kind = "ANNOUNCE" // Rank has won
	Ack      Kind = "ACK"      // hop Number has arrived
)

// The messages that keep a winner in office.
const (
	Heartbeat Kind = "HEARTBEAT" // Rank is alive, and asks for votes for Term
	Vote      Kind = "VOTE"      // for Term, in answer to the heartbeat that was Sent then
	Outbid    Kind = "OUTBID"    // no vote, because Term has been used
	Resign    Kind = "RESIGN"    // votes for Term are free again
	Challenge Kind = "CHALLENGE" // Rank has a higher priority, and asks for the office
)

// Timers.
const (
	deadline    Kind = "timeout"
	hopDeadline Kind = "no ack"
	tick        Kind = "tick"
)

// Round names an election on a ring. A Heartbeat that asks for votes has only Started.
type Round struct {
	Origin  protocol.ID
	Started time.Duration // the origin's Config.Started, for Number begins again at a restart
	Number  int
}

// Message is a message of either algorithm.
type Message struct {
	Kind    Kind
	Rank    Rank
	Visited []protocol.ID
	Round   Round
	Number  int
	Term    uint64
	Sent    time.Duration
}

func (m Message) String() string {
	switch m.Kind {
	case Collect:
		return fmt.Sprintf("%s %v", Election, m.Visited)
	case Coordinator, Announce:
		return fmt.Sprintf("%s %d", Coordinator, m.Rank.ID)
	default:
		return string(m.Kind)
	}
}
