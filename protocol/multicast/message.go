package multicast

import (
	"fmt"

	"github.com/takt/takt/clock"
)

// Kind is the sort of a [Message].
type Kind uint8

// The kinds of message.
const (
	Data   Kind = iota + 1 // a multicast
	Direct                 // a message to one member
	Ack                    // what its sender has received
	ackTimer
)

// Message is a message between members.
type Message[P any] struct {
	Kind    Kind
	Sender  int           // its index in Config.Members
	Seq     uint64        // how many multicasts the sender has made, including this one
	Stable  uint64        // how many of those every member has
	Time    clock.Lamport // in total order
	Vector  clock.Dense   // counts of multicasts: delivered, in causal order; received, in an Ack
	Payload P
}

func (m Message[P]) String() string {
	switch {
	case m.Kind == Ack:
		return fmt.Sprint("ACK ", m.Vector)
	case m.Kind == ackTimer:
		return "ack due"
	case m.Vector != nil:
		return fmt.Sprintf("%v %v", m.Payload, m.Vector)
	case m.Time > 0:
		return fmt.Sprintf("%v @%d", m.Payload, m.Time)
	}
	return fmt.Sprint(m.Payload)
}
