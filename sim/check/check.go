// Package check has the stock checkers: properties for any [lab.System], and
// [Mutex], a whole system for testing a lock algorithm.
package check

import (
	"fmt"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/lab"
)

// AtMostOne claims that no two running processes have a role at once. role
// completes "two processes ...": "hold the lock", "lead".
func AtMostOne[P any](role string, has func(s *lab.State[P], id protocol.ID) bool) lab.Property[P] {
	return lab.Always("no two processes "+role, func(s *lab.State[P]) error {
		first := protocol.ID(-1)
		for i, up := range s.Up {
			if id := protocol.ID(i); up && has(s, id) {
				if first >= 0 {
					return lab.Blame(fmt.Errorf("%s both %s", s.Name(first, id), role), first, id)
				}
				first = id
			}
		}
		return nil
	})
}

// Agree claims that all the processes that have a value, crashed ones too, have
// the same. what names it: "the outcome".
func Agree[P any, V comparable](what string, value func(P) (v V, ok bool)) lab.Property[P] {
	return lab.Always("all agree on "+what, func(s *lab.State[P]) error {
		var agreed V
		first := protocol.ID(-1)
		for i, p := range s.Processes {
			switch v, ok := value(p); {
			case ok && first < 0:
				first, agreed = protocol.ID(i), v
			case ok && v != agreed:
				id := protocol.ID(i)
				return lab.Blame(fmt.Errorf("%s is %v at %s, but %v at %s", what, agreed, s.Name(first), v, s.Name(id)), first, id)
			}
		}
		return nil
	})
}

// SameOrder claims that the processes deliver in one order: of any two histories,
// one begins with the other. A history may only grow, by any amount in a step.
func SameOrder[P any, V comparable](history func(P) []V) lab.Property[P] {
	return lab.Always("all deliver in the same order", func(s *lab.State[P]) error {
		var longest []V
		var ahead protocol.ID
		for i, p := range s.Processes {
			h, id := history(p), protocol.ID(i)
			for k := range min(len(h), len(longest)) {
				if h[k] != longest[k] {
					return lab.Blame(fmt.Errorf("delivery %d is %v at %s, but %v at %s", k+1, longest[k], s.Name(ahead), h[k], s.Name(id)), ahead, id)
				}
			}
			if len(h) > len(longest) {
				longest, ahead = h, id
			}
		}
		return nil
	})
}

// CausalOrder claims that no process delivers a message before one of its causes.
// describe gives a message's name and the names of its causes.
func CausalOrder[P, V any, N comparable](history func(P) []V, describe func(V) (name N, causes []N)) lab.Property[P] {
	return lab.Always("nothing is delivered before its cause", func(s *lab.State[P]) error {
		for i, p := range s.Processes {
			delivered := map[N]bool{}
			for _, v := range history(p) {
				name, causes := describe(v)
				for _, cause := range causes {
					if !delivered[cause] {
						return s.Blamef(protocol.ID(i), "delivers %v before its cause, %v", name, cause)
					}
				}
				delivered[name] = true
			}
		}
		return nil
	})
}
