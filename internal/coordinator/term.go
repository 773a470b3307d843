package coordinator

import (
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol/locks"
)

// term is all that a coordinator knows during one epoch. None of it survives:
// the successor starts from the ledger and from what the clients report.
type term struct {
	*Machine
	log    *journal.Writer
	tokens tokens
	alarms alarms

	leases    map[uint64]*lease
	leaseList []*lease // the same, in an order that a replay repeats
	streams   int      // leases that have one

	table    locks.Table[*request]
	held     map[uint64]*request // by token
	plain    map[uint64]*request // those of unary calls, by id
	requests int                 // counted against Limits.Requests
	untold   []*request          // waiters that have yet to be told their places
	// fences has the keys whose last release is in the journal but not yet durable.
	fences   map[locks.Key]journal.Position
	grants   uint64
	activity *api.Activity

	idleClaims []idleClaim
	recovery   recovery
	decider    decider
	prepared   map[string]*branch
	txns       transactions
	audiences  map[locks.Key]*audience
	changed    []*audience
}

func newTerm(m *Machine, log *journal.Writer) *term {
	t := &term{
		Machine:   m,
		log:       log,
		alarms:    newAlarms(),
		activity:  &api.Activity{LockWait: &api.Latency{}, JournalWrite: &api.Latency{}},
		leases:    map[uint64]*lease{},
		held:      map[uint64]*request{},
		plain:     map[uint64]*request{},
		fences:    map[locks.Key]journal.Position{},
		audiences: map[locks.Key]*audience{},
	}
	if m.config.CheckpointAfter != 0 {
		log.CheckpointAfter = m.config.CheckpointAfter
	}
	// A restore waits out this TTL, so it covers the inherited leases too.
	takeover := &api.Takeover{Epoch: log.Epoch, Address: m.config.Address, MaxTtlNs: int64(m.config.MaxTTL)}
	_, longest := log.Ledger.TTLsNs()
	takeover.MaxTtlNs = max(takeover.MaxTtlNs, longest)
	log.Append(&api.Entry{Kind: &api.Entry_Takeover{Takeover: takeover}})
	t.tokens.start(log, m.config.Wall())
	t.recover()
	t.forgetOldRuns()
	t.startTransactions()
	t.restoreBranches()
	t.startDeciding()
	return t
}

func (t *term) now() time.Duration { return t.env.Now() }

func (t *term) tick() {
	t.expireLeases()
	t.alarms.ring(t.now())
	t.lapseIdleClaims()
	t.tellPlaces()
	t.endTurns(maxTurns)
	t.log.Confirm() // serves the renewals, and finds out if the term is over
}

func (t *term) finishStep() {
	t.resumeTxns()
	t.announceGrants()
	t.publish()
}

// onStream handles one request of a stream.
func (t *term) onStream(c *client, request *api.Request) {
	if hello := request.GetHello(); hello != nil {
		t.hello(c, hello)
		return
	}
	l := c.lease
	if l == nil || l.expired {
		return
	}
	switch kind := request.Kind.(type) {
	case *api.Request_Acquire:
		t.acquire(l, request.Id, kind.Acquire)
	case *api.Request_Foresee:
		t.foresee(l, kind.Foresee)
	case *api.Request_Release:
		t.release(l.requests[request.Id])
		c.cancelPoll(request.Id)
	case *api.Request_Txn:
		t.onTxn(asker{c, request.Id}, l, kind.Txn)
	case *api.Request_Changes:
		t.changes(asker{c, request.Id}, kind.Changes)
	case *api.Request_Sites, *api.Request_FinishBranch:
		t.onTwoPhase(asker{c, request.Id}, request)
	case *api.Request_Downgrade:
		t.downgrade(l.requests[request.Id])
	case *api.Request_Renew:
		t.renewStream(l, request.Id)
	case *api.Request_Turn:
		t.awaitTurn(c)
	case *api.Request_Reported:
		t.reported(l)
		t.renewStream(l, request.Id)
		t.log.Confirm()
	case *api.Request_Goodbye:
		t.goodbye(c)
	case *api.Request_Observe:
		t.observe(l, request.Id, kind.Observe)
	case *api.Request_Unobserve:
		t.unobserve(l, request.Id)
	default:
		t.send(c, failed(request.Id, api.Invalid("this server does not know the request; is it older than the client?")))
	}
	t.announceGrants()
}

// onCall handles a unary call.
func (t *term) onCall(c *client, request *api.Request) {
	switch kind := request.Kind.(type) {
	case *api.Request_PlainLock:
		t.plainLock(c, request.Id, kind.PlainLock)
	case *api.Request_PlainUnlock:
		t.plainUnlock(c, kind.PlainUnlock)
	case *api.Request_PlainDowngrade:
		t.plainDowngrade(c, kind.PlainDowngrade)
	case *api.Request_PlainRenew:
		t.plainRenew(c, kind.PlainRenew)
	case *api.Request_PlainClose:
		t.plainClose(c, kind.PlainClose)
	case *api.Request_Locks:
		t.conclude(c, &api.Reply{Kind: &api.Reply_Locks{Locks: t.list(kind.Locks)}})
	case *api.Request_Evict:
		t.evictByName(c, kind.Evict)
	case *api.Request_Leader:
		t.leader(c, kind.Leader)
	case *api.Request_Handover:
		t.handover(c, kind.Handover)
	case *api.Request_Txn:
		t.onTxn(asker{client: c}, nil, kind.Txn)
	case *api.Request_CreateStore:
		t.conclude(c, t.createStore(kind.CreateStore))
	case *api.Request_DeleteStore:
		t.conclude(c, t.deleteStore(kind.DeleteStore.GetName()))
	case *api.Request_Stores:
		t.conclude(c, t.stores())
	case *api.Request_Sites, *api.Request_Branches, *api.Request_FinishBranch:
		t.onTwoPhase(asker{client: c}, request)
	case *api.Request_Status:
		t.conclude(c, &api.Reply{Kind: &api.Reply_Status{Status: t.status()}})
	default:
		t.answer(c, failed(0, api.Invalid("this server does not know the call; is it older than the others?")))
	}
}

// conclude answers a call once it is certain that a coordinator in office gave the answer.
func (t *term) conclude(c *client, reply *api.Reply) {
	t.log.WhenConfirmed(func() { t.answer(c, reply) })
}

// maxBacklog bounds the entries that wait for a slow engine.
const maxBacklog = 64 << 20

// full says why the coordinator can take on no more, if that is so.
func (t *term) full() *api.Failure {
	switch {
	case t.requests >= t.config.Limits.Requests:
		return api.Fail(api.Reason_REASON_OVER_LIMIT, "the service has its limit of %d locks held or awaited (--max-locks)", t.config.Limits.Requests)
	case t.recovery.quarantine != nil && len(t.recovery.frozen.by(everything).then) >= t.config.Limits.Requests:
		return api.Fail(api.Reason_REASON_OVER_LIMIT, "too many requests have waited for the end of the restore's quarantine; try again then")
	case t.log.Backlog() > maxBacklog:
		return api.Fail(api.Reason_REASON_OVER_LIMIT, "the journal is %d MiB behind; try again later", maxBacklog>>20)
	}
	return nil
}
