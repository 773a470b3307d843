package lab

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/takt/takt/protocol"
)

// State is the whole system between two steps. A property may only read it.
type State[P any] struct {
	Processes []P    // one that has crashed is as it was then
	Up        []bool // false from a crash to a restart
	Quiet     bool   // no message is on its way
	Now       time.Duration

	names []string
	clock func(protocol.ID) time.Duration
}

// Running yields the processes that are up.
func (s *State[P]) Running(yield func(protocol.ID, P) bool) {
	for i, p := range s.Processes {
		if s.Up[i] && !yield(protocol.ID(i), p) {
			return
		}
	}
}

// Clock reads a process's own clock. In a search, it and Now are 0.
func (s *State[P]) Clock(id protocol.ID) time.Duration {
	if s.clock == nil {
		return 0
	}
	return s.clock(id)
}

// Name words a list of processes, as in "p0, p1 (crashed) and p2".
func (s *State[P]) Name(ids ...protocol.ID) string {
	var b strings.Builder
	for i, id := range ids {
		switch {
		case i > 0 && i == len(ids)-1:
			b.WriteString(" and ")
		case i > 0:
			b.WriteString(", ")
		}
		b.WriteString(s.names[id])
		if !s.Up[id] {
			b.WriteString(" (crashed)")
		}
	}
	return b.String()
}

// Kind is the sort of a [Property].
type Kind string

// The kinds of property.
const (
	Safety   Kind = "safety"   // it holds after every step
	Fairness Kind = "fairness" // likewise
	Liveness Kind = "liveness" // it comes to hold once the faults are over
)

// Property is a claim about a system. Whatever it needs to know of the past,
// the processes must remember.
type Property[P any] struct {
	Kind  Kind
	Claim string // such as "at most one process holds the lock"
	// Check returns nil if the claim is true of a state, and otherwise says what is
	// wrong or still to be done. See [Blame].
	Check func(*State[P]) error
	// Optional marks a claim that the algorithm does not make. A run reports on it
	// but does not fail, and a search leaves it out.
	Optional bool

	met func(*State[P]) bool // Check without the cost of the words
}

// Always is a safety property.
func Always[P any](claim string, check func(*State[P]) error) Property[P] {
	return Property[P]{Kind: Safety, Claim: claim, Check: check}
}

// Eventually is a liveness property.
func Eventually[P any](claim string, check func(*State[P]) error) Property[P] {
	return Property[P]{Kind: Liveness, Claim: claim, Check: check}
}

// AllFinish is the liveness property that each process that is up comes to be
// done. stuck completes a sentence about one that is not: "waits for an OK".
func AllFinish[P any](claim string, done func(P) bool, stuck func(*State[P], P) string) Property[P] {
	p := Eventually(claim, func(s *State[P]) error {
		var ids []protocol.ID
		var complaints []string
		for id, p := range s.Running {
			if !done(p) {
				ids, complaints = append(ids, id), append(complaints, s.Name(id)+" "+stuck(s, p))
			}
		}
		if ids == nil {
			return nil
		}
		return Blame(errors.New(strings.Join(complaints, "; ")), ids...)
	})
	p.met = func(s *State[P]) bool {
		for i, p := range s.Processes {
			if s.Up[i] && !done(p) {
				return false
			}
		}
		return true
	}
	return p
}

// Promised returns the property, made Optional unless promised is true.
func (p Property[P]) Promised(promised bool) Property[P] {
	p.Optional = !promised
	return p
}

func (p *Property[P]) holds(s *State[P]) bool {
	if p.met != nil {
		return p.met(s)
	}
	return p.Check(s) == nil
}

// Blame ties a violation to processes, whose latest events a picture points out.
func Blame(err error, ids ...protocol.ID) error { return &blamed{err, ids} }

// Blamef is [Blame] for one process, whose name begins the message.
func (s *State[P]) Blamef(id protocol.ID, format string, args ...any) error {
	return Blame(fmt.Errorf("%s %s", s.Name(id), fmt.Sprintf(format, args...)), id)
}

type blamed struct {
	error
	ids []protocol.ID
}

func (b *blamed) Unwrap() error { return b.error }
