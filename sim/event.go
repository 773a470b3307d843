package sim

import (
	"time"

	"github.com/takt/takt/protocol"
)

// Event is one thing that happened in a run, as told to [World.Observe].
type Event[M any] struct {
	Kind     Kind
	At       time.Duration // true time
	From, To protocol.ID   // equal, unless the event is about a message or a link
	Number   int           // ties a message's Sent to its Delivered or Dropped
	Message  M             // for Sent, Delivered, Dropped and Fired
}

// Kind is the sort of an Event.
type Kind string

// The kinds of Event.
const (
	Sent       Kind = "sent"
	Delivered  Kind = "delivered"
	Dropped    Kind = "dropped"
	Fired      Kind = "fired" // a timer, or a message to oneself
	Crashed    Kind = "crashed"
	Restarted  Kind = "restarted"
	Paused     Kind = "paused"
	Resumed    Kind = "resumed"
	LinkCut    Kind = "cut"
	LinkMended Kind = "mended"
)

func (w *World[M]) observe(kind Kind, it *item[M]) {
	if w.Observe != nil {
		w.Observe(Event[M]{Kind: kind, At: w.now, From: it.from, To: it.to, Number: it.number, Message: it.message})
	}
}
