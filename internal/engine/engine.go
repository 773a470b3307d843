// Package engine keeps the journal in etcd, embedded or external, and says which
// server should coordinate.
package engine

import (
	"context"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
)

// Engine is one server's access to etcd.
type Engine interface {
	// Perform does one operation of the journal.
	Perform(ctx context.Context, op journal.Op) *journal.Result
	// Run calls nominate each time that this server should start or stop coordinating,
	// until ctx ends. An error says that the engine is of no more use.
	Run(ctx context.Context, nominate func(bool)) error
	// Servers lists the cluster's servers, by name.
	Servers(ctx context.Context) ([]*api.ServerInfo, error)
	// Resign passes the nomination on, if this server has it and another can take it.
	Resign()
	// Close is called after Run has returned.
	Close()
}

// store is the journal's layout in etcd. Under its prefix, "epoch" and "last" are the
// head, and "records/N" is a record. Numbers have a fixed width, so that they sort.
type store struct {
	kv                   clientv3.KV
	epoch, last, records string

	log      *slog.Logger
	mu       sync.Mutex
	warnedAt time.Time
}

func newStore(kv clientv3.KV, prefix string, log *slog.Logger) *store {
	return &store{kv: kv, epoch: prefix + "epoch", last: prefix + "last", records: prefix + "records/", log: log}
}

func digits(n uint64) string { return fmt.Sprintf("%016x", n) }

const (
	// A write that a change of leader has dropped would hang for seconds. Giving up
	// early is safe, since the same write is then tried again.
	writeTimeout = time.Second
	readTimeout  = 5 * time.Second
	pageRecords  = 64
)

func (s *store) Perform(ctx context.Context, op journal.Op) *journal.Result {
	timeout, do := readTimeout, s.read
	switch op.Kind {
	case journal.Raise:
		timeout, do = writeTimeout, s.raise
	case journal.Append:
		timeout, do = writeTimeout, s.append
	}
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	result := &journal.Result{}
	if result.Err = do(bounded, op, result); result.Err != nil && ctx.Err() == nil {
		s.warn(result.Err)
	}
	return result
}

func (s *store) warn(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.warnedAt) > 10*time.Second {
		s.warnedAt = time.Now()
		s.log.Warn("the journal cannot be reached; trying again", "error", err)
	}
}

func (s *store) read(ctx context.Context, op journal.Op, result *journal.Result) error {
	var consistency []clientv3.OpOption
	if op.Kind == journal.Peek {
		consistency = append(consistency, clientv3.WithSerializable())
	}
	page := append(consistency, clientv3.WithRange(clientv3.GetPrefixRangeEnd(s.records)), clientv3.WithLimit(pageRecords))
	response, err := s.kv.Txn(ctx).Then(
		clientv3.OpGet(s.epoch, consistency...),
		clientv3.OpGet(s.last, consistency...),
		clientv3.OpGet(s.records+digits(op.Head.Number+1), page...),
	).Commit()
	if err != nil {
		return err
	}
	for _, kv := range response.Responses[2].GetResponseRange().Kvs {
		record := &api.Record{}
		if err := record.UnmarshalVT(kv.Value); err != nil {
			return fmt.Errorf("%s is not a journal record: %w", kv.Key, err)
		}
		result.Records = append(result.Records, record)
	}
	result.Head, err = headOf(response.Responses)
	return err
}

func (s *store) raise(ctx context.Context, op journal.Op, result *journal.Result) error {
	epoch := digits(op.Head.Epoch)
	put := clientv3.OpPut(s.epoch, epoch)
	response, err := s.kv.Txn(ctx).
		If(clientv3.Compare(clientv3.CreateRevision(s.epoch), "=", 0)).
		Then(put, clientv3.OpPut(s.last, digits(0))).
		Else(clientv3.OpTxn([]clientv3.Cmp{clientv3.Compare(clientv3.Value(s.epoch), "<", epoch)}, []clientv3.Op{put}, nil)).
		Commit()
	if err == nil {
		result.Applied = response.Succeeded || response.Responses[0].GetResponseTxn().Succeeded
	}
	return err
}

func (s *store) append(ctx context.Context, op journal.Op, result *journal.Result) error {
	data, err := op.Record.MarshalVT()
	if err != nil {
		return err
	}
	number := digits(op.Record.Number)
	writes := []clientv3.Op{clientv3.OpPut(s.last, number), clientv3.OpPut(s.records+number, string(data))}
	if op.TrimBelow != 0 {
		writes = append(writes, clientv3.OpDelete(s.records, clientv3.WithRange(s.records+digits(op.TrimBelow))))
	}
	response, err := s.kv.Txn(ctx).
		If(
			clientv3.Compare(clientv3.Value(s.epoch), "=", digits(op.Head.Epoch)),
			clientv3.Compare(clientv3.Value(s.last), "=", digits(op.Head.Number)),
		).
		Then(writes...).
		Else(clientv3.OpGet(s.epoch), clientv3.OpGet(s.last)).
		Commit()
	switch {
	case err != nil:
	case response.Succeeded:
		result.Applied, result.Head = true, journal.Head{Epoch: op.Head.Epoch, Number: op.Record.Number}
	default:
		result.Head, err = headOf(response.Responses)
	}
	return err
}

// headOf reads the answers to a Get of "epoch" and of "last". A missing key is 0.
func headOf(responses []*etcdserverpb.ResponseOp) (head journal.Head, err error) {
	for i, field := range []*uint64{&head.Epoch, &head.Number} {
		for _, kv := range responses[i].GetResponseRange().Kvs {
			if *field, err = strconv.ParseUint(string(kv.Value), 16, 64); err != nil {
				return head, fmt.Errorf("%s was not written by takt: %w", kv.Key, err)
			}
		}
	}
	return head, nil
}
