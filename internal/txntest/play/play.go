// Package play runs the programs of package txntest through the real client.
package play

import (
	"errors"
	"slices"

	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/transact"
	"github.com/takt/takt/internal/txntest"
	"github.com/takt/takt/protocol/txn"
)

var errGiveUp = errors.New("the program gives up")

// Record has run run a program as a transaction, which with giveUp ends in an error. If
// the record has no Outcome, the client was told that nothing happened, and err says why.
func Record(steps []txntest.Step, giveUp bool, clock func() int64, run func(func(*transact.Tx) error) error) (r txntest.Record, err error) {
	r.Begin = clock()
	err = run(func(tx *transact.Tx) error {
		r.Steps = slices.Clone(steps)
		if _, err := perform(tx, r.Steps); err != nil || !giveUp {
			return err
		}
		return errGiveUp
	})
	switch r.End = clock(); {
	case err == nil:
		r.Outcome = txntest.Committed
	case errors.Is(err, errGiveUp):
		r.Outcome = txntest.RolledBack
	case errors.Is(err, grant.ErrUnknown):
		r.Outcome = txntest.Unknown
	default:
		return r, err
	}
	return r, nil
}

// perform stops at the end of the innermost transaction, and returns the steps from there on.
func perform(tx *transact.Tx, steps []txntest.Step) (rest []txntest.Step, err error) {
	for ; len(steps) > 0 && tx.Err() == nil; steps = steps[1:] {
		switch s, in := &steps[0], tx.Store(steps[0].Store); s.Kind {
		case txntest.Get, txntest.GetForUpdate:
			values, _ := in.Get(s.Kind == txntest.GetForUpdate, s.Keys...)
			for i, value := range values {
				if value != nil {
					s.Saw = append(s.Saw, s.Keys[i]+"="+string(value))
				}
			}
		case txntest.Scan:
			rows, _ := in.Scan(txn.Prefix(s.Keys[0]), s.Limit)
			for _, row := range rows {
				s.Saw = append(s.Saw, row.Key+"="+string(row.Value))
			}
		case txntest.Put:
			in.Put(s.Keys[0], []byte(s.Value))
		case txntest.Delete:
			in.Delete(s.Keys[0])
		case txntest.Release:
			_ = in.Release(s.Keys...)
		case txntest.Keep, txntest.Undo:
			return steps, nil
		case txntest.Nest:
			_ = tx.Nest(func(tx *transact.Tx) error {
				if steps, err = perform(tx, steps[1:]); err == nil && steps[0].Kind == txntest.Undo {
					return errGiveUp
				}
				return err
			})
			if tx.Err() != nil {
				return nil, tx.Err()
			}
		}
	}
	return nil, tx.Err()
}
