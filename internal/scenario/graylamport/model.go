// Package graylamport is the abstract model of two-phase commit in Gray and
// Lamport's "Consensus on Transaction Commit". Its state counts are well known,
// which makes it the yardstick for the explorer.
package graylamport

import (
	"errors"

	"github.com/takt/takt/sim/search"
)

// MaxParticipants is how many fit a State.
const MaxParticipants = 12

// State packs the specification's variables. Each set of participants is a
// field of MaxParticipants bits; one that is in none of the first three is working.
type State uint64

const (
	prepared     State = 1 << (iota * MaxParticipants) // rmState
	committed                                          // rmState
	aborted                                            // rmState
	saidPrepared                                       // msgs
	heard                                              // tmPrepared

	// The manager decides and sends its message in one step, so one bit serves for both.
	commitSent = heard << MaxParticipants
	abortSent  = commitSent << 1
)

// Model is the specification for n participants, with the invariant that none
// commits while another aborts.
func Model(n int) search.Model[State] {
	all := State(1)<<n - 1
	return search.Model[State]{
		Next: func(s State, list []State) []State {
			undecided := s&(commitSent|abortSent) == 0
			if undecided {
				if s&(all*heard) == all*heard {
					list = append(list, s|commitSent)
				}
				list = append(list, s|abortSent)
			}
			for rm := State(1); rm <= all; rm <<= 1 {
				working := s &^ (rm * (prepared | committed | aborted))
				if undecided && s&(rm*saidPrepared) != 0 {
					list = append(list, s|rm*heard)
				}
				if s == working {
					list = append(list, s|rm*(prepared|saidPrepared), s|rm*aborted)
				}
				if s&commitSent != 0 {
					list = append(list, working|rm*committed)
				}
				if s&abortSent != 0 {
					list = append(list, working|rm*aborted)
				}
			}
			return list
		},
		Invariant: func(s State) error {
			if s&(all*committed) != 0 && s&(all*aborted) != 0 {
				return errors.New("one participant has committed and another has aborted")
			}
			return nil
		},
	}
}
