package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneCollector lets a server's heap grow to a fixed size, or a large one by a share. Go's
// default collects a small heap too often for speed, and lets a large one double. The share
// is a fifth for stored values, and more for locks, which are mostly pointers and slow to trace.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const room, mostPercent = 176 << 20, 800
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	go func() {
		for ticker := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-ticker {
			metrics.Read(samples)
			live := int(samples[0].Value.Uint64()) + 1<<20
			traced := min(int(samples[1].Value.Uint64()), live)
			growth := max(room-live, live/5, traced*3/5)
			debug.SetGCPercent(min(growth/(live/100), mostPercent))
		}
	}()
}
