package main

import (
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/fnv"
	"iter"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"golang.org/x/sync/errgroup"

	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/testenv"
)

func init() { roles["multicaster"] = multicaster }

var multicastSuite = suite{
	name: "multicast",
	note: `Three processes each send 100-byte messages as fast as they may, and read everyone's. An operation is one message
delivered to all three; its latency is mostly the queue that the senders fill. With etcd each process has 64 puts
outstanding and one watch, and three durable members keep the messages, which a group does not.`,
	rows: []row{
		{name: "multicast-fifo", about: "3 processes, 100 bytes, FIFO order", subject: multicasting("takt", group.FIFO)},
		{name: "multicast-causal", about: "the same in causal order", subject: multicasting("takt", group.Causal)},
		{
			name: "multicast-total", about: "the same in total order", must: 10,
			subject: multicasting("takt", group.Total), peers: []contender{multicasting("etcd", group.Total)},
		},
	},
}

// multicastJob tells a process what to do.
type multicastJob struct {
	Order            group.Order
	Index            int
	Peers            []string
	Etcd, Prefix     string
	Warmup, Duration time.Duration
}

// multicastOutcome is what it saw.
type multicastOutcome struct {
	Rate     float64
	P50, P99 time.Duration
	Digests  []uint64 // of the order of delivery, after each thousand messages
}

func multicasting(system string, order group.Order) contender {
	return contender{system, func(ctx context.Context, r *rig) (result, error) {
		self, err := os.Executable()
		if err != nil {
			return result{}, err
		}
		job := multicastJob{Order: order, Prefix: randomLetters(8), Warmup: r.warmup, Duration: r.duration}
		if system == "etcd" {
			var c cluster
			c, err = r.etcd(ctx)
			job.Etcd = c.leader
		} else {
			job.Peers, err = testenv.FreeAddrs(members)
		}
		if err != nil {
			return result{}, err
		}
		outcomes := make([]multicastOutcome, members)
		processes, ctx := errgroup.WithContext(ctx)
		for i := range outcomes {
			job.Index = i
			text, _ := json.Marshal(job) // it always encodes
			processes.Go(func() error {
				said, err := output(exec.CommandContext(ctx, self, "multicaster", string(text)))
				if err != nil {
					return err
				}
				return json.NewDecoder(strings.NewReader(said)).Decode(&outcomes[i])
			})
		}
		if err := processes.Wait(); err != nil {
			return result{}, err
		}
		slowest := outcomes[0]
		for _, o := range outcomes {
			if n := min(len(o.Digests), len(slowest.Digests)); order == group.Total && !slices.Equal(o.Digests[:n], slowest.Digests[:n]) {
				return result{}, errors.New("two processes delivered in different orders")
			}
			if o.Rate < slowest.Rate {
				slowest = o
			}
		}
		return result{rate: slowest.Rate, p50: slowest.P50, p99: slowest.P99}, nil
	}}
}

// channel is one process's end of a system that multicasts.
type channel struct {
	senders   int
	send      func(data []byte) error
	delivered iter.Seq2[[]byte, error]
	close     func() error
}

func multicaster(ctx context.Context, args []string) error {
	var job multicastJob
	if err := json.Unmarshal([]byte(args[0]), &job); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, job.Warmup+job.Duration+patience)
	defer cancel()
	open := openGroupChannel
	if job.Etcd != "" {
		open = openEtcdChannel
	}
	c, err := open(ctx, job)
	if err != nil {
		return err
	}
	defer c.close()
	for range c.senders {
		go func() {
			data := make([]byte, 100)
			for err := error(nil); err == nil; err = c.send(data) { // the reader reports a failure
				binary.BigEndian.PutUint64(data, uint64(host.Now()))
			}
		}()
	}

	var (
		outcome   multicastOutcome
		latencies []time.Duration
		n         int
		digest    = fnv.New64a()
		begin     = host.Now() + job.Warmup
	)
	for data, err := range c.delivered {
		if err != nil {
			return err
		}
		if _, _ = digest.Write(data[:8]); n%1000 == 0 {
			outcome.Digests = append(outcome.Digests, digest.Sum64())
		}
		n++
		if now := host.Now(); now >= begin+job.Duration {
			break
		} else if now >= begin {
			latencies = append(latencies, now-time.Duration(binary.BigEndian.Uint64(data)))
		}
	}
	if err := c.close(); err != nil {
		return err
	}
	res, err := summarize(latencies, job.Duration)
	if err != nil {
		return err
	}
	outcome.Rate, outcome.P50, outcome.P99 = res.rate, res.p50, res.p99
	return json.NewEncoder(os.Stdout).Encode(outcome)
}

func openGroupChannel(ctx context.Context, job multicastJob) (channel, error) {
	g, err := group.Join(ctx, group.Config{Name: "bench", Listen: job.Peers[job.Index], Peers: job.Peers, Order: job.Order})
	if err != nil {
		return channel{}, err
	}
	return channel{
		senders: 1, close: g.Close,
		send: func(data []byte) error { return g.Multicast(ctx, data) },
		delivered: func(yield func([]byte, error) bool) {
			g.Messages(ctx)(func(m group.Message, err error) bool { return yield(m.Data, err) })
		},
	}, g.Wait(ctx, members)
}

func openEtcdChannel(ctx context.Context, job multicastJob) (channel, error) {
	client, err := (&rig{}).dialEtcd(job.Etcd)
	if err != nil {
		return channel{}, err
	}
	ctx, stop := context.WithCancel(ctx)
	key := fmt.Sprint(job.Prefix, job.Index)
	return channel{
		senders: 64, close: func() error { stop(); return nil },
		send: func(data []byte) error {
			_, err := client.Put(ctx, key, string(data))
			return err
		},
		delivered: func(yield func([]byte, error) bool) {
			for reply := range client.Watch(ctx, job.Prefix, clientv3.WithPrefix(), clientv3.WithRev(1)) {
				for _, event := range reply.Events {
					if !yield(event.Kv.Value, nil) {
						return
					}
				}
			}
			yield(nil, errors.New("the watch ended"))
		},
	}, nil
}
