package locks_test

import (
	"slices"
	"strconv"
	"testing"

	"github.com/takt/takt/protocol/locks"
)

// scene adds requests that are numbered from 0.
type scene struct {
	locks.Table[int]
	added int
}

func (s *scene) ask(name string, mode locks.Mode, inside ...*locks.Request[int]) *locks.Request[int] {
	r := &locks.Request[int]{Owner: s.added, Keys: []locks.Key{{Name: name}}, Mode: mode, Ticket: uint64(s.added)}
	s.added++
	for _, outer := range inside {
		r.Nest(outer)
	}
	s.Add(r)
	return r
}

func TestALongChainDeadlocksOnlyOnceItCloses(t *testing.T) {
	const n = 300
	var s scene
	holds := make([]*locks.Request[int], n)
	for i := range holds {
		holds[i] = s.ask(strconv.Itoa(i), locks.Exclusive)
	}
	for i := range n - 1 {
		if s.Deadlock(s.ask(strconv.Itoa(i+1), locks.Exclusive, holds[i])) != nil {
			t.Fatalf("a chain of %d is called a deadlock", i+1)
		}
	}
	last := s.ask("0", locks.Exclusive, holds[n-1])
	want := []int{last.Owner, 0}
	for i := range n - 1 {
		want = append(want, n+i, i+1)
	}
	if got := owners(slices.Values(s.Deadlock(last))); !slices.Equal(got, want) {
		t.Errorf("the cycle is %v, want %v", got, want)
	}
}

func TestASemaphoreDeadlocksOnlyOnceNoHolderCanFinish(t *testing.T) {
	var s scene
	first, second, other := s.ask("pool", 2), s.ask("pool", 2), s.ask("other", locks.Exclusive)
	s.ask("other", locks.Exclusive, first)
	if s.Deadlock(s.ask("pool", 2, other)) != nil {
		t.Error("a deadlock, although the second holder can finish")
	}
	if s.Deadlock(s.ask("other", locks.Exclusive, second)) == nil {
		t.Error("no deadlock, although both holders wait for their waiter")
	}
}

func TestAHolderOfTheSameModeNeedNotFinish(t *testing.T) {
	var s scene
	reader := s.ask("a", locks.Shared)
	upgrade := &locks.Request[int]{Keys: reader.Keys, Mode: locks.Exclusive, Upgrades: reader}
	upgrade.Nest(reader)
	s.Add(upgrade)
	if s.Deadlock(s.ask("a", locks.Shared, reader)) != nil {
		t.Error("a deadlock, although only the upgrade is in the way, and it can finish")
	}
}
