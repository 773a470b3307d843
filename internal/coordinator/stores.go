package coordinator

import (
	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol/txn"
)

// replyBytes is where a reply stops, so that it holds up the rest of its stream little.
const replyBytes = 1 << 20

// perform does one operation of a transaction. What the last one reads goes into reply.
func perform(t *txn.Txn, op *api.Operation, last bool, reply *api.TxnReply) error {
	switch verb := op.GetVerb(); {
	case verb == api.Verb_VERB_GET && last, verb == api.Verb_VERB_GET_FOR_UPDATE && last:
		get := t.Get
		if verb == api.Verb_VERB_GET_FOR_UPDATE {
			get = t.GetForUpdate
		}
		values, err := get(op.Store, op.Keys...)
		setValues(reply, values)
		return err
	case verb == api.Verb_VERB_SCAN && last:
		rows, full, err := t.Scan(op.Store, spanOf(op), pageOf(op))
		setRows(reply, op, rows, full)
		return err
	case verb == api.Verb_VERB_PUT && len(op.Keys) == 1:
		return t.Put(op.Store, op.Keys[0], string(op.Value))
	case verb == api.Verb_VERB_DELETE && len(op.Keys) == 1:
		return t.Delete(op.Store, op.Keys[0])
	case verb == api.Verb_VERB_NEST:
		return t.Nest()
	case verb == api.Verb_VERB_COMMIT_NESTED, verb == api.Verb_VERB_ABORT_NESTED:
		return t.Unnest(verb == api.Verb_VERB_COMMIT_NESTED)
	case verb == api.Verb_VERB_RELEASE:
		return t.Release(op.Store, op.Keys...)
	}
	return failure{api.Invalid("this server cannot do the operation %v here; is it older than the client?", op.GetVerb())}
}

func spanOf(op *api.Operation) txn.Span { return txn.Span{From: string(op.From), To: string(op.To)} }
func pageOf(op *api.Operation) txn.Page { return txn.Page{Rows: int(op.Limit), Bytes: replyBytes} }

func setValues(reply *api.TxnReply, values []txn.Value) {
	cells, size := make([]api.Cell, len(values)), 0
	reply.Cells = make([]*api.Cell, 0, len(values))
	for i, v := range values {
		if reply.More = size >= replyBytes; reply.More {
			return
		}
		cells[i].Value, cells[i].Missing = []byte(v.Data), !v.Found
		reply.Cells, size = append(reply.Cells, &cells[i]), size+len(v.Data)
	}
}

func setRows(reply *api.TxnReply, op *api.Operation, rows []txn.Row, full bool) {
	size := 0
	for _, row := range rows {
		size += len(row.Value)
	}
	cells, values := make([]api.Cell, len(rows)), make([]byte, 0, size)
	reply.Cells, reply.More = make([]*api.Cell, len(rows)), full && len(rows) != int(op.Limit)
	for i, row := range rows {
		values = append(values, row.Value...)
		cells[i].Key, cells[i].Value = row.Key, values[len(values)-len(row.Value):len(values):len(values)]
		reply.Cells[i] = &cells[i]
	}
}

func (t *term) createStore(request *api.CreateStoreRequest) *api.Reply {
	data := t.log.Ledger.Data
	isNew := data.Store(request.GetName()) == nil
	if err := data.Create(request.GetName(), journal.ConfigOf(request)); err != nil {
		return failed(0, failureOf(err))
	}
	info := t.storeInfo(data.Store(request.Name))
	if isNew {
		// With the defaults spelt out, so that they may change.
		complete := &api.CreateStoreRequest{Name: info.Name, Scheduler: info.Scheduler, Recovery: info.Recovery, Thomas: info.Thomas}
		t.log.Append(&api.Entry{Kind: &api.Entry_Store{Store: complete}})
	}
	return &api.Reply{Kind: &api.Reply_Store{Store: info}}
}

// deleteStore takes a position, so that a watch cannot miss it.
func (t *term) deleteStore(name string) *api.Reply {
	if err := t.txns.manager.Drop(name); err != nil {
		return failed(0, failureOf(err))
	}
	position := t.log.Ledger.Data.Position + 1
	t.log.Append(&api.Entry{Kind: &api.Entry_Commit{Commit: &api.Commit{Position: position, Drops: name}}})
	t.publishCommit(position)
	return done()
}

func (t *term) stores() *api.Reply {
	data := t.log.Ledger.Data
	reply := &api.StoresReply{Position: data.Position, Capacity: uint64(t.txns.manager.Capacity)}
	for _, s := range data.Stores() {
		reply.Stores = append(reply.Stores, t.storeInfo(s))
	}
	return &api.Reply{Kind: &api.Reply_Stores{Stores: reply}}
}

func (t *term) storeInfo(s *txn.Store) *api.StoreInfo {
	config, tally := s.Config(), t.txns.manager.Tally(s.Name())
	keys, bytes := s.Size()
	return &api.StoreInfo{
		Name: s.Name(), Scheduler: string(config.Scheduler), Recovery: string(config.Recovery), Thomas: config.Thomas,
		Keys: uint64(keys), Bytes: uint64(bytes), Commits: tally.Commits, Aborts: tally.Aborts,
	}
}
