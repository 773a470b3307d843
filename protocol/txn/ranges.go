package txn

import "slices"

// A shared lock on a range keeps writers from every key in it, existing or not.
//
// A scan waits for the transactions that have been admitted to write in its range,
// and a writer waits for those whose ranges cover its key, before it queues for
// the key itself. Those who are still waiting go in order of arrival, so neither
// kind can starve the other, except that nobody waits behind one who is bound to
// wait for them.

// claim is a scan or a write that has not been admitted yet.
type claim struct {
	ticket uint64   // 0 if there is none
	keys   []string // of a write; nil for a scan
	span   Span
}

// stake gives p a claim, which keeps its ticket for as long as the call is repeated.
func (l *locking) stake(p *part, c claim) {
	if c.ticket = p.claim.ticket; c.ticket == 0 {
		l.tickets++
		c.ticket = l.tickets
	}
	p.claim = c
}

func (c claim) before(other claim) bool { return c.ticket != 0 && c.ticket < other.ticket }

// passRanges admits p to write keys, as far as ranges are concerned.
func (l *locking) passRanges(p *part, keys []string) error {
	l.stake(p, claim{keys: keys})
	for _, other := range l.scanners {
		if other == p {
			continue
		}
		ahead := other.claim.before(p.claim) && other.claim.keys == nil && !p.writes.meets(other.claim.span)
		for _, key := range keys {
			if (other.spans.contains(key) || ahead && other.claim.span.Contains(key)) && !p.writes.Contains(key) {
				return p.txn.await(other.txn, "whose range lock covers "+brief(key))
			}
		}
	}
	p.claim = claim{}
	for _, key := range keys {
		p.writes.Insert(key)
	}
	return nil
}

func (l *locking) scan(p *part, span Span) error {
	if !p.spans.covers(span) {
		if err := l.lockRange(p, span); err != nil {
			return err
		}
	}
	p.claim = claim{}
	for _, d := range within(&p.store.dirty, span) {
		if err := p.txn.depend(d); err != nil {
			return err
		}
	}
	if p.txn.explain {
		p.notef("shared lock on the range %v", span)
	}
	return nil
}

func (l *locking) lockRange(p *part, span Span) error {
	if p.txn.shrinking {
		return errTwoPhase("the range " + span.String())
	}
	if !p.scanner {
		p.scanner, l.scanners = true, append(l.scanners, p)
	}
	l.stake(p, claim{span: span})
	for _, other := range p.site.parts {
		if other == p {
			continue
		}
		keys := other.claim.keys
		ahead := other.claim.before(p.claim) && slices.ContainsFunc(keys, span.Contains) && !slices.ContainsFunc(keys, p.spans.contains)
		if ahead || other.writes.meets(span) {
			return p.txn.await(other.txn, "which writes in the range")
		}
	}
	return nil
}
