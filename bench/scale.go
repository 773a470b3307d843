package main

import (
	"cmp"
	"context"
	"fmt"
	"log"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
)

var scaleSuite = suite{
	name:  "scale",
	table: &table{[]string{"size", "locks taken a second", "peak memory", "recovery"}, row.scaleCells},
	note: `Each client has its own connection and a default lease, and holds 100 locks with unrelated names. The coordinator is then
killed. Memory is the peak resident size of any server, before or after. Recovery lasts until the successor knows every holder
again. The row fails if any lock is lost by a lease later.`,
	rows: []row{scaleRow(1000), scaleRow(10000)},
}

const locksEach = 100

func scaleRow(clients int) row {
	return row{
		name:  fmt.Sprint("clients-", clients),
		about: fmt.Sprint(clients, " clients hold ", clients*locksEach, " locks through a failover"),
		subject: contender{"takt", func(ctx context.Context, r *rig) (result, error) {
			return r.holdThroughFailover(ctx, clients)
		}},
	}
}

func (r row) scaleCells(results map[cell]result) []string {
	res, ok := results[cell{r.name, r.subject.system}]
	if !ok {
		return []string{r.name, "", "", ""}
	}
	return []string{r.name, formatRate(res.rate), humanize.IBytes(res.memory), formatLatency(res.p50)}
}

func (r *rig) holdThroughFailover(ctx context.Context, clients int) (res result, err error) {
	c, err := r.startTakt(ctx)
	if err != nil {
		return res, err
	}
	conns := make([]*takt.Client, clients)
	r.afterRow(func() {
		_ = inParallel(ctx, clients, func(_ context.Context, i int) error { // the row is over
			if conns[i] != nil {
				conns[i].Close()
			}
			return nil
		})
		c.kill()
	})
	start, held := time.Now(), make([][locksEach]*takt.Lock, clients)
	err = inParallel(ctx, clients, func(ctx context.Context, i int) (err error) {
		if conns[i], err = takt.Connect(ctx, strings.Join(c.addrs, ",")); err != nil {
			return err
		}
		var locking errgroup.Group
		for j := range locksEach {
			locking.Go(func() (err error) {
				held[i][j], err = conns[i].Lock(ctx, randomLetters(16))
				return err
			})
		}
		return locking.Wait()
	})
	if err != nil {
		return res, err
	}
	res.rate = float64(clients*locksEach) / time.Since(start).Seconds()
	if res.memory, err = peakMemory(c.processes); err != nil {
		return res, err
	}
	log.Printf("%d locks are held, in %s", clients*locksEach, humanize.IBytes(res.memory))

	if c.leader, err = r.taktCoordinator(ctx, c.addrs); err != nil {
		return res, err
	}
	victim := slices.Index(c.addrs, c.leader)
	start = time.Now()
	c.processes[victim].kill()
	allKnown := func(ctx context.Context) error {
		return wantHolders(ctx, c.addrs[(victim+1)%members], clients*locksEach)
	}
	if err := r.await(ctx, "the successor", allKnown); err != nil {
		return res, err
	}
	res.p50 = time.Since(start)
	time.Sleep(api.DefaultTTL)
	for i := range held {
		for _, l := range held[i] {
			if err := l.Err(); err != nil {
				return res, err
			}
		}
	}
	after, err := peakMemory(slices.Delete(slices.Clone(c.processes), victim, victim+1))
	res.memory = max(res.memory, after)
	return res, cmp.Or(err, allKnown(ctx))
}

func inParallel(ctx context.Context, n int, f func(ctx context.Context, i int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(16)
	for i := range n {
		group.Go(func() error { return f(ctx, i) })
	}
	return group.Wait()
}

func wantHolders(ctx context.Context, addr string, want int) error {
	var status struct {
		Usage struct{ Holders, Unreported int }
	}
	if err := postJSON(ctx, http.DefaultClient, "http://"+addr+"/takt.v1.Takt/Status", struct{}{}, &status); err != nil {
		return err
	}
	if u := status.Usage; u.Holders != want || u.Unreported > 0 {
		return fmt.Errorf("%d of %d holders are known, and %d clients have yet to report", u.Holders, want, u.Unreported)
	}
	return nil
}

func peakMemory(processes []*process) (peak uint64, err error) {
	for _, p := range processes {
		proc, err := procfs.NewProc(p.cmd.Process.Pid)
		if err != nil {
			return 0, err
		}
		status, err := proc.NewStatus()
		if err != nil {
			return 0, err
		}
		peak = max(peak, status.VmHWM)
	}
	return peak, nil
}
