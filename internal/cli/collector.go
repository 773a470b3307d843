package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneCollector lets a server's heap grow to a fixed size, or a large one by a fifth. Go's
// default collects a small heap too often for speed, and lets a large one double.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const room, leastPercent, mostPercent = 176 << 20, 20, 800
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	go func() {
		for ticker := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-ticker {
			metrics.Read(live)
			debug.SetGCPercent(min(max(int(100*room/(live[0].Value.Uint64()+1<<20))-100, leastPercent), mostPercent))
		}
	}()
}
