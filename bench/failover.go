package main

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"time"
)

var failoverSuite = suite{
	name: "failover", table: &table{[]string{"fault", "takt", "longest", "peer", "longest", "ratio", "others"}, row.pauseCells},
	note: `The median pause in service after a signal to takt's coordinator or etcd's leader, both with default settings. A client
that knows all three members writes once a millisecond, and the pause is the longest time between two successes. takt's client
locks a name never used before; the row fails if it sees an error, or loses a lock that it holds meanwhile. etcd's puts a key,
and tries again after an error or 250 ms. The patient one waits 5 s, as etcdctl does.`,
	rows: []row{
		failoverRow("sigkill", "the coordinator dies", syscall.SIGKILL),
		failoverRow("sigstop", "the coordinator freezes", syscall.SIGSTOP),
		failoverRow("sigterm", "the coordinator is asked to stop", syscall.SIGTERM),
	},
}

func failoverRow(name, about string, signal syscall.Signal) row {
	return row{
		name: name, about: about,
		subject: taktFailover.under("takt", signal),
		peers:   []contender{etcdFailover(250*time.Millisecond).under("etcd", signal)},
		others:  []contender{etcdFailover(5*time.Second).under("etcd patient", signal)},
	}
}

// pauseCells is cells for a row of pauses, which has one peer. p50 is the median, and p99 the longest.
func (r row) pauseCells(results map[cell]result) []string {
	subject, peer := results[cell{r.name, r.subject.system}], results[cell{r.name, r.peers[0].system}]
	var ratio float64
	if subject.p50 > 0 {
		ratio = peer.p50.Seconds() / subject.p50.Seconds()
	}
	var others []string
	for _, c := range r.others {
		if res, ok := results[cell{r.name, c.system}]; ok {
			others = append(others, c.system+" "+formatLatency(res.p50))
		}
	}
	return []string{
		r.name, formatLatency(subject.p50), formatLatency(subject.p99),
		r.peers[0].system + " " + formatLatency(peer.p50), formatLatency(peer.p99), formatRatio(ratio), strings.Join(others, "; "),
	}
}

// failover is a replicated system whose leader is to be struck.
type failover struct {
	start  func(r *rig, ctx context.Context) (cluster, error)
	leader func(r *rig, ctx context.Context, addrs []string) (string, error)
	dial   func(ctx context.Context, r *rig, c cluster) (write func(context.Context) error, err error)
}

var taktFailover = failover{
	start:  func(r *rig, ctx context.Context) (cluster, error) { return r.startTakt(ctx) },
	leader: (*rig).taktCoordinator,
	dial: func(ctx context.Context, r *rig, c cluster) (func(context.Context) error, error) {
		client, err := r.dialTakt(ctx, c)
		if err != nil {
			return nil, err
		}
		held, err := client.Lock(ctx, "held")
		return func(ctx context.Context) error {
			l, err := client.Lock(ctx, randomLetters(16))
			if err != nil {
				return err
			}
			if err := held.Err(); err != nil {
				return fmt.Errorf("a healthy holder lost its lock: %w", err)
			}
			return l.Unlock()
		}, err
	},
}

func etcdFailover(timeout time.Duration) failover {
	return failover{(*rig).startEtcd, (*rig).etcdLeader, func(_ context.Context, r *rig, c cluster) (func(context.Context) error, error) {
		client, err := r.dialEtcd(c.addrs...)
		return func(ctx context.Context) error {
			for ; ctx.Err() == nil; time.Sleep(time.Millisecond) {
				attempt, cancel := context.WithTimeout(ctx, timeout)
				_, err := client.Put(attempt, "key", "value")
				cancel()
				if err == nil {
					break
				}
			}
			return ctx.Err()
		}, err
	}}
}

func (f failover) under(system string, signal syscall.Signal) contender {
	return contender{system, func(ctx context.Context, r *rig) (result, error) {
		c, err := f.start(r, ctx)
		defer c.kill()
		if err != nil {
			return result{}, err
		}
		pauses := make([]time.Duration, r.trials)
		for i := range pauses {
			if pauses[i], err = f.trial(ctx, r, c, signal); err != nil {
				return result{}, err
			}
		}
		slices.Sort(pauses)
		median := pauses[len(pauses)/2]
		return result{rate: 1 / median.Seconds(), p50: median, p99: slices.Max(pauses)}, nil
	}}
}

// trial strikes the leader once, and afterwards starts it again.
func (f failover) trial(ctx context.Context, r *rig, c cluster, signal syscall.Signal) (pause time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	defer r.endRow()
	if _, err := f.leader(r, ctx, c.addrs); err != nil {
		return 0, err
	}
	write, err := f.dial(ctx, r, c)
	if err != nil {
		return 0, err
	}
	if _, err := longestPause(ctx, write, time.Second); err != nil { // the member that was restarted catches up
		return 0, err
	}
	leader, err := f.leader(r, ctx, c.addrs)
	if err != nil {
		return 0, err
	}
	victim := &c.processes[slices.Index(c.addrs, leader)]
	struck := make(chan error, 1)
	time.AfterFunc(50*time.Millisecond, func() { struck <- (*victim).cmd.Process.Signal(signal) })
	pause, err = longestPause(ctx, write, 2*time.Second)
	if err := cmp.Or(<-struck, err); err != nil {
		return 0, err
	}
	*victim, err = r.restart(*victim)
	return pause, err
}

// longestPause writes for at least a period, and returns the longest time between two successes.
func longestPause(ctx context.Context, write func(context.Context) error, period time.Duration) (longest time.Duration, err error) {
	start := time.Now()
	for last := start; last.Sub(start) < period; last = time.Now() {
		time.Sleep(time.Millisecond)
		if err := write(ctx); err != nil {
			return 0, err
		}
		longest = max(longest, time.Since(last))
	}
	return longest, nil
}
