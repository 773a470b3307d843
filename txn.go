package takt

import (
	"context"
	"time"

	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/internal/transact"
	"github.com/takt/takt/protocol/txn"
)

// DataOption changes a transaction, a read, a write or a watch.
type DataOption func(*dataOptions)

type dataOptions struct {
	transact.Options
	position *uint64
	after    *uint64
	causal   bool
}

func collect(options []DataOption) *dataOptions {
	o := &dataOptions{Options: transact.Options{Store: txn.DefaultStore}}
	for _, option := range options {
		option(o)
	}
	return o
}

func (o *dataOptions) report(position uint64) {
	if o.position != nil {
		*o.position = position
	}
}

// In names the store to work in, instead of "default".
func In(store string) DataOption { return func(o *dataOptions) { o.Store = store } }

// Position stores in p the position of a commit, or for what only reads, that of the
// latest commit. Commits have the positions 1, 2, 3 and so on, across all stores.
func Position(p *uint64) DataOption { return func(o *dataOptions) { o.position = p } }

// MaxIdle is how long a transaction may go between two calls before it is aborted with
// [ErrIdle]. The default is 10 seconds. No attempt runs for more than 10 minutes.
func MaxIdle(d time.Duration) DataOption { return func(o *dataOptions) { o.MaxIdle = d } }

// Explain tells note of each lock, stamp, wait and log record of a transaction.
func Explain(note func(string)) DataOption { return func(o *dataOptions) { o.Explain = note } }

// Txn runs fn as one strictly serializable transaction, and returns once that is
// durable. If fn returns an error, nothing is written and Txn returns the error.
//
// After a conflict or a failover fn is run again, until ctx ends, so it should have no
// effects but through tx. Trust what it has read only once Txn has returned. The
// transaction takes effect once or not at all, and only [ErrUnknown] leaves open which.
func (c *Client) Txn(ctx context.Context, fn func(tx *Tx) error, options ...DataOption) error {
	o := collect(options)
	outcome, err := c.txns.Run(ctx, o.Options, func(tx *transact.Tx) error { return fn((*Tx)(tx)) })
	if err == nil {
		o.report(outcome.Position)
	}
	return err
}

// Tx is a running transaction. It sees its own writes. Once one of its calls has failed,
// all do, and the transaction cannot commit. It is not safe for concurrent use.
//
// A key is UTF-8 text of 1 to 1,024 bytes, and a value is up to 256 KiB of any bytes.
type Tx transact.Tx

func (tx *Tx) inner() *transact.Tx { return (*transact.Tx)(tx) }

// Row is a key and its value.
type Row struct {
	Key   string
	Value []byte
}

func rowsOf(found []transact.Row, err error) ([]Row, error) {
	var rows []Row
	if len(found) > 0 {
		rows = make([]Row, len(found))
	}
	for i, row := range found {
		rows[i] = Row(row)
	}
	return rows, err
}

// Context is the one that was given to [Client.Txn].
func (tx *Tx) Context() context.Context { return tx.inner().Context() }

// Get reads a key. The value is nil only if the key is missing.
func (tx *Tx) Get(key string) ([]byte, error) {
	values, err := tx.GetAll(key)
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// GetAll is Get for several keys in one round trip.
func (tx *Tx) GetAll(keys ...string) ([][]byte, error) { return tx.inner().Get(false, keys...) }

// GetForUpdate is GetAll for keys that the transaction means to write. Two that do so
// take turns, where two that use Get would collide and one would be run again.
func (tx *Tx) GetForUpdate(keys ...string) ([][]byte, error) { return tx.inner().Get(true, keys...) }

// Scan reads the keys that start with prefix, in byte order. It is serializable too: no
// other transaction's key can slip in among them.
func (tx *Tx) Scan(prefix string) ([]Row, error) {
	return rowsOf(tx.inner().Scan(txn.Prefix(prefix), 0))
}

// ScanRange is Scan for the first limit keys that are at least from and less than to.
// An empty to is no end, and a limit of 0 is none.
func (tx *Tx) ScanRange(from, to string, limit int) ([]Row, error) {
	return rowsOf(tx.inner().Scan(txn.Span{From: from, To: to}, limit))
}

// Put gives a key a value, which it copies. It is sent with the next read or the
// commit, and any error comes from there.
func (tx *Tx) Put(key string, value []byte) { tx.inner().Put(key, value) }

// Delete removes a key, if it exists. It is buffered like Put.
func (tx *Tx) Delete(key string) { tx.inner().Delete(key) }

// Nest runs fn as a nested transaction. If fn returns an error, its writes are undone,
// Nest returns the error, and the parent may carry on. Otherwise they become the
// parent's, and stand or fall with it.
func (tx *Tx) Nest(fn func(tx *Tx) error) error {
	return tx.inner().Nest(func(tx *transact.Tx) error { return fn((*Tx)(tx)) })
}

// Store is the same transaction in another store.
func (tx *Tx) Store(name string) *Tx { return (*Tx)(tx.inner().Store(name)) }

// Fence lets the transaction commit only if l, a lock of the same service, is still held
// at that very moment. Otherwise it fails with [ErrLost].
func (tx *Tx) Fence(l *Lock) {
	if l == nil || !session.FromService((*grant.Lock)(l)) {
		tx.inner().Fail(grant.Errorf(ErrInvalid, "only a lock of the service can fence a transaction, not a group's and not nil"))
		return
	}
	tx.FenceToken((*grant.Lock)(l).Handle())
}

// FenceToken is Fence for a lock's token or a leader's term, whichever process holds it.
// The token of an upgrade counts only until the lock is downgraded.
func (tx *Tx) FenceToken(token uint64) { tx.inner().Fence(token) }

// Release gives back the locks on keys before the commit, or with no keys all those in
// this store. From then on the transaction can use only what it still has locked. It
// does nothing unless the store's scheduler is [Basic2PL], and nothing inside Nest.
func (tx *Tx) Release(keys ...string) error { return tx.inner().Release(keys...) }
