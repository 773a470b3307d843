package takt

import (
	"context"
	"errors"
	"iter"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/internal/transact"
	"github.com/takt/takt/protocol/txn"
)

// Causal lets a standby answer a Get or a Scan. It holds the read until it has every
// commit up to [Client.Position], but may lack later ones. If no standby can answer
// within a second, the coordinator does.
func Causal() DataOption { return func(o *dataOptions) { o.causal = true } }

// After makes a watch begin with the commit that follows position. It makes a Get or a
// Scan like [Causal] for that position, except that one which the cluster has not reached
// within five seconds fails with [ErrBehind].
func After(position uint64) DataOption { return func(o *dataOptions) { o.after = &position } }

// Position is that of the latest commit that this client has made, seen or been told of.
func (c *Client) Position() uint64 { return c.txns.Position() }

// Observe tells the client of another's Position, so that its [Causal] reads see all
// that the other had seen.
func (c *Client) Observe(position uint64) { c.txns.Observe(position) }

// Put is a transaction that writes one key.
func (c *Client) Put(ctx context.Context, key string, value []byte, options ...DataOption) error {
	return c.Txn(ctx, func(tx *Tx) error { tx.Put(key, value); return nil }, options...)
}

// Delete is a transaction that removes one key, if it exists.
func (c *Client) Delete(ctx context.Context, key string, options ...DataOption) error {
	return c.Txn(ctx, func(tx *Tx) error { tx.Delete(key); return nil }, options...)
}

// Get is a transaction that reads one key. The value is nil only if the key is missing.
func (c *Client) Get(ctx context.Context, key string, options ...DataOption) ([]byte, error) {
	o := collect(options)
	var value []byte
	err := c.read(ctx, o, func(ctx context.Context, server api.TaktClient, after uint64, wait time.Duration) (uint64, error) {
		if err := txn.CheckKey(key); err != nil {
			return 0, api.Invalid("%v", err).Err()
		}
		reply, err := server.Get(ctx, &api.GetRequest{Store: o.Store, Key: key, After: &after, Wait: durationpb.New(wait)})
		if value = nil; reply.GetFound() {
			value = contentOf(reply)
		}
		return reply.GetPosition(), err
	}, func(tx *Tx) (err error) {
		value, err = tx.Get(key)
		return err
	})
	if err != nil {
		return nil, err
	}
	return value, nil
}

func contentOf(item interface {
	GetValue() string
	GetBinary() []byte
}) []byte {
	return append([]byte(item.GetValue()), item.GetBinary()...)
}

// Scan is a transaction that reads the keys that start with prefix, in byte order.
func (c *Client) Scan(ctx context.Context, prefix string, options ...DataOption) ([]Row, error) {
	o := collect(options)
	var rows []Row
	err := c.read(ctx, o, func(ctx context.Context, server api.TaktClient, after uint64, wait time.Duration) (uint64, error) {
		reply, err := server.Scan(ctx, &api.ScanRequest{Store: o.Store, Prefix: prefix, PageSize: 1 << 30, After: &after, Wait: durationpb.New(wait)})
		if reply.GetNext() != "" {
			return 0, errTooLong
		}
		rows = nil
		for _, item := range reply.GetItems() {
			rows = append(rows, Row{item.Key, contentOf(item)})
		}
		return reply.GetPosition(), err
	}, func(tx *Tx) (err error) {
		rows, err = tx.Scan(prefix)
		return err
	})
	if err != nil {
		return nil, err
	}
	return rows, nil
}

// errTooLong sends a causal scan to a transaction, since a standby's pages would each
// show another moment.
var errTooLong = errors.New("the scan takes several replies")

type causalRead func(ctx context.Context, server api.TaktClient, after uint64, wait time.Duration) (position uint64, err error)

// read tries a standby, if the options allow that, and otherwise runs a transaction.
func (c *Client) read(ctx context.Context, o *dataOptions, causal causalRead, serializable func(*Tx) error) error {
	after, wait := c.Position(), time.Second
	if o.after != nil {
		after, wait = *o.after, 5*time.Second
	}
	if o.causal || o.after != nil {
		position, err := c.readCausally(ctx, causal, after, wait)
		if err == nil {
			c.Observe(position)
			o.report(position)
			return nil
		}
	}
	outcome, err := c.txns.Run(ctx, o.Options, func(tx *transact.Tx) error { return serializable((*Tx)(tx.Last())) })
	switch {
	case err != nil:
		return err
	case o.after != nil && outcome.Position < after:
		return grant.Errorf(ErrBehind, "the latest commit has position %d, not %d; is that a position of this cluster?", outcome.Position, after)
	case o.causal:
		c.txns.Disbelieve(after, outcome.Position)
	}
	o.report(outcome.Position)
	return nil
}

func (c *Client) readCausally(ctx context.Context, causal causalRead, after uint64, wait time.Duration) (uint64, error) {
	ctx, cancel := context.WithTimeout(ctx, wait) // a frozen server would never say that it is behind
	defer cancel()
	if standby := c.session.Standby(); standby != nil {
		return causal(ctx, standby, after, wait)
	}
	return session.Call(ctx, c.session, true, func(ctx context.Context, server api.TaktClient) (uint64, error) {
		return causal(ctx, server, after, wait)
	})
}

// Change is what one commit has written under a watched prefix.
type Change struct {
	Position uint64
	Rows     []Row // in order of key; the value of a deleted one is nil
}

// Watch yields each commit that writes a key with the prefix, once it is durable, in order
// and with no gap or repeat across failovers. It starts when the loop does, or with [After]
// at a position, such as that of a Scan. It ends with an error: ctx's, or [ErrTooOld] if it
// has fallen behind what the service keeps.
func (c *Client) Watch(ctx context.Context, prefix string, options ...DataOption) iter.Seq2[Change, error] {
	o := collect(options)
	return func(yield func(Change, error) bool) {
		for commit, err := range c.txns.Watch(ctx, o.Store, prefix, o.after) {
			if err != nil {
				yield(Change{}, err)
				return
			}
			rows, _ := rowsOf(transact.RowsOf(commit.Writes), nil)
			if !yield(Change{commit.Position, rows}, nil) {
				return
			}
		}
	}
}
