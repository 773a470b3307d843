package member

import (
	"fmt"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/protocol/multicast"
	"github.com/takt/takt/protocol/mutex"
	"github.com/takt/takt/protocol/snapshot"
	"github.com/takt/takt/protocol/timesync"
)

// Kind is the sort of a [Message].
type Kind uint8

// The kinds of message, and the fields that each uses.
const (
	Lock       Kind = iota + 1 // View, Lock
	Cast                       // View, Cast
	Coordinate                 // View, Ballot: the election of the centralized lock's coordinator
	State                      // View, Bytes, Cast.Payload.Data: the application's, for a new member
	Elect                      // Ballot: the election of a leader
	Roster                     // Roster
	Reported                   // Report
	Ready                      // View
	Credit                     // Bytes that the sender has read from this Life of the receiver
	Time                       // Time
	Daemon                     // Ballot: the election of the daemon that keeps the time
	Ping
	tick
	retry
	admit
)

// Message is a message between members.
type Message struct {
	Kind   Kind
	View   uint64 // the version of the view that it belongs to
	Lock   mutex.Message
	Cast   multicast.Message[Payload]
	Ballot *Ballot
	Roster []Peer
	Report *Report
	Life   uint64
	Bytes  int
	Time   timesync.Message
}

// Ballot is a message of the election of one name.
type Ballot struct {
	Name    string
	Message election.Message
}

// Payload is what travels on the application's channels: its data, or else a message
// of a snapshot.
type Payload struct {
	Data     []byte
	Time     clock.Lamport // of the locks, if they are fair
	Snapshot *snapshot.Message[[]byte, []byte]
}

func (p Payload) String() string {
	if p.Snapshot != nil {
		return p.Snapshot.String()
	}
	return fmt.Sprintf("%.40q", p.Data)
}

// Expendable reports whether a link may lose the message. Such messages are sent
// on a timer, so they would pile up for a peer that is down.
func (m Message) Expendable() bool {
	return m.Kind == Elect || m.Kind == Ping || m.Kind == Time || m.Kind == Daemon
}

func (m Message) String() string {
	switch m.Kind {
	case Lock:
		return m.Lock.String()
	case Cast:
		return m.Cast.String()
	case Coordinate, Elect, Daemon:
		return m.Ballot.Message.String()
	}
	names := map[Kind]string{
		State: "STATE", Roster: "ROSTER", Reported: "REPORT", Ready: "READY", Credit: "CREDIT", Ping: "PING", Time: "TIME",
		tick: "tick", retry: "retry", admit: "admit",
	}
	return names[m.Kind]
}
