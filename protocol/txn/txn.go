package txn

import (
	"errors"
	"fmt"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/locks"
)

// Txn is one attempt at a transaction. It makes one call at a time: after
// [ErrWait] it may only repeat that call, or abort.
type Txn struct {
	// Notes receives the locks, stamps, waits and log records, if Options.Explain
	// asked for them.
	Notes protocol.Output[string]

	m           *Manager
	number, age uint64
	name        string
	senior      bool
	explain     bool

	parts []*part
	depth int // of open nested transactions
	bytes int
	err   error // why it has ended

	keeper   locks.Keeper[*Txn]
	requests []*request
	presence *request // see await

	shrinking   bool   // it is past its lock point
	sources     []*Txn // whose uncommitted writes it has used
	dependents  []*Txn // who has used its own
	distributed bool
	prepared    bool
}

// Age orders transactions by when their first attempt began.
func (t *Txn) Age() uint64 { return t.age }

// Err is nil while the transaction runs, and then says why it has ended.
func (t *Txn) Err() error { return t.err }

// Waiting reports whether the last call returned ErrWait and is not yet worth repeating.
func (t *Txn) Waiting() bool { return t.keeper.Awaits != nil }

// Get reads keys.
func (t *Txn) Get(store string, keys ...string) ([]Value, error) { return t.get(store, keys, false) }

// GetForUpdate reads keys that the transaction means to write. Two transactions
// that do so queue up, where two that only read first would collide.
func (t *Txn) GetForUpdate(store string, keys ...string) ([]Value, error) {
	return t.get(store, keys, true)
}

func (t *Txn) get(store string, keys []string, forUpdate bool) ([]Value, error) {
	p, err := t.part(store)
	if err != nil {
		return nil, err
	}
	for _, key := range keys {
		if err := CheckKey(key); err != nil {
			return nil, t.check(err)
		}
	}
	if err := p.site.read(p, keys, forUpdate); err != nil {
		return nil, t.check(err)
	}
	values := make([]Value, len(keys))
	for i, key := range keys {
		values[i] = p.draft.get(key)
		known := p.reads.Len()
		if p.reads.Insert(key); p.reads.Len() > known {
			t.bytes += Cost(key, "")
		}
	}
	return values, t.checkSize()
}

// Page bounds the answer to a scan. A zero field is no bound.
type Page struct {
	Rows  int
	Bytes int // the page ends with the row that takes its Cost to this
}

// Take collects one page of rows, and reports whether a bound ended it.
func (page Page) Take(rows func(yield func(key, value string) bool)) (taken []Row, full bool) {
	size := 0
	for key, value := range rows {
		taken = append(taken, Row{key, value})
		size += Cost(key, value)
		if len(taken) == page.Rows || page.Bytes > 0 && size >= page.Bytes {
			return taken, true
		}
	}
	return taken, false
}

// Scan reads the rows of a span in order. If more is true there may be others
// after the last, and those keys do not count as read.
func (t *Txn) Scan(store string, span Span, page Page) (rows []Row, more bool, err error) {
	p, err := t.part(store)
	if err != nil || span.Empty() {
		return nil, false, err
	}
	if err := CheckSpan(span); err != nil {
		return nil, false, t.check(err)
	}
	// The rows are needed to know how far the scan goes. They leave this function
	// only if the scheduler admits it in this same step.
	if rows, more = page.Take(p.draft.rows(span)); more {
		span.To = Only(rows[len(rows)-1].Key).To
	}
	if err := p.site.scan(p, span); err != nil {
		return nil, false, t.check(err)
	}
	if !p.spans.covers(span) {
		p.spans.add(span)
		t.bytes += Cost(span.From, span.To)
	}
	return rows, more, t.checkSize()
}

// Put gives a key a value.
func (t *Txn) Put(store, key, value string) error { return t.Write(Write{store, key, Some(value)}) }

// Delete removes a key, if it exists.
func (t *Txn) Delete(store, key string) error { return t.Write(Write{Store: store, Key: key}) }

var errObsolete = errors.New("obsolete write")

// Write is Put or Delete.
func (t *Txn) Write(w Write) error {
	p, err := t.part(w.Store)
	if err != nil {
		return err
	}
	if err := CheckWrite(w.Key, len(w.Value.Data)); err != nil {
		return t.check(err)
	}
	if err := p.site.write(p, w.Key); errors.Is(err, errObsolete) {
		return nil
	} else if err != nil {
		return t.check(err)
	}
	p.draft.set(w.Key, w.Value)
	t.bytes += Cost(w.Key, w.Value.Data)
	return t.checkSize()
}

// Nest begins a nested transaction, to which all calls belong until Unnest.
func (t *Txn) Nest() error {
	if err := t.usable(); err != nil {
		return err
	}
	if t.depth == MaxDepth {
		return t.check(refuse(ErrInvalid, "transactions are nested %d deep, which is the limit", MaxDepth))
	}
	t.depth++
	for _, p := range t.parts {
		p.draft.save()
	}
	return nil
}

// Unnest ends the innermost nested transaction. With commit its writes become its
// parent's; without, they are undone.
func (t *Txn) Unnest(commit bool) error {
	if err := t.usable(); err != nil {
		return err
	}
	if t.depth == 0 {
		return t.check(refuse(ErrInvalid, "there is no nested transaction to end"))
	}
	t.depth--
	for _, p := range t.parts {
		if commit {
			p.draft.forget()
		} else {
			p.draft.restore()
		}
	}
	return nil
}

func (t *Txn) usable() error {
	switch {
	case t.err != nil:
		return t.err
	case t.Waiting():
		return ErrWait
	case t.prepared:
		return refuse(ErrInvalid, "a prepared transaction can only commit or abort")
	}
	return nil
}

// part is the transaction's part in a store, which it joins if need be.
func (t *Txn) part(store string) (*part, error) {
	if err := t.usable(); err != nil {
		return nil, err
	}
	for _, p := range t.parts {
		if p.store.name == store {
			return p, nil
		}
	}
	if t.shrinking {
		return nil, t.check(errTwoPhase(fmt.Sprintf("the store %q", store)))
	}
	s, err := t.m.site(store)
	if err != nil {
		return nil, t.check(err)
	}
	p := s.join(t)
	t.parts = append(t.parts, p)
	return p, nil
}

// check aborts the transaction if err calls for that, and returns err.
func (t *Txn) check(err error) error {
	if err != nil && !errors.Is(err, ErrWait) {
		t.Abort(err)
	}
	return err
}

func (t *Txn) checkSize() error {
	if t.bytes <= MaxTxnBytes {
		return nil
	}
	return t.check(refuse(ErrInvalid, "the transaction's keys and values exceed the limit of %d MiB; split it up", MaxTxnBytes>>20))
}

// notef is called only if explain is set, which spares the usual case its arguments.
func (t *Txn) notef(format string, args ...any) { t.Notes.Emit(fmt.Sprintf(format, args...)) }

func (p *part) notef(format string, args ...any) {
	if len(p.txn.parts) > 1 {
		format, args = "%s: "+format, append([]any{brief(p.store.name)}, args...)
	}
	p.txn.notef(format, args...)
}
