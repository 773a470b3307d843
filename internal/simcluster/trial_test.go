package simcluster

import (
	"sync/atomic"
	"testing"

	"github.com/takt/takt/sim/simtest"
)

func TestRandomFaults(t *testing.T) {
	var runs, grants, epochs atomic.Int64
	simtest.Seeds(t, 3000, func(seed uint64) error {
		trial := NewTrial(seed)
		err := trial.Run()
		runs.Add(1)
		grants.Add(int64(trial.Grants()))
		epochs.Add(int64(trial.Engine.head.Epoch))
		return err
	})
	t.Logf("%d runs, %d grants, %d takeovers", runs.Load(), grants.Load(), epochs.Load())
}

func TestASeedReplays(t *testing.T) {
	for seed := range uint64(20) {
		first, second := NewTrial(seed), NewTrial(seed)
		if err := first.Run(); err != nil {
			t.Fatal(err)
		}
		if _ = second.Run(); first.Stats() != second.Stats() {
			t.Fatalf("seed %d ran as %+v and then as %+v", seed, first.Stats(), second.Stats())
		}
	}
}
