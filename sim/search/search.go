// Package search visits every state of a finite model, breadth first, so that a
// counterexample is a shortest one. States are compared whole, never by hash
// alone, and the result does not depend on the number of cores.
//
// It is the engine under lab.System.Explore. Use it directly for an abstract
// model, such as one written after a TLA+ specification.
package search

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
)

// Model is a state machine to be searched. Its functions are called from
// several goroutines at once.
type Model[S comparable] struct {
	Initial S
	// Next appends the successors of s to list.
	Next func(s S, list []S) []S
	// Invariant, if set, must return nil for every reachable state.
	Invariant func(s S) error
	// Goal, if set, returns what is still to be done in s. It must be nil in each
	// state that has no successor, and each state must lead to one where it is nil.
	Goal func(s S) error
}

// Options bound and watch a search.
type Options struct {
	MaxStates int         // give up once there are more; 0 means DefaultMaxStates
	Progress  func(Count) // if set, called often, from one goroutine
}

// DefaultMaxStates is the budget of a search that names none.
const DefaultMaxStates = 20_000_000

// Verdict is the answer of a search.
type Verdict string

// The verdicts.
const (
	Holds    Verdict = "holds"
	Violated Verdict = "violated"
	Unknown  Verdict = "unknown" // the budget or the context ended first
)

// Count is the size of a search.
type Count struct {
	States      int `json:"states"` // distinct ones
	Transitions int `json:"transitions"`
	Depth       int `json:"depth"` // steps to the farthest state that was examined
}

// Result is what a search found.
type Result[S comparable] struct {
	Verdict Verdict
	Count
	Err  error // what was violated, or why the verdict is unknown
	Path []S   // from the initial state to the violation
}

// ErrBudget is the reason for an Unknown verdict after Options.MaxStates.
var ErrBudget = errors.New("the budget of states is spent")

const (
	blockSize      = 256 // states that a worker takes at once
	blocksPerRound = 64
	mostStates     = 1 << 30 // indices and slot numbers must fit 32 bits
)

// Run searches m until it has a verdict.
func Run[S comparable](ctx context.Context, m Model[S], o Options) Result[S] {
	if o.MaxStates <= 0 {
		o.MaxStates = DefaultMaxStates
	}
	s := &searcher[S]{model: m, seen: newSet[S]()}
	s.seen.add(m.Initial, s.seen.hash(m.Initial), 0)
	for next, levelEnd := 0, 1; next < s.seen.len; {
		if next == levelEnd {
			levelEnd = s.seen.len
			s.count.Depth++
		}
		end := min(levelEnd, next+blockSize*blocksPerRound)
		for _, b := range s.expand(next, end) {
			if b.err != nil {
				return s.violation(b.failed, b.err)
			}
			s.merge(b)
		}
		next = end
		switch {
		case s.seen.len > min(o.MaxStates, mostStates):
			return s.result(Unknown, fmt.Errorf("%w (%d)", ErrBudget, o.MaxStates))
		case ctx.Err() != nil:
			return s.result(Unknown, context.Cause(ctx))
		case o.Progress != nil:
			s.count.States = s.seen.len
			o.Progress(s.count)
		}
	}
	if i, found := s.graph.firstHopeless(); found {
		return s.violation(i, m.Goal(s.seen.at(i)))
	}
	return s.result(Holds, nil)
}

type searcher[S comparable] struct {
	model  Model[S]
	seen   *set[S]
	graph  graph // empty unless the model has a Goal
	count  Count
	blocks []*block[S]
}

// block is a run of consecutive states and what expanding them gave.
type block[S comparable] struct {
	first, end int
	successors []S
	probes     []probe // one for each successor
	reached    []bool  // for each state, whether it meets the Goal
	steps      int
	failed     uint32
	err        error
}

// expand examines the states from first to end on every core. The set is only
// read meanwhile; the blocks are then merged in order, so each state gets the
// index and the parent that a search on one core would give it.
func (s *searcher[S]) expand(first, end int) []*block[S] {
	n := (end - first + blockSize - 1) / blockSize
	for len(s.blocks) < n {
		s.blocks = append(s.blocks, &block[S]{})
	}
	var taken atomic.Int64
	work := func() {
		for i := int(taken.Add(1)) - 1; i < n; i = int(taken.Add(1)) - 1 {
			b := s.blocks[i]
			b.first = first + i*blockSize
			b.end = min(end, b.first+blockSize)
			s.examine(b)
		}
	}
	var helpers sync.WaitGroup
	for range min(n, runtime.GOMAXPROCS(0)) - 1 {
		helpers.Go(work)
	}
	work()
	helpers.Wait()
	return s.blocks[:n]
}

func (s *searcher[S]) examine(b *block[S]) {
	m := &s.model
	list, probes := b.successors[:0], b.probes[:0]
	b.reached, b.steps = b.reached[:0], 0
	for i := uint32(b.first); i < uint32(b.end); i++ {
		state := s.seen.at(i)
		if m.Invariant != nil {
			if err := m.Invariant(state); err != nil {
				b.failed, b.err = i, err
				return
			}
		}
		start := len(list)
		list = m.Next(state, list)
		b.steps += len(list) - start
		kept := start
		for _, next := range list[start:] {
			if next != state {
				list[kept] = next
				kept++
				probes = append(probes, probe{hash: s.seen.hash(next), parent: i})
			}
		}
		list = list[:kept]
		if m.Goal != nil {
			err := m.Goal(state)
			if err != nil && kept == start {
				b.failed, b.err = i, err
				return
			}
			b.reached = append(b.reached, err == nil)
		}
	}
	s.seen.findAll(list, probes)
	b.successors, b.probes = list, probes
}

func (s *searcher[S]) merge(b *block[S]) {
	s.count.Transitions += b.steps
	s.seen.addAll(b.successors, b.probes)
	if s.model.Goal != nil {
		s.graph.extend(b.reached, b.probes)
	}
}

func (s *searcher[S]) result(v Verdict, err error) Result[S] {
	s.count.States = s.seen.len
	return Result[S]{Verdict: v, Count: s.count, Err: err}
}

func (s *searcher[S]) violation(i uint32, err error) Result[S] {
	r := s.result(Violated, err)
	for ; i != 0; i = s.seen.parent(i) {
		r.Path = append(r.Path, s.seen.at(i))
	}
	r.Path = append(r.Path, s.model.Initial)
	slices.Reverse(r.Path)
	return r
}
