package mutex

import (
	"fmt"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/protocol"
)

// Kind is the sort of a [Message].
type Kind uint8

// The kinds of message.
const (
	Request Kind = iota + 1 // may I enter? On a ring: send the token this way
	Try                     // the same, but answer Busy rather than make me wait
	OK                      // you may
	Busy                    // your Try has failed
	Release                 // Centralized: I have left, or no longer wait
	Token                   // TokenRing: the token
	Return                  // TokenRing: an idle token, sent back to where it was made
)

func (k Kind) String() string {
	names := [...]string{"?", "REQUEST", "TRY", "OK", "BUSY", "RELEASE", "TOKEN", "RETURN"}
	if int(k) >= len(names) {
		k = 0
	}
	return names[k]
}

// Message is a message of any of the algorithms.
type Message struct {
	Kind   Kind
	Name   string        // the lock
	Time   clock.Lamport // of the request that this makes or answers
	Clock  clock.Lamport // of a fair RicartAgrawala, in an answer: it too passes on that others have asked
	Fence  uint64        // with the right to enter: the highest fencing token so far
	Origin protocol.ID   // of a Try that is passed along a ring
}

func (m Message) String() string {
	if m.Time > 0 && (m.Kind == Request || m.Kind == Try) {
		return fmt.Sprintf("%v %s @%d", m.Kind, m.Name, m.Time)
	}
	return fmt.Sprintf("%v %s", m.Kind, m.Name)
}
