package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/takt/takt"
)

var millionSuite = suite{
	name:  "million",
	table: &table{[]string{"size", "keys loaded a second", "put p50", "put p99", "slowest put", "memory", "restart"}, row.millionCells},
	note: `Keys have 16 bytes and values 100. They are loaded 1,000 to a transaction, and then all rewritten twice in small ones, which forces
checkpoints; meanwhile another client times single puts. Memory is then the largest anonymous resident size of any server, and its
ratio to the keys' and values' bytes. Restart lasts from killing all three servers until a read is answered.`,
	rows: []row{{
		name: "keys-1000000", about: "a million keys: load, checkpoints, memory and restart",
		subject: contender{"takt", func(ctx context.Context, r *rig) (result, error) { return r.millionKeys(ctx) }},
	}},
}

const manyKeys, bytesEach = 1_000_000, 116

func (r row) millionCells(results map[cell]result) []string {
	res, ok := results[cell{r.name, r.subject.system}]
	if !ok {
		return []string{r.name, "", "", "", "", "", ""}
	}
	memory := fmt.Sprintf("%s (%.1fx)", humanize.IBytes(res.memory), float64(res.memory)/(manyKeys*bytesEach))
	return []string{r.name, formatRate(res.rate), formatLatency(res.p50), formatLatency(res.p99), formatLatency(res.slowest), memory, formatLatency(res.restart)}
}

func manyKey(i int) string { return fmt.Sprintf("key/%012d", i) }

func writeMany(ctx context.Context, c *takt.Client, batch int) error {
	var writers errgroup.Group
	writers.SetLimit(4)
	for first := 0; first < manyKeys; first += batch {
		writers.Go(func() error {
			keys := make([]string, batch)
			for i := range keys {
				keys[i] = manyKey(first + i)
			}
			return putAll(ctx, c, keys, []byte(randomLetters(100)))
		})
	}
	return writers.Wait()
}

func (r *rig) millionKeys(ctx context.Context) (res result, err error) {
	servers, err := r.startTakt(ctx)
	if err != nil {
		return res, err
	}
	defer servers.kill()
	bulk, err := r.dialTakt(ctx, servers)
	if err != nil {
		return res, err
	}
	start := time.Now()
	if err := writeMany(ctx, bulk, 1000); err != nil {
		return res, err
	}
	rate := manyKeys / time.Since(start).Seconds()
	if res, err = r.putsDuringRewrites(ctx, servers, bulk); err != nil {
		return res, err
	}
	res.rate = rate
	if res.memory, err = anonymousMemory(servers.processes); err != nil {
		return res, err
	}

	servers.kill()
	start = time.Now()
	for i, p := range servers.processes {
		if servers.processes[i], err = r.restart(p); err != nil {
			return res, err
		}
	}
	err = r.await(ctx, "the restarted cluster", func(ctx context.Context) error {
		c, err := takt.Connect(ctx, strings.Join(servers.addrs, ","))
		if err != nil {
			return err
		}
		defer c.Close()
		stores, err := c.Stores(ctx)
		if err == nil && stores[0].Keys != manyKeys {
			return fmt.Errorf("it has %d keys", stores[0].Keys)
		}
		return err
	})
	res.restart = time.Since(start)
	if memory, err := anonymousMemory(servers.processes); err == nil {
		log.Printf("memory after the restart: %s", humanize.IBytes(memory))
	}
	return res, err
}

func (r *rig) putsDuringRewrites(ctx context.Context, servers cluster, bulk *takt.Client) (result, error) {
	c, err := r.dialTakt(ctx, servers)
	if err != nil {
		return result{}, err
	}
	rewritten := make(chan error, 1)
	go func() {
		err := writeMany(ctx, bulk, 200)
		if err == nil {
			err = writeMany(ctx, bulk, 200)
		}
		rewritten <- err
	}()
	var latencies []time.Duration
	for start := time.Now(); ; {
		began := time.Now()
		if err := c.Put(ctx, manyKey(0), hundredBytes); err != nil {
			return result{}, err
		}
		latencies = append(latencies, time.Since(began))
		select {
		case err := <-rewritten:
			if err != nil {
				return result{}, err
			}
			res, err := summarize(latencies, time.Since(start))
			res.slowest = slices.Max(latencies)
			return res, err
		default:
		}
	}
}

// anonymousMemory leaves out etcd's mapped file, which the kernel can drop at will.
func anonymousMemory(processes []*process) (uint64, error) {
	return mostMemory(processes, func(s procfs.ProcStatus) uint64 { return s.RssAnon })
}
