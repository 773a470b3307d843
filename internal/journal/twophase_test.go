package journal

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/txn"
)

// successors yields a coordinator's Writer for each record after which w could have been deposed.
func successors(t *testing.T, w *Writer) func(yield func(*Writer) bool) {
	return func(yield func(*Writer) bool) {
		var records []*api.Record
		for len(w.pending) > 0 {
			records = append(records, w.seal().Record)
			ledger := newLedger()
			for _, record := range records {
				if err := ledger.applyRecord(record); err != nil {
					t.Fatal(err)
				}
			}
			if !yield(newWriter(2, ledger)) {
				return
			}
		}
	}
}

func largeWrites(n int) (writes []txn.Write) {
	for i := range n {
		writes = append(writes, txn.Write{Store: txn.DefaultStore, Key: fmt.Sprint(i), Value: txn.Some(strings.Repeat("v", txn.MaxValueBytes))})
	}
	return writes
}

func TestDecisionLandsWithItsCommit(t *testing.T) {
	for n := 1; n <= 4; n++ { // some of these end a record
		w := newWriter(1, newLedger())
		w.AppendCommit(largeWrites(n), 0, nil)
		w.Append(&api.Entry{Kind: &api.Entry_Decision{Decision: &api.Decision{Commit: true}}})
		for next := range successors(t, w) {
			decided := next.Ledger.get(decisionKey(nil)) != nil
			if committed := next.Ledger.Data.Position == 1; committed != decided {
				t.Errorf("%d writes: committed is %v, and decided is %v", n, committed, decided)
			}
		}
	}
}

func TestBranchIsWholeOrAbsent(t *testing.T) {
	footprint := txn.Footprint{Reads: []txn.Read{{Store: txn.DefaultStore, Span: txn.Prefix("p")}}, Writes: largeWrites(4)}
	w := newWriter(1, newLedger())
	w.AppendPrepared("branch", "owner", footprint)
	w.AppendCommit(footprint.Writes, 0, nil)
	w.Append(&api.Entry{Kind: &api.Entry_BranchEnd{BranchEnd: "branch"}})
	var states []string
	for next := range successors(t, w) {
		branches := next.PreparedBranches()
		states = append(states, fmt.Sprintf("%d prepared, %d committed", len(branches), next.Ledger.Data.Position))
		if len(branches) == 1 && !reflect.DeepEqual(branches[0], Prepared{"branch", "owner", footprint}) {
			t.Error("the branch has changed")
		} else if len(branches) == 0 && next.Ledger.liveBytes != 0 {
			t.Errorf("%d bytes of the branch are left", next.Ledger.liveBytes)
		}
	}
	want := []string{"0 prepared, 0 committed", "1 prepared, 0 committed", "0 prepared, 1 committed"}
	if got := slices.Compact(states); !slices.Equal(got, want) {
		t.Errorf("record by record: %q", got)
	}
}
