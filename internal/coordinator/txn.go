package coordinator

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/txn"
)

// Limits on running transactions. Those on each one's size are in package txn.
const (
	DefaultMaxIdle = 10 * time.Second
	// MaxTxnTime bounds an attempt, since its store keeps stamps for as long as it runs.
	MaxTxnTime   = 10 * time.Minute
	maxTxns      = api.MaxTxns
	maxTxnsBytes = 1 << 30 // that all of them have sent
	maxFences    = 256
)

// transactions is the coordinator's side of the transactions that are running. None
// outlives the term: its client finds that out, and runs it again.
type transactions struct {
	manager   *txn.Manager
	running   map[*txn.Txn]*attempt
	loose     map[uint64]*attempt // those of unary calls; a lease has its stream's
	bytes     int
	gathering gathering
	// durable is the position of the last commit that has been written.
	durable  uint64
	receipts map[uint64]*alarm // that forget the loose ones, by slot
}

// attempt is one run of a client's transaction.
type attempt struct {
	*txn.Txn
	id       uint64
	lease    *lease // nil if it comes by unary calls
	identity string
	step     uint32 // of its next request
	bytes    int
	prepared bool // its Txn has passed to a branch

	began, heard, maxIdle time.Duration
	watchdog              *alarm

	// The request in hand, if there is one, and what has been done of it.
	asker   asker
	request *api.TxnRequest
	reply   *api.TxnReply
	next    int
}

// asker is where a reply goes: a call, or one request of a stream.
type asker struct {
	*client
	request uint64
}

func (m *Machine) reply(to asker, reply *api.Reply) {
	if reply.Id = to.request; to.stream {
		m.send(to.client, reply)
	} else {
		m.answer(to.client, reply)
	}
}

func txnReply(reply *api.TxnReply) *api.Reply { return &api.Reply{Kind: &api.Reply_Txn{Txn: reply}} }

func (t *term) startTransactions() {
	data := t.log.Ledger.Data
	data.Managed = true
	t.txns = transactions{
		manager: txn.NewManager(data.Database), durable: data.Position,
		running: map[*txn.Txn]*attempt{}, receipts: map[uint64]*alarm{},
	}
	t.txns.manager.Capacity = cmp.Or(t.config.Limits.StoreBytes, txn.DefaultCapacity)
	for receipt := range t.log.Ledger.LooseReceipts {
		t.keepReceipt(receipt.Slot)
	}
}

func (t *term) attemptsOf(l *lease) *map[uint64]*attempt {
	if l == nil {
		return &t.txns.loose
	}
	return &l.txns
}

// onTxn handles a request of a transaction. l is nil for a unary call.
func (t *term) onTxn(from asker, l *lease, request *api.TxnRequest) {
	defer t.resumeTxns()
	a := (*t.attemptsOf(l))[request.GetTxn()]
	refuse := func(reply *api.TxnReply) { t.log.WhenConfirmed(func() { t.reply(from, txnReply(reply)) }) }
	switch {
	case a != nil && a.identity != from.identity:
		refuse(&api.TxnReply{Failure: api.Fail(api.Reason_REASON_DENIED, "the transaction belongs to another client")})
		return
	case request.GetFinish() == api.Finish_FINISH_ABORT:
		if t.abandon(a); l == nil {
			t.reply(from, txnReply(&api.TxnReply{}))
		}
		return
	case a != nil && (a.request != nil || a.step != request.Step):
		t.abandon(a) // a request has come twice, and some of it may have been done
		a = nil
	case a == nil && request.GetStep() == 0:
		if why := t.roomForTxn(); why != nil {
			refuse(t.settledOr(from, l, request, why))
			return
		}
		a = t.begin(from, l, request)
	}
	if a == nil {
		refuse(t.settledOr(from, l, request, interrupted))
		return
	}

	size := request.SizeVT()
	a.bytes, t.txns.bytes = a.bytes+size, t.txns.bytes+size
	a.asker, a.request, a.reply, a.next = from, request, &api.TxnReply{}, 0
	if t.txns.bytes > maxTxnsBytes {
		a.Abort(failure{api.Fail(api.Reason_REASON_OVER_LIMIT, "the running transactions hold their limit of %d MiB; try again later", maxTxnsBytes>>20)})
	}
	if t.advance(a); l == nil && a.request != nil {
		from.abandon = func() { t.abandon(a) }
	}
}

var interrupted = api.Fail(api.Reason_REASON_CONFLICT, "the transaction was interrupted by a failover or a broken connection")

func (t *term) roomForTxn() *api.Failure {
	if len(t.txns.running) >= maxTxns {
		return api.Fail(api.Reason_REASON_OVER_LIMIT, "the service has its limit of %d running transactions; try again later", maxTxns)
	}
	return nil
}

func (t *term) begin(from asker, l *lease, request *api.TxnRequest) *attempt {
	a := &attempt{
		Txn: t.txns.manager.Begin(txn.Options{Age: request.GetAge(), Failures: int(request.GetFailures()), Explain: request.GetExplain()}),
		id:  request.GetTxn(), lease: l, identity: from.identity,
		began: t.now(), heard: t.now(), maxIdle: DefaultMaxIdle,
	}
	if request.GetMaxIdleNs() > 0 {
		a.maxIdle = min(time.Duration(request.MaxIdleNs), MaxTxnTime)
	}
	put(t.attemptsOf(l), a.id, a)
	t.txns.running[a.Txn] = a
	a.watchdog = t.after(a.maxIdle, func() { t.checkIdle(a) })
	return a
}

// checkIdle aborts an attempt whose client is silent. It is kept a while longer, so
// that the client hears why, and does not take it for a conflict and try again.
func (t *term) checkIdle(a *attempt) {
	idle, next := t.now()-a.heard, a.maxIdle
	switch {
	case a.request == nil && idle >= a.maxIdle+MaxTxnTime:
		t.abandon(a)
		return
	case a.request == nil && idle >= a.maxIdle:
		a.Abort(failure{api.Fail(api.Reason_REASON_IDLE, "the transaction was aborted after %v without a word from its client; do slow work outside it, or allow more with MaxIdle", a.maxIdle)})
		next = MaxTxnTime
	case t.now()-a.began >= MaxTxnTime:
		a.Abort(failure{api.Fail(api.Reason_REASON_IDLE, "the transaction was aborted after running for the limit of %v; split it up", MaxTxnTime)})
	case a.request == nil:
		next -= idle
	}
	a.watchdog = t.after(next, func() { t.checkIdle(a) })
	if a.Err() != nil {
		t.advance(a)
	}
}

// abandon aborts an attempt, if there is one, that nobody will ask about again.
func (t *term) abandon(a *attempt) {
	if a == nil || t.txns.running[a.Txn] == nil {
		return
	}
	if !a.prepared {
		a.Abort(nil)
	}
	if a.request != nil && a.lease == nil && t.present(a.asker.client) {
		t.hangUp(a.asker.client)
	}
	a.request = nil
	t.txns.bytes -= a.bytes
	t.alarms.cancel(a.watchdog)
	delete(t.txns.running, a.Txn)
	delete(*t.attemptsOf(a.lease), a.id)
}

// abortTxnsOf is called as a lease loses its stream, so a client that dies frees
// its transactions at once.
func (t *term) abortTxnsOf(l *lease) {
	for _, id := range slices.Sorted(maps.Keys(l.txns)) {
		t.abandon(l.txns[id])
	}
}

func (t *term) resumeTxns() {
	for ready := range t.txns.manager.Ready.Drain {
		if a := t.txns.running[ready]; a != nil {
			t.advance(a)
		}
	}
}

// advance carries on with the request in hand, until it is answered or has to wait.
func (t *term) advance(a *attempt) {
	request := a.request
	if request == nil || a.Waiting() {
		return
	}
	if a.lease != nil && a.lease.expired {
		t.abandon(a) // its receipt would outlive the lease
		return
	}
	// Asking in the very step that may commit stops a second copy of the same work.
	if settled := t.settledOr(a.asker, a.lease, request, nil); settled != nil {
		a.reply = settled
		t.answerTxn(a, t.log.WhenConfirmed)
		return
	}
	err := a.Err()
	for err == nil && a.next < len(request.Operations) {
		if err = perform(a.Txn, request.Operations[a.next], a.next == len(request.Operations)-1, a.reply); err == nil {
			a.next++
		}
	}
	if err == nil && request.Finish != api.Finish_FINISH_NOT_YET && !a.reply.More {
		err = t.finishTxn(a)
	} else if err == nil {
		a.step, a.heard, a.request = a.step+1, t.now(), nil
		t.reply(a.asker, a.sealReply())
	}
	if err == nil || errors.Is(err, txn.ErrWait) {
		return
	}
	a.Abort(err)
	a.reply = &api.TxnReply{Failure: failureOf(err)}
	if errors.Is(err, txn.ErrConflict) {
		t.answerTxn(a, func(now func()) { now() }) // it claims nothing, as the work is tried again
	} else {
		t.answerTxn(a, t.log.WhenConfirmed)
	}
}

// finishTxn is the commit point. The locks are freed here, and the client hears once
// all that it has written or read is durable: what it read is earlier in the journal.
func (t *term) finishTxn(a *attempt) error {
	request := a.request
	var writes []txn.Write
	var err error
	if request.Finish == api.Finish_FINISH_ROLLBACK {
		err = a.Rollback()
	} else if request.Prepare != "" {
		return t.prepare(a)
	} else if err = t.mayCommit(a); err == nil {
		writes, err = t.commitAttempt(a)
	}
	if err != nil {
		return err
	}
	if len(writes) == 0 {
		t.decide(a)
		a.reply.Position = t.log.Ledger.Data.Position
		t.answerTxn(a, t.log.WhenConfirmed) // a successor may have changed what it read
		return nil
	}
	position := t.log.AppendCommit(writes, a.lease.id(), request.Receipt)
	t.decide(a)
	if a.lease == nil && request.Receipt != nil {
		t.keepReceipt(request.Receipt.Slot)
	}
	a.reply.Position = position
	t.txns.gathering.queued++
	t.publishCommit(position)
	t.answerTxn(a, t.log.WhenDurable)
	return nil
}

func (t *term) mayCommit(a *attempt) error {
	request := a.request
	if len(request.Fences) > maxFences {
		return failure{api.Invalid("the transaction is fenced by %d locks; the most is %d", len(request.Fences), maxFences)}
	}
	for _, token := range request.Fences {
		switch r := t.held[token]; {
		case r == nil && t.recovery.unreported > 0:
			t.after(Tick, func() { t.advance(a) }) // its holder may be about to report it
			return txn.ErrWait
		case r == nil || r.lease.expired || r.lease.evicted[r.base().id] != nil:
			return failure{api.Fail(api.Reason_REASON_FENCED, "the lock with token %d is no longer held, so the transaction was aborted", token)}
		}
	}
	switch {
	case request.Receipt == nil: // it has written nothing
	case t.log.Backlog() > maxBacklog:
		return failure{t.full()}
	default:
		return t.roomForReceipt(a.lease, request.Receipt)
	}
	return nil
}

// publishCommit lets watches and causal reads see a commit once it is durable.
func (t *term) publishCommit(position uint64) {
	t.log.WhenDurable(func() { t.txns.durable = position })
}

// answerTxn ends an attempt, and sends its reply when the barrier allows.
func (t *term) answerTxn(a *attempt, barrier func(func())) {
	to, reply := a.asker, a.sealReply()
	a.request = nil
	t.abandon(a)
	barrier(func() { t.reply(to, reply) })
}

func (a *attempt) sealReply() *api.Reply {
	a.reply.Age = a.Age()
	for note := range a.Notes.Drain {
		a.reply.Notes = append(a.reply.Notes, note)
	}
	return txnReply(a.reply)
}

// failure is a Failure as the reason for an abort.
type failure struct{ *api.Failure }

func (f failure) Error() string { return f.Message }

func failureOf(err error) *api.Failure {
	if f, ok := errors.AsType[failure](err); ok {
		return f.Failure
	}
	reason := api.Reason_REASON_INVALID
	switch {
	case errors.Is(err, txn.ErrConflict):
		reason = api.Reason_REASON_CONFLICT
	case errors.Is(err, txn.ErrNoStore):
		reason = api.Reason_REASON_NOT_FOUND
	case errors.Is(err, txn.ErrFull):
		reason = api.Reason_REASON_OVER_LIMIT
	}
	return &api.Failure{Reason: reason, Message: err.Error()}
}
