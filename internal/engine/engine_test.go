package engine

import (
	"context"
	"log/slog"
	"strings"
	"testing"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/internal/proctest"
)

// harness is a lone embedded member that has become the leader.
type harness struct {
	*Embedded
	t *testing.T
}

func start(t *testing.T, dir string) harness {
	t.Helper()
	e, err := StartEmbedded(EmbeddedConfig{Dir: dir, Name: "a", Address: "127.0.0.1:7411", Log: slog.New(slog.DiscardHandler)})
	if err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	nominated, stopped := make(chan bool, 8), make(chan error)
	go func() { stopped <- e.Run(ctx, func(is bool) { nominated <- is }) }()
	t.Cleanup(func() {
		cancel()
		<-stopped
		e.Close()
	})
	<-nominated
	return harness{e, t}
}

func (h harness) do(op journal.Op) *journal.Result {
	h.t.Helper()
	result := h.Perform(h.t.Context(), op)
	if result.Err != nil {
		h.t.Fatal(result.Err)
	}
	return result
}

func (h harness) raise(epoch uint64) bool {
	return h.do(journal.Op{Kind: journal.Raise, Head: journal.Head{Epoch: epoch}}).Applied
}

func appendOp(epoch, number uint64, entries ...*api.Entry) journal.Op {
	return journal.Op{Kind: journal.Append, Head: journal.Head{Epoch: epoch, Number: number - 1}, Record: &api.Record{Format: 1, Number: number, Entries: entries}}
}

func TestAWriteComparesEpochAndNumber(t *testing.T) {
	t.Parallel()
	h := start(t, t.TempDir())
	if !h.raise(1) || h.raise(1) || !h.do(appendOp(1, 1)).Applied || !h.do(appendOp(1, 2)).Applied {
		t.Fatal("the first epoch cannot write")
	}
	for _, late := range []journal.Op{appendOp(1, 1), appendOp(1, 2), appendOp(1, 4)} {
		if result := h.do(late); result.Applied || result.Head != (journal.Head{Epoch: 1, Number: 2}) {
			t.Fatalf("record %d after record 2: %+v", late.Record.Number, result)
		}
	}
	if !h.raise(17) || h.raise(2) || h.do(appendOp(1, 3)).Applied {
		t.Fatal("an old epoch is not fenced off")
	}
	trimming := appendOp(17, 3)
	trimming.TrimBelow = 2
	h.do(trimming)
	if records := h.do(journal.Op{Kind: journal.Read}).Records; len(records) != 2 || records[0].Number != 2 {
		t.Fatal(records)
	}
}

func TestTheDatabaseStaysSmall(t *testing.T) {
	if testing.Short() {
		t.Skip("writes 300 MiB")
	}
	t.Parallel()
	h := start(t, t.TempDir())
	h.raise(1)
	bulky := &api.Entry{Kind: &api.Entry_Claim{Claim: &api.Claim{Name: strings.Repeat("x", 1<<20)}}}
	const records = 280
	for number := uint64(1); number <= records; number++ {
		op := appendOp(1, number, bulky)
		if number == records {
			op.TrimBelow = number
		}
		for h.Perform(t.Context(), op).Err != nil && t.Context().Err() == nil {
			t.Log("a write timed out, and is tried again")
		}
	}
	number := uint64(records)
	proctest.Await(t, "compaction and defragmentation", func() bool {
		// Freed pages are counted only at later writes.
		if h.Perform(t.Context(), appendOp(1, number+1)).Head.Number > number {
			number++
		}
		return h.etcd.Server.Backend().Size() < 32<<20
	})
}

func TestAJournalOfANewerFormatIsNotRead(t *testing.T) {
	t.Parallel()
	h := start(t, t.TempDir())
	h.raise(1)
	op := appendOp(1, 1)
	op.Record.Format = journal.Format + 1
	h.do(op)
	follower := journal.NewFollower()
	read := follower.Next(true)
	if writer, err := follower.Settle(read, h.do(read)); writer != nil || err == nil || !strings.Contains(err.Error(), "newer takt") {
		t.Fatal(writer, err)
	}
}
