package txn

// optimistic is validation by timestamps. A part's stamp is a time at which all
// that it has read was current. A read of something newer moves the stamp up, if
// the earlier reads still hold, so even a doomed transaction sees one state of the
// store. The commit checks once more.
type optimistic struct{ stamps }

func (o *optimistic) read(p *part, keys []string, _ bool) error {
	stale := p.stamp == 0
	for _, key := range keys {
		for _, other := range p.site.prepared {
			if other.writes.Contains(key) {
				return p.txn.await(other.txn, "which is prepared")
			}
		}
		if m, ok := o.keys.Get(key); ok && m.written > p.stamp {
			stale = true
		}
	}
	if stale {
		return o.refresh(p)
	}
	return nil
}

func (o *optimistic) scan(p *part, span Span) error {
	for _, other := range p.site.prepared {
		if other.writes.meets(span) {
			return p.txn.await(other.txn, "which is prepared")
		}
	}
	if p.stamp == 0 {
		return o.refresh(p)
	}
	for _, m := range within(&o.keys, span) {
		if m.written > p.stamp {
			return o.refresh(p)
		}
	}
	return nil
}

func (o *optimistic) write(p *part, key string) error {
	p.writes.Insert(key)
	return nil
}

func (o *optimistic) refresh(p *part) error {
	if err := o.unchanged(p); err != nil {
		return err
	}
	p.stamp = o.tick()
	if p.txn.explain {
		p.notef("read as of stamp %d", p.stamp)
	}
	return nil
}

func (o *optimistic) unchanged(p *part) error {
	for key, m := range o.readMarks(p) {
		if m.written > p.stamp {
			return refuse(ErrConflict, "%v read %s as of stamp %d, and it was written at %d", p.txn, brief(key), p.stamp, m.written)
		}
	}
	return nil
}

func (o *optimistic) validate(p *part) error {
	if err := o.unchanged(p); err != nil {
		return err
	}
	for _, other := range p.site.prepared {
		if p.spoils(other) || other.spoils(p) || p.overwrites(other) {
			return p.txn.await(other.txn, "which is prepared")
		}
	}
	for elder := range p.elders {
		if p.spoils(elder) {
			return p.txn.await(elder.txn, "which has been aborted too often")
		}
	}
	if p.txn.explain && p.stamp != 0 {
		p.notef("validate: nothing read has changed since stamp %d", p.stamp)
	}
	return nil
}

// spoils reports whether p writes what other has read.
func (p *part) spoils(other *part) bool { return p.writesAny(other.hasRead) }

func (p *part) overwrites(other *part) bool { return p.writesAny(other.writes.Contains) }

func (p *part) writesAny(match func(key string) bool) bool {
	for key := range p.writes.Scan {
		if match(key) {
			return true
		}
	}
	return false
}

func (o *optimistic) end(p *part, _ bool, writes []Write) {
	if len(writes) > 0 {
		o.wrote(p, writes, o.tick())
	}
	o.sweep(p.site.parts)
}
