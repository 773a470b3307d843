package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/script"
	"github.com/takt/takt/internal/transact"
	"github.com/takt/takt/protocol/txn"
)

const (
	defaultPageSize = 1000
	// maxResultBytes bounds what the gets and scans of one script may return.
	maxResultBytes = 64 << 20
)

type inStore interface{ GetStore() string }

func storeOf(r inStore) string { return cmp.Or(r.GetStore(), txn.DefaultStore) }

func itemOf(key string, value []byte) *api.Item {
	item := &api.Item{Key: key}
	switch {
	case value == nil:
	case utf8.Valid(value):
		item.Content = &api.Item_Value{Value: string(value)}
	default:
		item.Content = &api.Item_Binary{Binary: value}
	}
	return item
}

func itemsOf(rows []transact.Row) []*api.Item {
	items := make([]*api.Item, len(rows))
	for i, row := range rows {
		items[i] = itemOf(row.Key, row.Value)
	}
	return items
}

// askHere puts a request to this server's own copy of the data.
func (s *Server) askHere(ctx context.Context, request func() *api.Request) (*api.Reply, error) {
	return s.retry(ctx, func() (*api.Reply, error) {
		reply, err := s.callHere(ctx, request())
		return reply, cmp.Or(err, reply.GetFailure().Err())
	})
}

func (s *Server) readCausally(ctx context.Context, op *api.Operation, after uint64, wait *durationpb.Duration) (*api.TxnReply, error) {
	read := &api.CausalRead{Operation: op, Position: after, WaitNs: int64(patience)}
	if wait != nil {
		read.WaitNs = int64(wait.AsDuration())
	}
	reply, err := s.askHere(ctx, func() *api.Request { return &api.Request{Kind: &api.Request_Read{Read: read}} })
	return reply.GetTxn(), err
}

func (s service) Get(ctx context.Context, r *api.GetRequest) (*api.GetReply, error) {
	if err := txn.CheckKey(r.Key); err != nil {
		return nil, api.Invalid("%v", err).Err()
	}
	var values [][]byte
	reply := &api.GetReply{}
	if r.After != nil {
		read, err := s.readCausally(ctx, &api.Operation{Verb: api.Verb_VERB_GET, Store: storeOf(r), Keys: []string{r.Key}}, *r.After, r.Wait)
		if err != nil {
			return nil, err
		}
		values, reply.Position = [][]byte{transact.ValueOf(read.Cells[0])}, read.Position
	} else {
		outcome, err := s.txns.Run(ctx, transact.Options{Store: r.Store}, func(tx *transact.Tx) (err error) {
			values, err = tx.Last().Get(false, r.Key)
			return err
		})
		if err != nil {
			return nil, statusOf(err)
		}
		reply.Position = outcome.Position
	}
	switch content := itemOf(r.Key, values[0]).Content.(type) {
	case *api.Item_Value:
		reply.Found, reply.Content = true, &api.GetReply_Value{Value: content.Value}
	case *api.Item_Binary:
		reply.Found, reply.Content = true, &api.GetReply_Binary{Binary: content.Binary}
	}
	return reply, nil
}

func (s service) Scan(ctx context.Context, r *api.ScanRequest) (*api.ScanReply, error) {
	span, limit := txn.Prefix(r.Prefix), int(min(cmp.Or(r.PageSize, defaultPageSize), 1<<30))
	span.From = max(span.From, r.From)
	op, err := transact.ScanOf(storeOf(r), span, limit)
	if err != nil {
		return nil, api.Invalid("%v", err).Err()
	}
	var rows []transact.Row
	var more bool
	reply := &api.ScanReply{}
	if r.After != nil {
		read, err := s.readCausally(ctx, op, *r.After, r.Wait)
		if err != nil {
			return nil, err
		}
		rows, more, reply.Position = transact.RowsOf(read.Cells), read.More, read.Position
	} else {
		outcome, err := s.txns.Run(ctx, transact.Options{Store: r.Store}, func(tx *transact.Tx) (err error) {
			rows, more, err = tx.Last().Page(span, limit)
			return err
		})
		if err != nil {
			return nil, statusOf(err)
		}
		reply.Position = outcome.Position
	}
	if reply.Items = itemsOf(rows); more || len(rows) == limit {
		reply.Next = span.After(rows[len(rows)-1].Key).From
	}
	return reply, nil
}

func (s service) Put(ctx context.Context, r *api.PutRequest) (*api.PutReply, error) {
	if r.Content == nil {
		return nil, api.Invalid(`the value is missing; give "value" as text, or "binary" in base64`).Err()
	}
	value := append([]byte(r.GetValue()), r.GetBinary()...)
	outcome, err := s.write(ctx, r, fmt.Sprintf("put %q %s", r.Key, value), transact.Options{}, func(tx *transact.Tx) error {
		tx.Put(r.Key, value)
		return nil
	})
	return &api.PutReply{Position: outcome.Position}, statusOf(err)
}

func (s service) Delete(ctx context.Context, r *api.DeleteRequest) (*api.DeleteReply, error) {
	outcome, err := s.write(ctx, r, "del "+r.Key, transact.Options{}, func(tx *transact.Tx) error {
		tx.Delete(r.Key)
		return nil
	})
	return &api.DeleteReply{Position: outcome.Position}, statusOf(err)
}

func (s service) Txn(ctx context.Context, r *api.ScriptRequest) (*api.ScriptReply, error) {
	statements, err := script.Parse(strings.NewReader(r.Script))
	if err != nil {
		return nil, api.Invalid("the script, %v", err).Err()
	}
	reply, runner := &api.ScriptReply{}, script.Runner{MaxResultBytes: maxResultBytes}
	var o transact.Options
	if r.Explain {
		o.Explain = func(note string) { reply.Notes = append(reply.Notes, note) }
	}
	outcome, err := s.write(ctx, r, "txn "+r.Script, o, func(tx *transact.Tx) error { return runner.Run(tx, statements) })
	if abort, ok := errors.AsType[*script.Abort](err); ok {
		reply.Reason = abort.Error()
	} else if err != nil {
		return nil, statusOf(err)
	}
	reply.Committed, reply.Position, reply.Replayed = err == nil, outcome.Position, outcome.Replayed
	if !outcome.Replayed {
		for _, result := range runner.Results {
			reply.Results = append(reply.Results, &api.ScriptResult{Line: uint32(result.Line), Items: itemsOf(result.Rows), Aborted: result.Aborted})
		}
	}
	return reply, nil
}

func (s service) Watch(ctx context.Context, r *api.WatchRequest) (*api.WatchReply, error) {
	if err := txn.CheckPrefix(r.Prefix); err != nil {
		return nil, api.Invalid("%v", err).Err()
	}
	arrived := time.Now()
	ask := func(after *uint64) (*api.Changes, error) {
		reply, err := s.askHere(ctx, func() *api.Request {
			request := &api.ChangesRequest{Store: storeOf(r), Prefix: r.Prefix, After: after, WaitNs: int64(max(r.Wait.AsDuration(), 0) - time.Since(arrived))}
			return &api.Request{Kind: &api.Request_Changes{Changes: request}}
		})
		return reply.GetChanges(), err
	}
	changes, err := ask(r.After)
	if err == nil && r.After == nil {
		changes, err = ask(&changes.Position)
	}
	reply := &api.WatchReply{Position: changes.GetPosition()}
	for _, commit := range changes.GetCommits() {
		reply.Changes = append(reply.Changes, &api.Change{Position: commit.Position, Items: itemsOf(transact.RowsOf(commit.Writes))})
	}
	return reply, err
}

func (s service) CreateStore(ctx context.Context, r *api.CreateStoreRequest) (*api.StoreInfo, error) {
	reply, err := s.call(ctx, &api.Request{Kind: &api.Request_CreateStore{CreateStore: r}})
	return reply.GetStore(), err
}

// DeleteStore is not repeated: by then the name may be that of a new store.
func (s service) DeleteStore(ctx context.Context, r *api.DeleteStoreRequest) (*api.DeleteStoreReply, error) {
	_, err := s.attempt(ctx, &api.Request{Kind: &api.Request_DeleteStore{DeleteStore: r}})
	return &api.DeleteStoreReply{}, err
}

func (s service) Stores(ctx context.Context, r *api.StoresRequest) (*api.StoresReply, error) {
	reply, err := s.call(ctx, &api.Request{Kind: &api.Request_Stores{Stores: r}})
	if err != nil {
		return nil, err
	}
	stores, caller := reply.GetStores(), callerOf(ctx)
	stores.Stores = slices.DeleteFunc(stores.Stores, func(s *api.StoreInfo) bool { return !caller.Covers(s.Name) })
	return stores, nil
}
