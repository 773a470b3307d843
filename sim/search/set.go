package search

import "hash/maphash"

// set holds the states in order of discovery, which makes it the queue too.
//
// A search spends its time waiting for memory. So the index is one flat array
// that is probed a batch at a time, which lets the processor overlap the misses.
type set[S comparable] struct {
	seed  maphash.Seed
	pages []*page[S] // pages, so that growing copies no state
	len   int
	slots []slot // open addressing by the top bits of the hash; at most 3/4 full
	shift uint32
}

const pageSize = 1 << 12

type page[S comparable] struct {
	states  [pageSize]S
	parents [pageSize]uint32
}

type slot struct {
	hash  uint32 // never 0, except in an empty slot
	index uint32
}

// probe is the search for one successor.
type probe struct {
	hash, parent uint32
	index        uint32 // valid once found
	found        bool
	home         slot // what was in the first slot to try
}

func newSet[S comparable]() *set[S] {
	const bits = 10
	return &set[S]{seed: maphash.MakeSeed(), slots: make([]slot, 1<<bits), shift: 32 - bits}
}

func (s *set[S]) hash(state S) uint32    { return uint32(maphash.Comparable(s.seed, state)) | 1 }
func (s *set[S]) at(i uint32) S          { return s.pages[i/pageSize].states[i%pageSize] }
func (s *set[S]) parent(i uint32) uint32 { return s.pages[i/pageSize].parents[i%pageSize] }

// find returns the slot that holds state, or the empty one where it belongs.
func (s *set[S]) find(state S, hash uint32) *slot {
	for i := hash >> s.shift; ; i = (i + 1) & uint32(len(s.slots)-1) {
		if at := &s.slots[i]; at.hash == 0 || at.hash == hash && s.at(at.index) == state {
			return at
		}
	}
}

// findAll looks states up without changing the set.
func (s *set[S]) findAll(states []S, probes []probe) {
	for i := range probes { // no branch depends on these loads, so they overlap
		probes[i].home = s.slots[probes[i].hash>>s.shift]
	}
	for i := range probes {
		if p := &probes[i]; p.home.hash != 0 {
			at := s.find(states[i], p.hash)
			p.index, p.found = at.index, at.hash != 0
		}
	}
}

// addAll adds the states that findAll did not find.
func (s *set[S]) addAll(states []S, probes []probe) {
	for i := range probes {
		if p := &probes[i]; !p.found {
			p.index = s.add(states[i], p.hash, p.parent)
		}
	}
}

// add returns the index of state, adding it if it is new.
func (s *set[S]) add(state S, hash, parent uint32) uint32 {
	at := s.find(state, hash)
	if at.hash != 0 {
		return at.index
	}
	i := uint32(s.len)
	*at = slot{hash, i}
	if i%pageSize == 0 {
		s.pages = append(s.pages, new(page[S]))
	}
	p := s.pages[i/pageSize]
	p.states[i%pageSize], p.parents[i%pageSize] = state, parent
	if s.len++; s.len > len(s.slots)/4*3 {
		s.grow()
	}
	return i
}

// grow doubles the index. Slots are in order of hash, so it reads and writes in sequence.
func (s *set[S]) grow() {
	old := s.slots
	s.slots, s.shift = make([]slot, 2*len(old)), s.shift-1
	for _, at := range old {
		if at.hash == 0 {
			continue
		}
		i := at.hash >> s.shift
		for s.slots[i].hash != 0 {
			i = (i + 1) & uint32(len(s.slots)-1)
		}
		s.slots[i] = at
	}
}
