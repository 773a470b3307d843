// Package snapshot records a consistent global state by Chandy and Lamport's
// algorithm, while the application runs on.
//
// Markers must share FIFO channels with the application's messages, and the
// application must show this machine each message that it takes, with
// [Machine.Observe]. A crash leaves a snapshot unfinished; after a view change, start
// it again on new machines.
package snapshot

import (
	"fmt"
	"slices"

	"github.com/takt/takt/protocol"
)

// ID tells apart snapshots that run at the same time.
type ID struct {
	Initiator protocol.ID
	Number    int
}

func (id ID) String() string { return fmt.Sprintf("%d.%d", id.Initiator, id.Number) }

// Snapshot is a global state, of processes whose state is an S and whose messages
// carry a P.
type Snapshot[S, P any] struct {
	ID    ID
	Parts map[protocol.ID]Part[S, P]
}

// Part is what one process recorded.
type Part[S, P any] struct {
	State    S
	InFlight []InFlight[P] // the state of its incoming channels, in order of arrival
	// Spoiled says that the process gave up recording, so the snapshot is of no use.
	Spoiled bool
}

// InFlight is a message that was sent before the snapshot and received after it.
type InFlight[P any] struct {
	From    protocol.ID
	Payload P
}

// Message is a marker, or a finished Part on its way to the initiator.
type Message[S, P any] struct {
	ID   ID
	Part *Part[S, P]
}

func (m Message[S, P]) String() string {
	if m.Part == nil {
		return fmt.Sprint("MARKER ", m.ID)
	}
	return fmt.Sprint("PART ", m.ID)
}

// Machine is one process's part in any number of snapshots.
type Machine[S, P any] struct {
	// Due names each snapshot that needs the application's state. Answer with Record
	// before the application takes another message, and before the next Receive.
	Due protocol.Output[ID]
	// Done gives the initiator its finished snapshots.
	Done protocol.Output[Snapshot[S, P]]

	channels  []protocol.ID
	started   int
	recording []recording[S, P]
	gathering map[ID]map[protocol.ID]Part[S, P]
	members   int
}

type recording[S, P any] struct {
	id   ID
	part Part[S, P]
	open []protocol.ID // the channels whose marker has not come
}

// New returns the machine of the process self. Set loopback if the application also
// sends messages to itself, which makes one more channel.
func New[S, P any](self protocol.ID, members []protocol.ID, loopback bool) *Machine[S, P] {
	channels := slices.DeleteFunc(slices.Clone(members), func(id protocol.ID) bool { return id == self && !loopback })
	return &Machine[S, P]{channels: channels, members: len(members), gathering: map[ID]map[protocol.ID]Part[S, P]{}}
}

// Start begins a snapshot, which becomes Due here at once.
func (s *Machine[S, P]) Start(env protocol.Env[Message[S, P]]) ID {
	s.started++
	id := ID{env.Self(), s.started}
	s.gathering[id] = map[protocol.ID]Part[S, P]{}
	s.begin(id)
	return id
}

func (s *Machine[S, P]) begin(id ID) {
	s.recording = append(s.recording, recording[S, P]{id: id, open: slices.Clone(s.channels)})
	s.Due.Emit(id)
}

// Record takes the application's state for a snapshot that is Due, and sends markers
// ahead of whatever the application sends next.
func (s *Machine[S, P]) Record(env protocol.Env[Message[S, P]], id ID, state S) {
	i := s.find(id)
	if i < 0 {
		return
	}
	s.recording[i].part.State = state
	for _, to := range s.channels {
		env.Send(to, Message[S, P]{ID: id})
	}
	s.reportIfFinished(env, i)
}

// Observe notes a message that the application is taking.
func (s *Machine[S, P]) Observe(from protocol.ID, payload P) {
	for i := range s.recording {
		if r := &s.recording[i]; slices.Contains(r.open, from) && !r.part.Spoiled {
			r.part.InFlight = append(r.part.InFlight, InFlight[P]{from, payload})
		}
	}
}

// Recording reports whether Observe may be keeping messages.
func (s *Machine[S, P]) Recording() bool { return len(s.recording) > 0 }

// Spoil frees the memory of the recordings under way. They still run to their end.
func (s *Machine[S, P]) Spoil() {
	for i := range s.recording {
		s.recording[i].part = Part[S, P]{Spoiled: true}
	}
}

// Receive implements [protocol.Machine].
func (s *Machine[S, P]) Receive(env protocol.Env[Message[S, P]], from protocol.ID, m Message[S, P]) {
	if m.Part != nil {
		s.gather(m.ID, from, *m.Part)
		return
	}
	first := s.find(m.ID) < 0
	if first {
		s.begin(m.ID)
	}
	i := s.find(m.ID)
	s.recording[i].open = slices.DeleteFunc(s.recording[i].open, func(id protocol.ID) bool { return id == from })
	if !first {
		s.reportIfFinished(env, i)
	}
}

func (s *Machine[S, P]) reportIfFinished(env protocol.Env[Message[S, P]], i int) {
	if r := s.recording[i]; len(r.open) == 0 {
		s.recording = slices.Delete(s.recording, i, i+1)
		env.Send(r.id.Initiator, Message[S, P]{ID: r.id, Part: &r.part})
	}
}

func (s *Machine[S, P]) gather(id ID, from protocol.ID, part Part[S, P]) {
	parts := s.gathering[id]
	if parts == nil {
		return
	}
	if parts[from] = part; len(parts) == s.members {
		delete(s.gathering, id)
		s.Done.Emit(Snapshot[S, P]{id, parts})
	}
}

func (s *Machine[S, P]) find(id ID) int {
	return slices.IndexFunc(s.recording, func(r recording[S, P]) bool { return r.id == id })
}
