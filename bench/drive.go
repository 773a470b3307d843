package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// result is what one contender did on one row.
type result struct {
	rate     float64 // operations a second
	p50, p99 time.Duration
	messages float64 // sent for each operation, where that is counted
	memory   uint64  // the servers' peak in bytes, where that is measured

	slowest, restart time.Duration // likewise
}

// operation does one unit of a worker's work.
type operation func(ctx context.Context, worker int) error

// errNotCounted is returned by an operation that went well but does not count,
// such as a lock that changed no hands.
var errNotCounted = errors.New("not counted")

// timing says how long a workload runs.
type timing struct{ warmup, duration time.Duration }

// patience is how long the last operations may take once the time is up.
const patience = time.Minute

// drive runs a closed loop: each worker starts an operation as soon as its last
// has returned. Those that end within the measured period count. When drive
// succeeds none was interrupted, so the caller can go on to check its totals.
func (t timing) drive(ctx context.Context, workers int, op operation) (result, error) {
	end := t.warmup + t.duration
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	defer time.AfterFunc(end+patience, func() { fail(fmt.Errorf("a worker is still busy %v after the end", patience)) }).Stop()

	latencies := make([][]time.Duration, workers)
	start := time.Now()
	var wg sync.WaitGroup
	for worker := range workers {
		wg.Go(func() {
			var mine []time.Duration
			for began := time.Since(start); began < end && ctx.Err() == nil; {
				err := op(ctx, worker)
				now := time.Since(start)
				if err == nil && now >= t.warmup && now < end {
					mine = append(mine, now-began)
				} else if err != nil && !errors.Is(err, errNotCounted) {
					fail(err)
				}
				began = now
			}
			latencies[worker] = mine
		})
	}
	finished := make(chan struct{})
	go func() { wg.Wait(); close(finished) }()
	select {
	case <-finished:
	case <-ctx.Done(): // some peers' clients take no context, and return only once closed
	}
	if err := context.Cause(ctx); err != nil {
		return result{}, err
	}
	return summarize(slices.Concat(latencies...), t.duration)
}

// summarize describes the operations that ended within a period.
func summarize(latencies []time.Duration, period time.Duration) (result, error) {
	n := len(latencies)
	if n == 0 {
		return result{}, fmt.Errorf("no operation counted in %v: raise -duration", period)
	}
	slices.Sort(latencies)
	return result{rate: float64(n) / period.Seconds(), p50: latencies[n/2], p99: latencies[n*99/100]}, nil
}
