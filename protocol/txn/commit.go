package txn

import "slices"

// Commit makes the transaction's writes the committed state, frees all that it
// holds, and returns the writes. Whoever makes commits durable must keep their order.
func (t *Txn) Commit() ([]Write, error) {
	if t.err != nil || !t.prepared {
		if err := t.validate(true); err != nil {
			return nil, err
		}
	}
	writes := t.writes()
	for _, w := range writes {
		t.m.db.Store(w.Store).Install(w.Key, w.Value)
	}
	for _, p := range t.parts {
		p.site.tally.Commits++
	}
	t.end(ErrEnded, true, writes)
	return writes, nil
}

// Rollback ends the transaction with no effect, but first checks its reads as a
// commit would. It is for one that gives up because of what it has read.
func (t *Txn) Rollback() error {
	if err := t.validate(false); err != nil {
		return err
	}
	t.discard(ErrEnded, true)
	return nil
}

// Abort ends the transaction with no effect. Err is then why, which may be nil.
func (t *Txn) Abort(why error) {
	if t.err != nil {
		return
	}
	if why == nil {
		why = ErrEnded
	} else if t.explain {
		t.notef("abort: %v", why)
	}
	t.discard(why, false)
}

func (t *Txn) discard(why error, valid bool) {
	for _, p := range t.parts {
		p.site.tally.Aborts++
	}
	t.end(why, valid, nil)
}

// kill is an Abort that the transaction's owner has to be told of.
func (t *Txn) kill(why error) {
	if t.err == nil {
		t.Abort(why)
		t.m.Ready.Emit(t)
	}
}

func (t *Txn) validate(writing bool) error {
	if err := t.usable(); err != nil {
		return err
	}
	if writing && t.depth > 0 {
		return t.check(refuse(ErrInvalid, "a nested transaction is still open"))
	}
	for _, source := range t.sources {
		if source.err == nil {
			return t.await(source, "whose write it has used")
		}
	}
	for _, p := range t.parts {
		if err := p.site.validate(p); err != nil {
			return t.check(err)
		}
	}
	if writing {
		return t.check(t.checkCapacity())
	}
	return nil
}

func (t *Txn) checkCapacity() error {
	db, capacity := t.m.db, t.m.Capacity
	if db.bytes+t.bytes <= capacity {
		return nil
	}
	growth := 0
	for _, w := range t.writes() {
		growth += cost(w.Key, w.Value) - cost(w.Key, db.Store(w.Store).Get(w.Key))
	}
	if growth > 0 && db.bytes+growth > capacity {
		return refuse(ErrFull, "the stores hold %d bytes, and %d more would pass their limit of %d; delete some keys", db.bytes, growth, capacity)
	}
	return nil
}

func (t *Txn) writes() []Write {
	var writes []Write
	for _, p := range t.parts {
		writes = slices.Grow(writes, p.writes.Len())
		for key, v := range p.draft.changes() {
			writes = append(writes, Write{p.store.name, key, v})
		}
	}
	return writes
}

func (t *Txn) end(why error, valid bool, writes []Write) {
	t.err = why
	t.stopWaiting() // or undoing a dependent could wake it
	installed := len(writes) > 0
	if !installed {
		// Theirs came later, so they are undone first.
		for _, d := range t.dependents {
			d.kill(refuse(ErrCascade, "cascading abort: %v used a write of %v, which has aborted", d, t))
		}
	}
	for _, p := range t.parts {
		p.draft.close(installed)
		p.site.leave(p)
		p.site.end(p, valid, writes)
	}
	t.unlockAll()
	t.parts, t.sources, t.dependents = nil, nil, nil
}

// Distribute declares that the transaction is one branch of a larger one, so that
// its place in the serial order has to be its commit.
func (t *Txn) Distribute() error {
	if t.err != nil {
		return t.err
	}
	if t.shrinking {
		return t.check(refuse(ErrInvalid, "a transaction that has released locks cannot commit together with others"))
	}
	t.distributed = true
	return nil
}

// spread reports whether the transaction has to agree with another store's order.
func (t *Txn) spread() bool { return t.distributed || len(t.parts) > 1 }

// Prepare is the first phase of a two-phase commit. After it, Commit can neither
// wait nor fail, and whatever would conflict with the transaction waits for its end.
func (t *Txn) Prepare() error {
	if err := t.Distribute(); err != nil || t.prepared {
		return err
	}
	if err := t.validate(true); err != nil {
		return err
	}
	t.promise()
	return nil
}

func (t *Txn) promise() {
	t.prepared, t.distributed = true, true
	for _, p := range t.parts {
		p.site.prepared = append(p.site.prepared, p)
		p.site.seniors = without(p.site.seniors, p) // nothing can spoil its work now
	}
}

// Footprint is what has to be stored for a prepared transaction to outlive its manager.
type Footprint struct {
	Reads  []Read
	Writes []Write
}

// Read is a span of a store that has been read.
type Read struct {
	Store string
	Span  Span
}

// Footprint is what the transaction has read and would write.
func (t *Txn) Footprint() Footprint {
	f := Footprint{Writes: t.writes()}
	for _, p := range t.parts {
		for key := range p.reads.Scan {
			f.Reads = append(f.Reads, Read{p.store.name, Only(key)})
		}
		for span := range p.spans.all {
			f.Reads = append(f.Reads, Read{p.store.name, span})
		}
	}
	return f
}

// Restore recreates a transaction that was prepared under an earlier manager. It
// has to come before any Begin: prepared transactions do not conflict with each
// other, so then nothing can be in its way.
func (m *Manager) Restore(f Footprint) (*Txn, error) {
	t := m.Begin(Options{})
	for _, r := range f.Reads {
		var err error
		if r.Span == Only(r.Span.From) && CheckKey(r.Span.From) == nil {
			_, err = t.Get(r.Store, r.Span.From)
		} else {
			_, _, err = t.Scan(r.Store, r.Span, Page{})
		}
		if err != nil {
			return nil, err
		}
	}
	for _, w := range f.Writes {
		if err := t.Write(w); err != nil {
			return nil, err
		}
	}
	t.promise()
	return t, nil
}
