package coordinator

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/txn"
)

// The simulator's clients keep to the protocol. These do not: whatever they send, in
// whatever order, the coordinator carries on, and keeps nothing once they have gone.
func TestNonsenseBreaksNothingAndLeavesNothing(t *testing.T) {
	seeds := uint64(200)
	if testing.Short() {
		seeds /= 10
	}
	for seed := range seeds {
		b := &bedlam{Rand: rand.New(rand.NewPCG(seed, 0))}
		if err := b.run(); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

// bedlam is the world of one server: its clock, its engine and its clients.
type bedlam struct {
	*rand.Rand
	m   *Machine
	now time.Duration

	op      *journal.Op
	head    journal.Head
	records []*api.Record

	lastID         protocol.ID
	streams, calls []protocol.ID
	tokens         []uint64
}

func (b *bedlam) Self() protocol.ID            { return 0 }
func (b *bedlam) Now() time.Duration           { return b.now }
func (b *bedlam) After(time.Duration, Message) {}

func (b *bedlam) Send(_ protocol.ID, m Message) {
	if m.Op != nil {
		b.op = m.Op
	} else if granted := m.Reply.GetGranted(); granted != nil {
		b.tokens = append(b.tokens[max(len(b.tokens)-5, 0):], granted.Token)
	}
}

func (b *bedlam) run() (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%v\n%s", p, debug.Stack())
		}
	}()
	b.takeOver()
	locks, txns := b.IntN(3) > 0, b.IntN(3) > 0
	for range 600 {
		switch n := b.IntN(100); {
		case n < 1:
			b.takeOver()
		case n < 3:
			b.tick(pick(b, time.Second, ClaimIdle))
		case n < 8:
			b.tick(Tick)
		case n < 20:
			b.settle()
		case n < 23 && len(b.calls) > 0:
			b.m.Closed(b, pick(b, b.calls...))
		case n < 25 || len(b.streams) == 0:
			b.connect()
		case n < 26:
			b.m.Closed(b, pick(b, b.streams...))
		case n < 45 && locks:
			b.call(b.lockCall())
		case n < 70 && locks:
			b.m.Requests(b, pick(b, b.streams...), []*api.Request{b.lockRequest()})
		case txns && n%2 == 0:
			b.call(b.dataRequest())
		case txns:
			b.m.Requests(b, pick(b, b.streams...), []*api.Request{b.dataRequest()})
		}
		if b.m.Err() != nil {
			return b.m.Err()
		}
	}
	return b.leftovers()
}

// takeOver crashes the server, which loses the write in flight, and starts it again.
func (b *bedlam) takeOver() {
	b.op, b.streams, b.calls = nil, nil, nil
	b.m = New(b, Config{MaxTTL: time.Minute, Limits: Limits{Leases: 5, Requests: 20}, CheckpointAfter: 5, Wall: func() int64 { return 1<<50 + b.now.Microseconds() }})
	for b.m.Nominate(b, true); !b.m.Coordinating(); {
		b.settle()
	}
}

func (b *bedlam) tick(d time.Duration) {
	b.now += d
	b.m.Receive(b, 0, Message{})
}

func (b *bedlam) settle() {
	op, result := b.op, &journal.Result{Applied: true}
	switch b.op = nil; {
	case op == nil:
		return
	case op.Kind == journal.Raise:
		b.head.Epoch = op.Head.Epoch
	case op.Kind == journal.Append:
		if size := op.Record.SizeVT(); size > 3<<19 {
			panic(fmt.Sprintf("a record of %d bytes, which etcd would refuse for ever", size))
		}
		b.head.Number = op.Record.Number
		b.records = append(slices.DeleteFunc(b.records, func(r *api.Record) bool { return r.Number < op.TrimBelow }), op.Record)
	default:
		result.Records = slices.DeleteFunc(slices.Clone(b.records), func(r *api.Record) bool { return r.Number <= op.Head.Number })
	}
	result.Head = b.head
	b.m.Receive(b, Engine, Message{Result: result})
}

func (b *bedlam) connect() {
	b.lastID++
	b.streams = append(b.streams[max(len(b.streams)-2, 0):], b.lastID)
	b.m.Open(b, b.lastID, "")
	b.m.Requests(b, b.lastID, []*api.Request{b.hello()})
}

func (b *bedlam) call(request *api.Request) {
	b.lastID++
	b.calls = append(b.calls[max(len(b.calls)-5, 0):], b.lastID)
	b.m.Call(b, b.lastID, "", request)
}

// leftovers has every client leave, waits out all that expires, and says what remains.
func (b *bedlam) leftovers() error {
	for id := range b.lastID {
		b.m.Closed(b, id+1)
	}
	t := b.m.term
	for _, name := range slices.Sorted(maps.Keys(t.prepared)) {
		b.call(&api.Request{Kind: &api.Request_FinishBranch{FinishBranch: &api.FinishBranchRequest{Name: name, Commit: true}}})
	}
	for range 4 {
		for b.tick(2 * MaxTxnTime); b.op != nil; {
			b.settle()
		}
	}
	const standingAlarms = 2 // for old runs, and the sweep of the sites
	var left []string
	for what, n := range map[string]int{
		"clients": len(b.m.clients), "polls": len(b.m.polls.waiting), "alarms": t.alarms.set.Len() - standingAlarms,
		"leases": len(t.leases), "streams": t.streams, "facts of leases": len(slices.Collect(t.log.Ledger.Leases())),
		"requests": t.requests, "queues": t.table.Len(), "holders": len(t.held), "plain requests": len(t.plain), "fences": len(t.fences),
		"claims": len(t.idleClaims), "audiences": len(t.audiences), "freezes": len(t.recovery.frozen.claimants) + len(t.recovery.frozen.freezes), "unreported": t.recovery.unreported,
		"attempts": len(t.txns.running), "bytes of attempts": t.txns.bytes, "receipts": len(t.txns.receipts),
	} {
		if n != 0 {
			left = append(left, fmt.Sprint(n, " ", what))
		}
	}
	if left != nil {
		return fmt.Errorf("there remain %s", strings.Join(slices.Sorted(slices.Values(left)), ", "))
	}
	return nil
}

func pick[T any](b *bedlam, choices ...T) T { return choices[b.IntN(len(choices))] }

// seldom is usually the zero value.
func seldom[T any](b *bedlam, choices ...T) (value T) {
	if b.IntN(8) == 0 {
		return pick(b, choices...)
	}
	return value
}

func (b *bedlam) token() uint64 { return pick(b, append([]uint64{1}, b.tokens...)...) }
func (b *bedlam) name() string  { return pick(b, "x", "x", "y", "job/1") }

func (b *bedlam) lease(first uint64) *api.Lease {
	return &api.Lease{Id: first + b.Uint64N(3), TtlNs: int64(pick(b, 2*time.Second, MaxClaimTTL, MaxClaimTTL, time.Minute))}
}

func (b *bedlam) hello() *api.Request {
	return &api.Request{Kind: &api.Request_Hello{Hello: &api.Hello{Lease: b.lease(1), Fresh: true, Attempt: uint64(b.lastID)}}}
}

// padding is a field that no message has.
var padding = append([]byte{0xfa, 0x7f, 0x80, 0x80, 0x80, 0x01}, make([]byte, 2<<20)...)

var longKey = make([]byte, 2<<20)

func (b *bedlam) stake() *api.Stake {
	s := &api.Stake{
		Names: api.Distinct([]string{b.name(), pick(b, "x", b.name())}), Shared: b.IntN(3) == 0, Try: seldom(b, true), Limit: seldom[uint32](b, 1, 2, 3),
		Inside: seldom(b, []uint64{b.token()}, b.tokens), Upgrades: seldom(b, b.token()), Token: seldom(b, b.token()), Ticket: seldom(b, b.token()),
		MaxHoldNs: seldom[int64](b, 1, 1<<63-1), EveryNs: seldom(b, int64(time.Second)), SinceUnixUs: seldom[int64](b, -1<<63, 1<<63-1),
	}
	if b.IntN(6) == 0 {
		s = &api.Stake{Space: api.Space_SPACE_LEADER, Names: []string{"x"}, Value: b.name(), Priority: b.Int32N(3), Preempt: seldom(b, true), Token: s.Token, Upgrades: s.Upgrades}
	}
	if b.IntN(200) == 0 {
		s.ProtoReflect().SetUnknown(padding)
	}
	return s
}

func (b *bedlam) lockRequest() *api.Request {
	acquire, nothing := &api.Request{Kind: &api.Request_Acquire{Acquire: b.stake()}}, &api.Nothing{}
	r := pick(b, acquire, acquire, acquire, acquire, acquire, acquire,
		&api.Request{Kind: &api.Request_Release{Release: nothing}},
		&api.Request{Kind: &api.Request_Release{Release: nothing}},
		&api.Request{Kind: &api.Request_Downgrade{Downgrade: nothing}},
		pick(b, &api.Request{Kind: &api.Request_Renew{Renew: nothing}}, &api.Request{Kind: &api.Request_Foresee{Foresee: b.stake()}}),
		pick(b, &api.Request{Kind: &api.Request_Reported{Reported: nothing}}, &api.Request{Kind: &api.Request_Turn{Turn: nothing}}),
		pick(b, b.hello(), &api.Request{}, &api.Request{Kind: &api.Request_Goodbye{Goodbye: nothing}}, &api.Request{Kind: &api.Request_Unobserve{Unobserve: nothing}}),
		&api.Request{Kind: &api.Request_Observe{Observe: &api.Observe{Space: api.Space(b.IntN(2)), Name: b.name()}}},
	)
	r.Id = b.Uint64N(5)
	return r
}

func (b *bedlam) lockCall() *api.Request {
	lease := b.lease(3)
	grant := &api.PlainGrant{Lease: lease.Id, Token: b.token()}
	lock := &api.Request{Id: b.Uint64N(12), Kind: &api.Request_PlainLock{PlainLock: &api.PlainLock{
		Lease: lease, Opens: b.IntN(2) == 0, Stake: b.stake(), WaitNs: pick(b, -1, int64(time.Second), 1<<63-1),
	}}}
	return pick(b, lock, lock, lock, lock, lock,
		&api.Request{Kind: &api.Request_PlainUnlock{PlainUnlock: grant}},
		&api.Request{Kind: &api.Request_PlainUnlock{PlainUnlock: grant}},
		&api.Request{Kind: &api.Request_PlainDowngrade{PlainDowngrade: grant}},
		&api.Request{Kind: &api.Request_Evict{Evict: &api.EvictRequest{Name: b.name()}}},
		pick(b, &api.Request{Kind: &api.Request_PlainRenew{PlainRenew: lease.Id}}, &api.Request{Kind: &api.Request_PlainClose{PlainClose: lease.Id}}),
		pick(b, &api.Request{Kind: &api.Request_Locks{Locks: &api.LocksRequest{PageSize: 1}}}, &api.Request{Kind: &api.Request_Status{Status: &api.StatusRequest{}}}),
		pick(b, &api.Request{Kind: &api.Request_Leader{Leader: &api.LeaderRequest{Name: "x"}}}, &api.Request{Kind: &api.Request_Handover{Handover: &api.HandoverRequest{Name: "x", To: b.name()}}}),
	)
}

func (b *bedlam) store() string { return pick(b, txn.DefaultStore, "other", "other") }

func (b *bedlam) operation(last bool) *api.Operation {
	op := &api.Operation{Verb: api.Verb(b.IntN(10)), Store: b.store(), Keys: []string{b.name()}, From: seldom(b, []byte("y"), longKey), To: seldom(b, []byte("k"), longKey), Limit: b.Uint32N(2)}
	if b.IntN(3) > 0 {
		op.Verb = api.Verb_VERB_PUT
		if last {
			op.Verb = pick(b, api.Verb_VERB_GET, api.Verb_VERB_SCAN, api.Verb_VERB_PUT, api.Verb_VERB_RELEASE)
		}
	}
	return op
}

func (b *bedlam) dataRequest() *api.Request {
	branch := pick(b, "a", "b", "c")
	r := &api.TxnRequest{
		Txn: b.Uint64N(3), Step: pick[uint32](b, 0, 0, 1, 2), Finish: api.Finish(pick(b, 0, 0, 0, 1, 1, 1, 2, 3, 4)), Prepare: pick(b, "", "", branch),
		Receipt: seldom(b, &api.Receipt{Slot: b.Uint64N(2), Serial: uint64(b.lastID)}), Fences: seldom(b, []uint64{b.token()}),
		Age: seldom(b, b.Uint64()), Failures: seldom[uint32](b, 1, 1<<32-1), Explain: seldom(b, true),
		Proposal: seldom(b, &api.Proposal{}, &api.Proposal{Era: b.m.term.log.Ledger.Era(), Serial: b.Uint64N(9)}),
	}
	if n := b.Uint32N(4); n > 0 {
		for i := range n {
			r.Operations = append(r.Operations, b.operation(i == n-1))
		}
	}
	if b.IntN(4) > 0 {
		return &api.Request{Kind: &api.Request_Txn{Txn: r}}
	}
	create := &api.Request{Kind: &api.Request_CreateStore{CreateStore: &api.CreateStoreRequest{Name: "other", Scheduler: string(pick(b, txn.Schedulers()...)), Thomas: seldom(b, true)}}}
	return pick(b, create, create,
		&api.Request{Kind: &api.Request_FinishBranch{FinishBranch: &api.FinishBranchRequest{Name: branch, Commit: b.IntN(2) == 0}}},
		&api.Request{Kind: &api.Request_Read{Read: &api.CausalRead{Operation: b.operation(true), Position: b.Uint64N(9), WaitNs: b.Int64()}}},
		&api.Request{Kind: &api.Request_Changes{Changes: &api.ChangesRequest{Store: b.store(), After: seldom(b, new(uint64(0)), new(b.Uint64())), WaitNs: b.Int64()}}},
		&api.Request{Kind: &api.Request_DeleteStore{DeleteStore: &api.DeleteStoreRequest{Name: b.store()}}},
	)
}
