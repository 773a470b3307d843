package lab

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/search"
)

// Budget bounds a search. Each count is the most faults of its kind in one
// execution; they may come at any moment.
type Budget struct {
	Losses, Duplicates int
	Crashes            int // for good
	Restarts           int // crashes from which a process comes back
	Partitions         int
	// Stalls is how often a timeout may fire while messages are still on their way.
	// With none, every message that can arrive does so before any timeout.
	Stalls int

	search.Options
}

// Limits of a search.
const (
	MaxSearched      = 16 // processes
	DefaultMaxStates = 3_000_000
)

// Explore visits every interleaving of messages, of [Sometime]'s actions and of the
// faults in the budget. A violation comes with a shortest schedule. A liveness
// property is violated by a state from which no execution leads to its holding.
//
// States are told apart by all that a process can reach through its fields, except
// those tagged `lab:"-"` and what a function value has captured.
func (s *System[M, P]) Explore(ctx context.Context, b Budget) Report {
	if err := s.searchable(); err != nil {
		return s.undecided(err, search.Count{})
	}
	x := newExplorer(s)
	start := x.initial(allowance{b.Losses, b.Duplicates, b.Crashes, b.Restarts, b.Partitions, b.Stalls})
	b.MaxStates = cmp.Or(b.MaxStates, DefaultMaxStates)
	result := search.Run(ctx, x.model(start), b.Options)
	if result.Verdict == search.Unknown || errors.Is(result.Err, errReadsClock) {
		return s.undecided(result.Err, result.Count)
	}
	report := s.newJudge(Schedule{Searched: true}, nil).report
	if result.Verdict == search.Violated {
		replayed, err := newExplorer(s).follow(Schedule{Searched: true, Steps: x.steps(result.Path)}, nil)
		if err != nil || replayed.Verdict != search.Violated {
			return s.undecided(fmt.Errorf("a violation (%w) did not recur in replay: the processes are not deterministic, or share state", result.Err), result.Count)
		}
		report = replayed
	}
	for i := range report.Properties { // the search stopped short of judging the others
		if o := &report.Properties[i]; o.Verdict == search.Holds && (o.Optional || result.Verdict == search.Violated) {
			o.Verdict = search.Unknown
		}
	}
	report.Search = &result.Count
	report.Digest = report.Digest.With(uint64(result.States)).With(uint64(result.Transitions))
	return report
}

func (s *System[M, P]) searchable() error {
	switch {
	case s.Assemble != nil:
		return errors.New("a world that is built by hand cannot be searched; use random runs")
	case len(s.Names) > MaxSearched:
		return fmt.Errorf("a search takes at most %d processes", MaxSearched)
	}
	return nil
}

func (s *System[M, P]) undecided(reason error, count search.Count) Report {
	report := s.newJudge(Schedule{Searched: true}, nil).report
	report.Verdict, report.Reason, report.Search = search.Unknown, reason.Error(), &count
	report.Digest = report.Digest.With(uint64(count.States)).With(uint64(count.Transitions))
	for i := range report.Properties {
		report.Properties[i].Verdict = search.Unknown
	}
	return report
}

type explorer[M any, P protocol.Machine[M]] struct {
	catalogue[M, P]
	script  []Fault // its crashes and partitions
	sturdy  set
	lively  bool      // there is a liveness property to check
	scratch sync.Pool // of *workspace

	picture *picture      // in a replay
	now     time.Duration // in a replay: the sum of the timeouts waited for
}

type workspace[M any, P protocol.Machine[M]] struct {
	from, to global[M, P]
	moves    []move
	packed   []byte
	state    State[P]
}

func newExplorer[M any, P protocol.Machine[M]](s *System[M, P]) *explorer[M, P] {
	x := &explorer[M, P]{sturdy: setOf(s.Sturdy...)}
	x.system, x.byState, x.byLetter = s, map[localKey]*local[M, P]{}, map[string]*letter[M]{}
	x.script = slices.DeleteFunc(slices.Clone(s.Script), func(f Fault) bool { return f.Kind != Crash && f.Kind != Partition })
	slices.SortStableFunc(x.script, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	x.lively = slices.ContainsFunc(s.Properties, func(p Property[P]) bool { return p.Kind == Liveness && !p.Optional })
	x.scratch.New = func() any { return new(workspace[M, P]) }
	return x
}

func (x *explorer[M, P]) initial(left allowance) *global[M, P] {
	g := &global[M, P]{locals: make([]*local[M, P], len(x.system.Names))}
	g.left = left
	for _, id := range IDs(len(g.locals)) {
		x.perform(g, x.step(id, nil, input[M]{}))
	}
	for g.scripted < len(x.script) && x.script[g.scripted].At == 0 {
		x.apply(g, move{kind: script})
	}
	return g
}

func (x *explorer[M, P]) model(start *global[M, P]) search.Model[string] {
	m := search.Model[string]{
		Initial: string(start.pack(nil)),
		Next: func(packed string, list []string) []string {
			w := x.open(packed)
			defer x.scratch.Put(w)
			w.moves = x.moves(&w.from, w.moves[:0])
			for _, m := range w.moves {
				w.to.copyFrom(&w.from)
				x.apply(&w.to, m)
				w.packed = w.to.pack(w.packed[:0])
				list = append(list, string(w.packed))
			}
			return list
		},
		Invariant: func(packed string) error {
			w := x.open(packed)
			defer x.scratch.Put(w)
			if err := w.from.broken(); err != nil {
				return err
			}
			// A dead end is caught here, so that its schedule has no needless fault.
			return x.violation(w, true, x.deadEnd(w))
		},
	}
	if x.lively {
		m.Goal = func(packed string) error {
			w := x.open(packed)
			defer x.scratch.Put(w)
			return x.violation(w, false, true)
		}
	}
	return m
}

func (x *explorer[M, P]) open(packed string) *workspace[M, P] {
	w := x.scratch.Get().(*workspace[M, P])
	x.unpack(packed, &w.from)
	return w
}

func (g *global[M, P]) broken() error {
	for _, l := range g.locals {
		if l.err != nil {
			return l.err
		}
	}
	return nil
}

func (x *explorer[M, P]) deadEnd(w *workspace[M, P]) bool {
	w.moves = x.moves(&w.from, w.moves[:0])
	return !slices.ContainsFunc(w.moves, func(m move) bool { return m.kind < stall })
}

// errFalse stands for any violation; the replay finds the words.
var errFalse = errors.New("a property is false")

func (x *explorer[M, P]) violation(w *workspace[M, P], safety, liveness bool) error {
	s := x.view(w)
	for i := range x.system.Properties {
		p := &x.system.Properties[i]
		if wanted := safety && p.Kind != Liveness || liveness && p.Kind == Liveness; wanted && !p.Optional && !p.holds(s) {
			return errFalse
		}
	}
	return nil
}

func (x *explorer[M, P]) view(w *workspace[M, P]) *State[P] {
	g, s := &w.from, &w.state
	s.names, s.Processes, s.Up = x.system.Names, s.Processes[:0], s.Up[:0]
	for _, l := range g.locals {
		s.Processes, s.Up = append(s.Processes, l.machine), append(s.Up, !g.down.has(l.self))
	}
	s.Quiet = !slices.ContainsFunc(g.pending, func(p pending[M]) bool {
		return p.kind == message && (x.system.Links.Drop || !g.parted(&p))
	})
	return s
}

// steps words the moves along a path.
func (x *explorer[M, P]) steps(path []string) (steps []string) {
	for i, goal := range path[1:] {
		w := x.open(path[i])
		moves := x.moves(&w.from, nil)
		taken := slices.IndexFunc(moves, func(m move) bool {
			w.to.copyFrom(&w.from)
			x.apply(&w.to, m)
			return string(w.to.pack(nil)) == goal
		})
		if taken >= 0 && moves[taken].kind != calm {
			steps = append(steps, x.words(&w.from, moves)[taken])
		}
	}
	return steps
}
