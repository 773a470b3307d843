package coordinator

import (
	"time"

	"github.com/takt/takt/api"
)

// A receipt is journalled with its commit, so whoever coordinates can tell a client
// whether that happened. A stream's receipts last as long as its lease; a client
// whose lease has ended says that it does not know. Loose ones, of unary calls, last
// for ReceiptLife, and a new coordinator gives each its full time again.
const (
	ReceiptLife      = 5 * time.Minute
	maxLooseReceipts = 500_000
)

func (l *lease) id() uint64 {
	if l == nil {
		return 0
	}
	return l.Id
}

// settledOr is the reply to a request whose work has been done before. Otherwise it
// is a reply that fails with why, or nil if why is.
func (t *term) settledOr(from asker, l *lease, request *api.TxnRequest, why *api.Failure) *api.TxnReply {
	if asked := request.GetReceipt(); asked != nil {
		switch last := t.log.Ledger.Receipt(l.id(), asked.Slot); {
		case last == nil || last.Serial < asked.Serial:
		case last.Serial == asked.Serial:
			return &api.TxnReply{Position: last.Position, Replayed: last.Txn != asked.Txn}
		default:
			why = api.Invalid("the request is a late copy of one that its client has moved on from")
		}
	}
	if reply := t.foregone(from.identity, request); reply != nil {
		return reply
	}
	if why == nil {
		return nil
	}
	return &api.TxnReply{Failure: why, Age: request.GetAge()}
}

func (t *term) roomForReceipt(l *lease, receipt *api.Receipt) error {
	switch {
	case l != nil && receipt.Slot >= maxTxns:
		return failure{api.Fail(api.Reason_REASON_OVER_LIMIT, "the client has its limit of %d transactions at once", maxTxns)}
	case l == nil && len(t.txns.receipts) >= maxLooseReceipts && t.txns.receipts[receipt.Slot] == nil:
		return failure{api.Fail(api.Reason_REASON_OVER_LIMIT, "the service remembers its limit of %d request ids, each for %v; try again later", maxLooseReceipts, ReceiptLife)}
	}
	return nil
}

func (t *term) keepReceipt(slot uint64) {
	t.alarms.cancel(t.txns.receipts[slot])
	t.txns.receipts[slot] = t.after(ReceiptLife, func() {
		delete(t.txns.receipts, slot)
		t.log.Append(&api.Entry{Kind: &api.Entry_Receipt{Receipt: &api.Receipt{Slot: slot}}})
	})
}
