// Package txntest makes random transactions, and judges what they saw with
// Porcupine. Its model is a plain map and shares no code with the schedulers.
package txntest

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/anishathalye/porcupine"
)

// Kind is what a Step does.
type Kind string

// The kinds of step. Keep and Undo end the innermost Nest.
const (
	Get          Kind = "get"
	GetForUpdate Kind = "get-for-update"
	Scan         Kind = "scan"
	Put          Kind = "put"
	Delete       Kind = "delete"
	Nest         Kind = "nest"
	Keep         Kind = "keep"
	Undo         Kind = "undo"
	Release      Kind = "release"
)

// Step is one operation of a transaction.
type Step struct {
	Kind  Kind
	Store string
	Keys  []string // one, except for reads; for a scan, the prefix
	Value string   // of a Put
	Limit int      // of a Scan; 0 is none
	// Saw is for whoever runs the step to fill in: "key=value" for each key found.
	Saw []string
}

var keys = []string{"a1", "a2", "b1", "b2"}

// Program draws a transaction over a few keys of the stores. It writes only values
// that start with name, so a read shows whose write it saw.
func Program(r *rand.Rand, name string, stores []string) []Step {
	if r.IntN(3) > 0 {
		stores = []string{stores[r.IntN(len(stores))]}
	}
	var steps []Step
	depth := 0
	leave := func() {
		steps = append(steps, Step{Kind: []Kind{Keep, Undo}[r.IntN(2)]})
		depth--
	}
	for i := range 1 + r.IntN(5) {
		s := Step{Store: stores[r.IntN(len(stores))], Keys: []string{keys[r.IntN(len(keys))]}}
		switch s.Kind = []Kind{Get, Get, Get, GetForUpdate, Scan, Put, Put, Put, Delete, Nest}[r.IntN(10)]; s.Kind {
		case Get, GetForUpdate:
			if r.IntN(3) == 0 {
				s.Keys = append(s.Keys, keys[r.IntN(len(keys))])
			}
		case Scan:
			s.Keys[0], s.Limit = s.Keys[0][:r.IntN(2)], r.IntN(3)
		case Put:
			s.Value = fmt.Sprint(name, ".", i)
		case Nest:
			depth++
		}
		if steps = append(steps, s); depth > 0 && s.Kind != Nest && r.IntN(2) == 0 {
			leave()
		}
	}
	for depth > 0 {
		leave()
	}
	if last := steps[r.IntN(len(steps))]; last.Store != "" && r.IntN(2) == 0 {
		release := Step{Kind: Release, Store: last.Store}
		if r.IntN(2) == 0 && last.Kind != Scan {
			release.Keys = last.Keys
		}
		steps = append(steps, release)
	}
	return steps
}

// Audit is a transaction that reads everything. At the end of a history, it
// shows a commit that has gone missing.
func Audit(stores []string) []Step {
	var steps []Step
	for _, store := range stores {
		steps = append(steps, Step{Kind: Scan, Store: store, Keys: []string{""}})
	}
	return steps
}

// Outcome is what a client was told.
type Outcome string

// The outcomes that are judged. An attempt that met a conflict is left out.
const (
	Committed  Outcome = "committed"
	RolledBack Outcome = "rolled back" // its reads count, and its writes do not
	Unknown    Outcome = "unknown"
)

// Record is a transaction as its client saw it.
type Record struct {
	Steps      []Step
	Outcome    Outcome
	Begin, End int64 // by any one clock
}

type state map[string]string // "store/key" to value

// run performs the steps on a copy of s, and reports whether they saw what they should.
func (s state) run(steps []Step) (state, bool) {
	s = maps.Clone(s)
	var outer []state
	for _, step := range steps {
		var found []string
		switch store := step.Store + "/"; step.Kind {
		case Get, GetForUpdate:
			for _, key := range step.Keys {
				if value, ok := s[store+key]; ok {
					found = append(found, key+"="+value)
				}
			}
		case Scan:
			for _, key := range slices.Sorted(maps.Keys(s)) {
				if strings.HasPrefix(key, store+step.Keys[0]) && (step.Limit == 0 || len(found) < step.Limit) {
					found = append(found, key[len(store):]+"="+s[key])
				}
			}
		case Put:
			s[store+step.Keys[0]] = step.Value
		case Delete:
			delete(s, store+step.Keys[0])
		case Nest:
			outer = append(outer, maps.Clone(s))
		case Undo:
			s = outer[len(outer)-1]
			fallthrough
		case Keep:
			outer = outer[:len(outer)-1]
		}
		if !slices.Equal(found, step.Saw) {
			return nil, false
		}
	}
	return s, true
}

var model = porcupine.Model{
	Init:  func() any { return state{} },
	Equal: func(a, b any) bool { return maps.Equal(a.(state), b.(state)) },
	Step: func(before, input, _ any) (bool, any) {
		record := input.(Record)
		after, ok := before.(state).run(record.Steps)
		if !ok || record.Outcome == RolledBack {
			return ok || record.Outcome == Unknown, before
		}
		return true, after
	},
}

// ErrNotSerializable is the verdict on a history that no serial order explains.
var ErrNotSerializable = errors.New("the history is not strictly serializable")

// Check looks for a serial order that explains a history of empty stores, and
// that respects real time.
func Check(history []Record) error {
	operations := make([]porcupine.Operation, len(history))
	for i, r := range history {
		operations[i] = porcupine.Operation{Input: r, Call: r.Begin, Return: r.End}
		if r.Outcome == Unknown {
			operations[i].Return = math.MaxInt64 // to come last is never to have happened
		}
	}
	switch porcupine.CheckOperationsTimeout(model, operations, time.Minute) {
	case porcupine.Ok:
		return nil
	case porcupine.Unknown:
		return fmt.Errorf("a history of %d transactions took too long to check", len(history))
	}
	var listing strings.Builder
	for _, r := range history[:min(len(history), 200)] {
		fmt.Fprintf(&listing, "\n%d-%d %s %v", r.Begin, r.End, r.Outcome, r.Steps)
	}
	return fmt.Errorf("%w:%s", ErrNotSerializable, &listing)
}
