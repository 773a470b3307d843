package simcluster

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/transact"
	"github.com/takt/takt/protocol/txn"
)

// pending is a transaction of a script.
type pending struct {
	*routine
	err error
}

func (s *script) txn(client *Client, fn func(*routine, *transact.Tx) error) *pending {
	p := &pending{}
	p.routine = s.spawn(client, func(r *routine) {
		_, p.err = r.Run(context.Background(), transact.Options{}, func(tx *transact.Tx) error { return fn(r, tx) })
	})
	s.t.Cleanup(p.stop)
	return p
}

func (s *script) outcome(p *pending) error {
	s.t.Helper()
	s.await("a transaction", time.Minute, func() bool { return p.done })
	return p.err
}

func (s *script) read(key string) string {
	s.t.Helper()
	var value string
	s.expect(s.outcome(s.txn(nil, reading(key, &value))) == nil, "a read succeeds")
	return value
}

func reading(key string, into *string) func(*routine, *transact.Tx) error {
	return func(_ *routine, tx *transact.Tx) error {
		values, err := tx.Get(false, key)
		if err == nil {
			*into = string(values[0])
		}
		return err
	}
}

// appendDot makes it show how often a transaction has taken effect.
func appendDot(_ *routine, tx *transact.Tx) error {
	values, err := tx.Get(true, "k")
	if err == nil {
		tx.Put("k", append(values[0], '.'))
	}
	return err
}

func isCommit(e *api.Entry) bool { return e.GetCommit() != nil }

func TestADeposedCoordinatorServesNoStaleRead(t *testing.T) {
	s := begin(t)
	stale, writer := s.client("stale", time.Minute), s.client("writer", time.Minute)
	s.isolate(stale, s.s2, s.s3)
	s.isolate(writer, s.s1)
	s.Separate(s.s1.ID, s.Engine.ID)
	s.takeOver(s.s2)
	s.expect(s.outcome(s.txn(writer, appendDot)) == nil, "the write commits")
	var value string
	read := s.txn(stale, reading("k", &value))
	s.run(3 * second)
	s.expect(!read.done, "the deposed coordinator does not answer")
	s.Heal()
	s.expect(s.outcome(read) == nil && value == ".", "the read sees the write")
}

func TestNobodyIsAnsweredBeforeWhatTheyReadIsDurable(t *testing.T) {
	s := begin(t)
	first, second := s.client("first", time.Minute), s.client("second", time.Minute)
	begun := s.slowWrites(500*ms, isCommit)
	write := s.txn(first, appendDot)
	s.await("the write", time.Second, begun)
	var value string
	read := s.txn(second, reading("k", &value))
	causal := s.call(s.s1, causalGet("k", 0))
	watch := s.call(s.s1, changesAfter(0))
	s.run(100 * ms)
	s.expect(value == ".", "the commit has freed its lock")
	s.expect(!write.done && !read.done && causal() == nil && watch() == nil, "nobody has been answered")
	s.expect(s.outcome(write) == nil && s.outcome(read) == nil, "both succeed")
}

func TestALostReplyIsSettled(t *testing.T) {
	for _, unary := range []bool{false, true} {
		s := begin(t, Config{CheckpointAfter: 1})
		var client *Client
		if !unary {
			client = s.client("client", time.Minute)
		}
		begun := s.slowWrites(10*ms, isCommit)
		write := s.txn(client, appendDot)
		s.await("the write", second, begun)
		s.Crash(s.s1.ID)
		s.run(100 * ms)
		s.takeOver(s.s2)
		s.expect(s.outcome(write) == nil && s.read("k") == ".", "it takes effect once")
	}
}

func TestACommitThatCannotBeSettledIsUnknown(t *testing.T) {
	s := begin(t)
	client := s.client("client", second)
	begun := s.slowWrites(10*ms, isCommit)
	write := s.txn(client, appendDot)
	s.await("the write", second, begun)
	s.isolate(client, s.s1, s.s2, s.s3)
	s.expect(errors.Is(s.outcome(write), grant.ErrUnknown) && s.read("k") == ".", "a commit is not reported as aborted")
}

func TestAFenceIsCheckedAtTheCommit(t *testing.T) {
	s := begin(t)
	holder, writer := s.client("holder", second), s.client("writer", time.Minute)
	token := s.hold(holder.Lock("job")).Token
	s.txn(nil, func(r *routine, tx *transact.Tx) error {
		_, err := tx.Get(false, "k")
		r.sleep(3 * second)
		return err
	})
	s.run(200 * ms)
	// The lock is held when this commit arrives, and is lost while it waits for the reader.
	fenced := s.txn(writer, func(_ *routine, tx *transact.Tx) error {
		tx.Fence(token)
		tx.Put("k", []byte("late"))
		return nil
	})
	s.run(200 * ms)
	s.Crash(holder.ID)
	s.expect(errors.Is(s.outcome(fenced), grant.ErrLost) && s.read("k") == "", "the write is refused")
}

func TestAFenceWaitsForItsHolderToReport(t *testing.T) {
	s := begin(t)
	holder := s.client("holder", 5*second)
	s.claim(holder, "job")
	token := s.hold(holder.Lock("job")).Token
	s.Pause(holder.ID)
	s.failOver(s.s2)
	fenced := s.txn(nil, func(r *routine, tx *transact.Tx) error {
		tx.Fence(token)
		return appendDot(r, tx)
	})
	s.run(500 * ms)
	s.Resume(holder.ID)
	s.expect(s.outcome(fenced) == nil, "a lock that is held all along fences nothing out")
}

func TestADeadClientsTransactionEndsWithItsLease(t *testing.T) {
	s := begin(t)
	dead := s.client("dead", second)
	s.txn(dead, func(r *routine, tx *transact.Tx) error {
		defer r.sleep(time.Hour)
		return appendDot(r, tx)
	})
	s.run(100 * ms)
	s.Crash(dead.ID)
	began := s.Now()
	s.expect(s.read("k") == "" && s.Now()-began < 3*second, "the key is free")
}

// fill writes n keys of 200 KiB.
func fill(prefix string, n int) func(*routine, *transact.Tx) error {
	return func(_ *routine, tx *transact.Tx) error {
		for i := range n {
			tx.Put(fmt.Sprint(prefix, i), []byte(strings.Repeat("v", 200<<10)))
		}
		return nil
	}
}

func (s *script) keys() uint64 {
	return s.answer(&api.Request{Kind: &api.Request_Stores{}}).GetStores().Stores[0].Keys
}

func TestHalfOfALargeCommitCountsForNothing(t *testing.T) {
	s := begin(t)
	client := s.client("client", time.Minute)
	begun := s.slowWrites(10*ms, func(e *api.Entry) bool { return e.GetCommit().GetPart() == 2 })
	s.txn(client, fill("big", 8))
	s.await("the third part", second, begun)
	s.Crash(client.ID)
	s.failOver(s.s2)
	s.expect(s.outcome(s.txn(nil, appendDot)) == nil, "the next commits")
	s.failOver(s.s3)
	s.expect(s.keys() == 1, "only that is there")
}

func causalGet(key string, position uint64) *api.Request {
	get := &api.Operation{Verb: api.Verb_VERB_GET, Store: txn.DefaultStore, Keys: []string{key}}
	return &api.Request{Kind: &api.Request_Read{Read: &api.CausalRead{Operation: get, Position: position, WaitNs: int64(time.Minute)}}}
}

func changesAfter(position uint64) *api.Request {
	request := &api.ChangesRequest{Store: txn.DefaultStore, Prefix: "k", After: &position, WaitNs: int64(time.Minute)}
	return &api.Request{Kind: &api.Request_Changes{Changes: request}}
}

func TestAStandbyHoldsACausalRead(t *testing.T) {
	s := begin(t)
	s.run(second)
	s.Separate(s.s2.ID, s.Engine.ID)
	write := s.txn(s.client("writer", time.Minute), appendDot)
	s.expect(s.outcome(write) == nil, "the write commits")
	early, causal := s.call(s.s2, causalGet("k", 0)), s.call(s.s2, causalGet("k", write.Position()))
	s.run(second)
	s.expect(early().GetTxn().Cells[0].Missing && causal() == nil, "only the read without the position is answered")
	s.Heal()
	s.await("the standby", 5*second, func() bool { return causal() != nil })
	s.expect(string(causal().GetTxn().Cells[0].Value) == ".", "it sees the write")
}

func TestCheckpointsKeepTheDataAndTheRecentCommits(t *testing.T) {
	s := begin(t, Config{Servers: 3, CheckpointAfter: 1})
	client := s.client("client", time.Minute)
	s.Crash(s.s2.ID)
	s.Crash(s.s3.ID)
	const rounds, dots = 16, 3
	writer := s.spawn(client, func(r *routine) {
		for range rounds {
			_ = r.run(func(tx *transact.Tx) error { return fill("big", 8)(r, tx) })
			for range dots {
				_ = r.run(func(tx *transact.Tx) error { return appendDot(r, tx) })
			}
		}
	})
	s.await("the writes", time.Minute, func() bool { return writer.done })
	s.expect(s.Engine.records[0].Number > 1, "the journal has been trimmed")
	s.Restart(s.s2.ID)
	s.failOver(s.s2)
	s.expect(s.keys() == 9 && len(s.read("k")) == rounds*dots, "the data is whole")
	s.expect(s.answer(changesAfter(0)).GetFailure().GetReason() == api.Reason_REASON_TOO_OLD, "a gap is an error")
	const kept = 10 // rounds, which are just under the history's size
	s.expect(len(s.answer(changesAfter((rounds-kept)*(1+dots))).GetChanges().GetCommits()) == kept*dots, "a watch can resume")
}
