package main

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/testenv"
)

var timeSuite = suite{
	name: "time",
	note: `An operation is one reading of the clock, and a row fails if a reading allocates. The target for one worker is 100 ns,
or 10,000,000 a second. Latencies are for 1,000 readings, so their microseconds are a reading's nanoseconds. time.Now gives no bound.`,
	rows: []row{
		clockRow("now", "1 worker reads the cluster's time", 1, clusterClock),
		clockRow("now-parallel", "2 workers read it through one client", 2, clusterClock),
		clockRow("now-group", "1 of 3 members reads its group's time", 1, groupClock),
	},
}

// clockReader reads a clock that lasts until the end of the row.
type clockReader func() (takt.Time, error)

func clusterClock(ctx context.Context, r *rig) (clockReader, error) {
	c, err := r.taktClient(ctx)
	return c.Now, err
}

func groupClock(ctx context.Context, r *rig) (clockReader, error) {
	addrs, err := testenv.FreeAddrs(members)
	var g *group.Group
	for _, addr := range addrs {
		if g, err = group.Join(ctx, group.Config{Name: "time", Listen: addr, Peers: addrs}); err != nil {
			break
		}
		r.closeAfterRow(g)
	}
	return g.Now, err
}

func clockRow(name, about string, workers int, open func(context.Context, *rig) (clockReader, error)) row {
	measure := func(ctx context.Context, r *rig, read clockReader) (result, error) {
		if _, err := read(); err != nil {
			return result{}, err
		}
		if n := testing.AllocsPerRun(100_000, func() { _, _ = read() }); n > 0 {
			return result{}, fmt.Errorf("a reading makes %v allocations", n)
		}
		const batch = 1000
		res, err := r.drive(ctx, workers, func(context.Context, int) (err error) {
			for i := 0; i < batch && err == nil; i++ {
				_, err = read()
			}
			return err
		})
		res.rate *= batch
		return res, err
	}
	return row{
		name: name, about: about,
		subject: contender{"takt", func(ctx context.Context, r *rig) (result, error) {
			read, err := open(ctx, r)
			if err != nil {
				return result{}, err
			}
			return measure(ctx, r, read)
		}},
		others: []contender{{"time.Now", func(ctx context.Context, r *rig) (result, error) {
			return measure(ctx, r, func() (takt.Time, error) { _ = time.Now().Unix(); return takt.Time{}, nil })
		}}},
	}
}
