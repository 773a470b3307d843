package transact

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/txn"
)

// chunkKeys is the most keys in one operation.
const chunkKeys = 1024

// Tx is one attempt, as seen in one store. takt.Tx documents its methods.
type Tx struct {
	attempt *attempt
	store   string
	ending  api.Finish // that goes with its reads
}

// Row is a key that exists.
type Row struct {
	Key   string
	Value []byte
}

// Context is that of the call that runs the transaction.
func (tx *Tx) Context() context.Context { return tx.attempt.ctx }

// Err is why the attempt has failed, or nil.
func (tx *Tx) Err() error { return tx.attempt.usable() }

// Fail ends the attempt, unless it has already ended.
func (tx *Tx) Fail(err error) {
	if tx.Err() == nil {
		tx.attempt.err = err
	}
}

// Store is the same attempt in another store.
func (tx *Tx) Store(name string) *Tx { return &Tx{attempt: tx.attempt, store: name} }

// Last is the same attempt, for one Get or Scan after which it does nothing. The
// commit then goes with the read, which saves a round trip.
func (tx *Tx) Last() *Tx { return &Tx{tx.attempt, tx.store, api.Finish_FINISH_COMMIT} }

func (tx *Tx) checkKeys(keys ...string) bool {
	ok := tx.attempt.check(txn.CheckStoreName(tx.store))
	for _, key := range keys {
		ok = ok && tx.attempt.check(txn.CheckKey(key))
	}
	return ok
}

// Get reads keys; a missing one is nil.
func (tx *Tx) Get(forUpdate bool, keys ...string) ([][]byte, error) {
	a := tx.attempt
	if !tx.checkKeys(keys...) {
		return nil, a.usable()
	}
	verb := api.Verb_VERB_GET
	if forUpdate || slices.ContainsFunc(keys, func(key string) bool { return a.contested[location{tx.store, key}] }) {
		verb = api.Verb_VERB_GET_FOR_UPDATE
	}
	values := make([][]byte, 0, len(keys))
	for len(values) < len(keys) {
		chunk := slices.Clone(keys[len(values):min(len(keys), len(values)+chunkKeys)])
		reply := a.read(&api.Operation{Verb: verb, Store: tx.store, Keys: chunk}, tx.ending)
		if reply == nil {
			return nil, a.err
		}
		for _, cell := range reply.Cells {
			values = append(values, ValueOf(cell))
		}
	}
	return values, nil
}

// ValueOf is a cell's value, which is nil only if the key is missing.
func ValueOf(cell *api.Cell) []byte {
	switch {
	case cell.Missing:
		return nil
	case cell.Value == nil:
		return []byte{}
	}
	return cell.Value
}

// ScanOf is the operation that reads up to limit rows of a span, or with 0 all.
func ScanOf(store string, span txn.Span, limit int) (*api.Operation, error) {
	if err := txn.CheckSpan(span); err != nil {
		return nil, err
	}
	if limit < 0 {
		return nil, fmt.Errorf("a scan's limit is %d; it cannot be negative", limit)
	}
	return &api.Operation{Verb: api.Verb_VERB_SCAN, Store: store, From: []byte(span.From), To: []byte(span.To), Limit: uint32(min(limit, 1<<30))}, nil
}

// Scan reads up to limit rows of a span, or with 0 all.
func (tx *Tx) Scan(span txn.Span, limit int) (rows []Row, err error) {
	for more := true; more; {
		var page []Row
		if page, more, err = tx.Page(span, max(limit-len(rows), min(limit, 0))); err != nil {
			return nil, err
		}
		if rows = append(rows, page...); more {
			span = span.After(rows[len(rows)-1].Key)
		}
	}
	return rows, nil
}

// Page is Scan for as much as fits in one reply.
func (tx *Tx) Page(span txn.Span, limit int) (rows []Row, more bool, err error) {
	a := tx.attempt
	op, err := ScanOf(tx.store, span, limit)
	if !a.check(err) || !tx.checkKeys() {
		return nil, false, a.usable()
	}
	reply := a.read(op, tx.ending)
	if reply == nil {
		return nil, false, a.err
	}
	return RowsOf(reply.Cells), reply.More, nil
}

// RowsOf is what a scan has found.
func RowsOf(cells []*api.Cell) []Row {
	rows := make([]Row, len(cells))
	for i, cell := range cells {
		rows[i] = Row{cell.Key, ValueOf(cell)}
	}
	return rows
}

// Put buffers a write.
func (tx *Tx) Put(key string, value []byte) {
	if tx.attempt.check(txn.CheckWrite(key, len(value))) {
		tx.write(api.Verb_VERB_PUT, key, bytes.Clone(value))
	}
}

// Delete buffers a removal.
func (tx *Tx) Delete(key string) { tx.write(api.Verb_VERB_DELETE, key, nil) }

func (tx *Tx) write(verb api.Verb, key string, value []byte) {
	if a := tx.attempt; tx.checkKeys(key) {
		a.written = append(a.written, location{tx.store, key})
		a.buffer(&api.Operation{Verb: verb, Store: tx.store, Keys: []string{key}, Value: value})
	}
}

// Nest runs fn as a nested transaction.
func (tx *Tx) Nest(fn func(*Tx) error) (err error) {
	a := tx.attempt.whole()
	a.buffer(&api.Operation{Verb: api.Verb_VERB_NEST})
	if a.nestGuests(); a.usable() != nil {
		return a.usable()
	}
	end := api.Verb_VERB_ABORT_NESTED // also if fn panics, and its caller recovers
	defer func() {
		a.noticeConflict(err)
		a.unnestGuests(end == api.Verb_VERB_COMMIT_NESTED)
		if a.buffer(&api.Operation{Verb: end}); err == nil {
			err = a.usable()
		}
	}()
	if err = fn(tx); err == nil {
		end = api.Verb_VERB_COMMIT_NESTED
	}
	return err
}

// Release sends what is buffered, and gives locks back early where the store allows that.
func (tx *Tx) Release(keys ...string) error {
	a := tx.attempt
	if !tx.checkKeys(keys...) {
		return a.usable()
	}
	if len(keys) == 0 {
		a.buffer(&api.Operation{Verb: api.Verb_VERB_RELEASE, Store: tx.store})
	}
	for chunk := range slices.Chunk(keys, chunkKeys) {
		a.buffer(&api.Operation{Verb: api.Verb_VERB_RELEASE, Store: tx.store, Keys: slices.Clone(chunk)})
	}
	if a.usable() == nil {
		a.exchange(api.Finish_FINISH_NOT_YET)
	}
	return a.usable()
}

// Fence makes the commit depend on the locks with these tokens being held.
func (tx *Tx) Fence(tokens ...uint64) {
	if tx.attempt.home != nil {
		tx.attempt.check(errors.New("only a lock of the cluster that runs a transaction can fence it, through that cluster's Tx"))
	}
	for _, token := range tokens {
		if a := tx.attempt; !slices.Contains(a.fences, token) {
			a.fences = append(a.fences, token)
		}
	}
}
