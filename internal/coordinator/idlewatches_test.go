package coordinator

import (
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol/txn"
)

func TestACommitWakesExactlyTheWatchesThatItConcerns(t *testing.T) {
	text, store := rapid.StringOfN(rapid.RuneFrom([]rune("abc")), 0, 4, -1), rapid.SampledFrom([]string{"s", "t"})
	rapid.Check(t, func(t *rapid.T) {
		var writes []txn.Write
		for range rapid.IntRange(1, 3).Draw(t, "writes") {
			writes = append(writes, txn.Write{Store: store.Draw(t, "store"), Key: text.Draw(t, "key")})
		}
		log := &journal.Writer{Ledger: journal.NewFollower().Ledger}
		log.AppendCommit(writes, 0, nil)

		idle := newIdleWatches()
		watches := make([]*poll, 20)
		for i := range watches {
			watches[i] = &poll{store: store.Draw(t, "store"), prefix: text.Draw(t, "prefix")}
			idle.add(watches[i])
		}
		woken := idle.takeConcerned(log.Ledger.Data, 0, 1)
		for _, p := range watches {
			want := slices.ContainsFunc(writes, func(w txn.Write) bool { return w.Store == p.store && strings.HasPrefix(w.Key, p.prefix) })
			if slices.Contains(woken, p) != want {
				t.Fatalf("the watch of %q in %s: woken is %v", p.prefix, p.store, !want)
			}
		}
		if rest := idle.takeConcerned(nil, 1, 0); len(woken)+len(rest) != len(watches) {
			t.Fatalf("%d were woken, and %d more when the server lost its data", len(woken), len(rest))
		}
	})
}
