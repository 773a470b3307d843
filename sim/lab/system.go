// Package lab takes one description of a distributed system, a [System], and
// runs it under random faults, searches all its interleavings, shrinks a
// failure, replays it and draws it.
//
// Package check has ready-made systems and properties for common problems, and
// package simtest runs them from a Go test.
package lab

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/trace/draw"
)

// System is some processes of type P that exchange messages of type M, and what
// should be true of them. Its methods may be called from several goroutines, so
// processes must share nothing that changes.
type System[M any, P protocol.Machine[M]] struct {
	// Names has one name for each process. A process's ID is its index.
	Names []string
	// Boot makes the process env.Self(), at the start and after a crash. A process
	// that keeps something through a crash implements [Recoverer].
	Boot func(env protocol.Env[M]) P
	// Assemble takes the place of Boot where a [sim.World] is built by hand. It is
	// given a copy of the system for each run, to add properties that look into that
	// world, and a function like [Mark]. Such a system cannot be searched.
	Assemble func(seed uint64, s *System[M, P], mark func(protocol.ID, draw.SpanKind, string)) *sim.World[M]

	Properties []Property[P]
	// Measure, if set, reports on a run that has ended.
	Measure func(*State[P]) []Figure

	Links Links
	// Script lists faults that happen in every run. In a search, those whose time
	// is not 0 happen in the same order, at any moment.
	Script []Fault
	// Sturdy lists the processes that only the Script may crash.
	Sturdy []protocol.ID
	// Replicated lists those that may crash, but always come back.
	Replicated []protocol.ID

	// Window is the time within which crashes and partitions begin, and the most
	// that one lasts. The default is 10 of the longest delay.
	Window time.Duration
	// Duration is the least that a run lasts. It then goes on until the last crash
	// or partition is over and every liveness property holds.
	Duration time.Duration
	// Patience is how long a liveness property may fail in the same words before
	// the run counts as stuck. The default is 500 of the longest delay.
	Patience time.Duration
}

// Model is a [System], whatever its types.
type Model interface {
	Run(seed uint64, h Hazards) Report
	Explore(ctx context.Context, b Budget) Report
	Replay(s Schedule) (Report, error)
	Draw(s Schedule) (*draw.Diagram, error)
}

// Recoverer is a process with a disk. After a crash it is not booted again:
// Recover must forget all that would have been lost, and set its timers anew.
type Recoverer[M any] interface{ Recover(env protocol.Env[M]) }

// Routine is a message that pictures and logs of a run leave out if it says so,
// as a keep-alive might.
type Routine interface{ Routine() bool }

// Links says how messages travel. The zero value is reliable and FIFO, with
// delays from 1 to 10 ms.
type Links struct {
	MinDelay time.Duration `json:"min_delay_ns,omitempty"`
	MaxDelay time.Duration `json:"max_delay_ns,omitempty"`
	Reorder  bool          `json:"reorder,omitempty"` // a message may overtake another on its link
	Drop     bool          `json:"drop,omitempty"`    // a partition loses messages; otherwise it holds them back
	// Retransmit makes links like TCP's: a message that is lost arrives late, a
	// second copy is discarded, and Reorder has no effect.
	Retransmit bool `json:"retransmit,omitempty"`
}

func (l Links) reorders() bool { return l.Reorder && !l.Retransmit }

// Longest is the longest delay.
func (l Links) Longest() time.Duration {
	return cmp.Or(max(l.MinDelay, l.MaxDelay), 10*time.Millisecond)
}

// Shortest is the shortest delay.
func (l Links) Shortest() time.Duration {
	if l.MinDelay == 0 && l.MaxDelay == 0 {
		return time.Millisecond
	}
	return l.MinDelay
}

// Mean is the mean delay, which is the "message time" of the textbooks.
func (l Links) Mean() time.Duration { return (l.Shortest() + l.Longest()) / 2 }

// Numbered returns the names p0, p1 and so on, for the prefix "p".
func Numbered(prefix string, n int) []string {
	names := make([]string, n)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

// IDs returns the IDs of the first n processes.
func IDs(n int) []protocol.ID {
	ids := make([]protocol.ID, n)
	for i := range ids {
		ids[i] = protocol.ID(i)
	}
	return ids
}

// start boots a process, or lets the one that crashed recover.
func (s *System[M, P]) start(e *env[M], crashed *P) P {
	if crashed != nil {
		if r, ok := protocol.Machine[M](*crashed).(Recoverer[M]); ok {
			r.Recover(e)
			return *crashed
		}
	}
	return s.Boot(e)
}
