package main

import (
	"fmt"
	"testing"

	"github.com/takt/takt/takttest"
	"github.com/takt/takt/trace"
)

func TestTheAnomalyAndBothCures(t *testing.T) {
	cluster := takttest.Start(t, 3)
	coordinator := cluster.Coordinator()
	// Each round is a race, which replication wins only when its 50 ms timer falls within it.
	diagrams, err := compare(t.Context(), t.Output(), [2]string{cluster.Addr((coordinator + 1) % 3), cluster.Addr((coordinator + 2) % 3)}, 20)
	if err != nil {
		t.Fatal(err)
	}
	for i, d := range diagrams {
		if cured := cures[i].await || cures[i].carry; cured != (len(d.Findings) == 0) {
			t.Errorf("%s: %s", d.Title, d.Caption)
		}
	}
}

func TestMissingAConcurrentSaveIsNoFault(t *testing.T) {
	b := trace.NewBuilder("A1", "A2")
	b.Event(0, 1, fmt.Sprintf(saved, 1))
	b.Event(1, 2, fmt.Sprintf(read, 0))
	b.Deliver(b.Send(0, 1, 3, "REFRESH"), 4)
	late := b.Event(1, 5, fmt.Sprintf(read, 0))
	b.Event(1, 6, fmt.Sprintf(read, 1))
	if stale := detect(b.Execution()); len(stale) != 1 || stale[0].Events[1] != late {
		t.Error(stale)
	}
}
