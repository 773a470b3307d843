package graylamport

import (
	"testing"

	"github.com/takt/takt/sim/search"
)

func TestKnownStateCounts(t *testing.T) {
	for n, want := range map[int]int{3: 288, 5: 8832, 7: 296448} {
		r := search.Run(t.Context(), Model(n), search.Options{})
		if r.Verdict != search.Holds || r.States != want {
			t.Errorf("%d participants: %s with %d states, want it to hold with %d", n, r.Verdict, r.States, want)
		}
	}
}

func BenchmarkNineParticipants(b *testing.B) {
	states := 0
	for b.Loop() {
		states += search.Run(b.Context(), Model(9), search.Options{}).States
	}
	b.ReportMetric(float64(states)/b.Elapsed().Seconds(), "states/s")
}
