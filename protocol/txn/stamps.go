package txn

import "github.com/tidwall/btree"

// stamps is when each key of a store was last read and written, by a logical
// clock. A stamp older than every running transaction decides nothing and is
// forgotten, so keys cost nothing at rest and deleted ones need no tombstones.
type stamps struct {
	clock uint64
	keys  btree.Map[string, *mark]
	// ranges has the read stamp of all the keys from each of its keys up to the next.
	ranges btree.Map[string, uint64]
	swept  int // their size after the last sweep
}

type mark struct {
	read, written uint64
	tentative     []*part // under Timestamp, those that have been admitted to write
}

func (s *stamps) tick() uint64 {
	s.clock++
	return s.clock
}

func (s *stamps) mark(key string) *mark {
	m, ok := s.keys.Get(key)
	if !ok {
		m = &mark{}
		s.keys.Set(key, m)
	}
	return m
}

// scanned is the latest stamp of a scan that covered key.
func (s *stamps) scanned(key string) uint64 {
	_, stamp, _ := floor(&s.ranges, key)
	return stamp
}

func (s *stamps) raise(span Span, stamp uint64) {
	if span.To != "" {
		s.ranges.Set(span.To, s.scanned(span.To))
	}
	s.ranges.Set(span.From, s.scanned(span.From))
	var lower []string
	for from, old := range within(&s.ranges, span) {
		if old < stamp {
			lower = append(lower, from)
		}
	}
	for _, from := range lower {
		s.ranges.Set(from, stamp)
	}
}

// readMarks yields the marks of the keys that p has read, alone or in a scan.
func (s *stamps) readMarks(p *part) func(func(string, *mark) bool) {
	return func(yield func(string, *mark) bool) {
		for key := range p.reads.Scan {
			if m, ok := s.keys.Get(key); ok && !yield(key, m) {
				return
			}
		}
		for span := range p.spans.all {
			for key, m := range within(&s.keys, span) {
				if !yield(key, m) {
					return
				}
			}
		}
	}
}

func (s *stamps) wrote(p *part, writes []Write, stamp uint64) {
	for _, w := range writes {
		if w.Store == p.store.name {
			s.mark(w.Key).written = stamp
		}
	}
}

// sweep forgets old stamps, whenever their number has doubled.
func (s *stamps) sweep(running []*part) {
	if s.keys.Len()+s.ranges.Len() <= 2*s.swept+len(running) {
		return
	}
	horizon := s.clock + 1
	for _, p := range running {
		if p.stamp != 0 && !p.txn.prepared {
			horizon = min(horizon, p.stamp)
		}
	}
	var keys btree.Map[string, *mark]
	for key, m := range s.keys.Scan {
		if max(m.read, m.written) >= horizon || len(m.tentative) > 0 {
			keys.Load(key, m)
		}
	}
	var ranges btree.Map[string, uint64]
	var last uint64
	for from, stamp := range s.ranges.Scan {
		if stamp < horizon {
			stamp = 0
		}
		if stamp != last {
			ranges.Load(from, stamp)
			last = stamp
		}
	}
	s.keys, s.ranges, s.swept = keys, ranges, keys.Len()+ranges.Len()
}
