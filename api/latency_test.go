package api_test

import (
	"testing"
	"time"

	"github.com/takt/takt/api"
)

func TestLatencyBoundsAreInclusive(t *testing.T) {
	for d, want := range map[time.Duration]int{-time.Hour: 0, 0: 0, api.LatencyBound(0): 0, api.LatencyBound(0) + 1: 1, api.LatencyBound(9): 9, api.LatencyBound(9) + 1: 10} {
		var l api.Latency
		if l.Add(d); len(l.Counts) != want+1 || l.Counts[want] != 1 {
			t.Errorf("%v gives %v, want count %d", d, l.Counts, want)
		}
	}
}
