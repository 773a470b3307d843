package cli

import (
	"context"
	"os"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// tuneCollector gives a server's heap a fixed allowance of garbage. Go's default
// collects a small heap too often for speed, and lets a large one double.
func tuneCollector(ctx context.Context) {
	if os.Getenv("GOGC") != "" {
		return
	}
	const allowance, leastPercent, mostPercent = 128 << 20, 20, 800
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	go func() {
		for ticker := time.Tick(250 * time.Millisecond); ctx.Err() == nil; <-ticker {
			metrics.Read(live)
			debug.SetGCPercent(int(min(max(100*allowance/(live[0].Value.Uint64()+1), leastPercent), mostPercent)))
		}
	}()
}
