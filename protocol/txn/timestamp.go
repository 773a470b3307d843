package txn

import "errors"

// timestamps is timestamp ordering. A transaction is stamped as it enters the
// store, and whatever conflicts has to happen in the order of the stamps. Only the
// younger waits for the older; the older, coming too late, is aborted.
type timestamps struct{ stamps }

func (s *timestamps) read(p *part, keys []string, forUpdate bool) error {
	return s.admit(p, func() error {
		// All or none, so that a transaction that waits is in nobody's way.
		for _, key := range keys {
			m := s.mark(key)
			if err := s.mayRead(p, key, m); err != nil {
				return err
			}
			if forUpdate {
				if err := s.mayWrite(p, key, m); err != nil {
					return err
				}
			}
		}
		for _, key := range keys {
			m := s.mark(key)
			m.read = max(m.read, p.stamp)
			if p.txn.explain {
				p.notef("the read stamp of %s is %d", brief(key), m.read)
			}
			if forUpdate {
				s.intend(p, key, m)
			}
		}
		return nil
	})
}

func (s *timestamps) scan(p *part, span Span) error {
	return s.admit(p, func() error {
		for key, m := range within(&s.keys, span) {
			if err := s.mayRead(p, key, m); err != nil {
				return err
			}
		}
		s.raise(span, p.stamp)
		if p.txn.explain {
			p.notef("the read stamp of the range %v is at least %d", span, p.stamp)
		}
		return nil
	})
}

func (s *timestamps) write(p *part, key string) error {
	return s.admit(p, func() error {
		m := s.mark(key)
		if p.store.config.Thomas && !p.txn.senior && m.written > p.stamp && max(m.read, s.scanned(key)) <= p.stamp {
			p.skipped = true
			if p.txn.explain {
				p.notef("skip the write of %s, whose write stamp is %d (Thomas's rule)", brief(key), m.written)
			}
			return errObsolete
		}
		if err := s.mayWrite(p, key, m); err != nil {
			return err
		}
		s.intend(p, key, m)
		return nil
	})
}

// admit stamps p if it has no stamp, and applies a rule. A senior that is too late
// gets a new stamp instead of an abort, if all that it has done holds for that too.
func (s *timestamps) admit(p *part, rule func() error) error {
	if p.stamp != 0 {
		err := rule()
		if !p.txn.senior || !errors.Is(err, ErrConflict) || s.movable(p) != nil {
			return err
		}
	}
	for elder := range p.elders {
		return p.txn.await(elder.txn, "which has been aborted too often")
	}
	s.restamp(p)
	return rule()
}

func (s *timestamps) mayRead(p *part, key string, m *mark) error {
	if err := s.tooLate(p, key, m); err != nil {
		return err
	}
	for _, writer := range m.tentative {
		if writer != p {
			return p.txn.await(writer.txn, "which has tentatively written "+brief(key))
		}
	}
	return nil
}

func (s *timestamps) mayWrite(p *part, key string, m *mark) error {
	if read := max(m.read, s.scanned(key)); read > p.stamp {
		return refuse(ErrConflict, "%v has the stamp %d, but %s has been read at %d", p.txn, p.stamp, brief(key), read)
	}
	if err := s.tooLate(p, key, m); err != nil {
		return err
	}
	for _, writer := range m.tentative {
		if writer != p && p.store.config.Recovery == Log {
			return p.txn.await(writer.txn, "which has changed "+brief(key)+" in place")
		}
	}
	// A prepared transaction will be stamped again as it commits.
	for _, other := range p.site.prepared {
		if other.hasRead(key) || other.writes.Contains(key) {
			return p.txn.await(other.txn, "which is prepared")
		}
	}
	return nil
}

// tooLate is a conflict if one younger than p has written the key, even tentatively.
func (s *timestamps) tooLate(p *part, key string, m *mark) error {
	written := m.written
	for _, writer := range m.tentative {
		written = max(written, writer.stamp)
	}
	if written > p.stamp {
		return refuse(ErrConflict, "%v has the stamp %d, but %s has been written at %d", p.txn, p.stamp, brief(key), written)
	}
	return nil
}

func (s *timestamps) intend(p *part, key string, m *mark) {
	if !p.writes.Contains(key) {
		p.writes.Insert(key)
		m.tentative = append(m.tentative, p)
		if p.txn.explain {
			p.notef("tentative write of %s at %d", brief(key), p.stamp)
		}
	}
}

// movable says whether p could have done the same with a stamp taken now.
func (s *timestamps) movable(p *part) error {
	if p.skipped {
		return refuse(ErrConflict, "%v has skipped a write that would not be obsolete now", p.txn)
	}
	for key, m := range s.readMarks(p) {
		if err := s.tooLate(p, key, m); err != nil {
			return err
		}
	}
	for key := range p.writes.Scan {
		if err := s.tooLate(p, key, s.mark(key)); err != nil {
			return err
		}
	}
	return nil
}

func (s *timestamps) restamp(p *part) {
	p.stamp = s.tick()
	for key := range p.reads.Scan {
		s.mark(key).read = p.stamp
	}
	for span := range p.spans.all {
		s.raise(span, p.stamp)
	}
	if p.txn.explain {
		p.notef("stamp %d", p.stamp)
	}
}

func (s *timestamps) validate(p *part) error {
	// The writes of one key are installed in the order of their stamps.
	for key := range p.writes.Scan {
		for _, writer := range s.mark(key).tentative {
			if writer.stamp < p.stamp {
				return p.txn.await(writer.txn, "whose tentative write of "+brief(key)+" comes first")
			}
		}
	}
	if p.txn.spread() {
		return s.movable(p)
	}
	return nil
}

func (s *timestamps) end(p *part, valid bool, writes []Write) {
	if valid && p.txn.spread() {
		s.restamp(p)
	}
	for key := range p.writes.Scan {
		m := s.mark(key)
		m.tentative = without(m.tentative, p)
	}
	s.wrote(p, writes, p.stamp)
	s.sweep(p.site.parts)
}
