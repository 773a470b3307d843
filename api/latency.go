package api

import (
	"math/bits"
	"time"
)

// LatencyBound is the longest duration in count i of a [Latency].
func LatencyBound(i int) time.Duration { return 64 * time.Microsecond << i }

// Add counts one duration.
func (l *Latency) Add(d time.Duration) {
	d = max(d, 0)
	i := bits.Len64(uint64((d - 1) / LatencyBound(0)))
	for len(l.Counts) <= i {
		l.Counts = append(l.Counts, 0)
	}
	l.Counts[i]++
	l.SumSeconds += d.Seconds()
}
