package main

import (
	"bytes"
	"context"
	"fmt"
	"math/rand/v2"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/takt/takt"
)

var schedulers = []takt.Scheduler{takt.Strict2PL, takt.Basic2PL, takt.Timestamp, takt.Optimistic}

var schedulerSuite = suite{
	name:  "schedulers",
	table: &table{[]string{"workload", "strict-2pl", "2pl", "timestamp", "optimistic", "etcd"}, row.ratesSideBySide},
	note: `Operations a second, from 64 workers on one connection. Transfers are the bank's. The other rows use 2,000 keys with 100-byte
values. A causal read goes to a standby; etcd's is its serializable read, which promises less. A watched put counts once its
writer's own watch has shown it.`,
	rows: []row{
		transferRow("transfer-wide", "transfers among 2,000 accounts", 2000),
		transferRow("transfer-hot", "transfers among 10 accounts", 10),
		dataRow("read", "linearizable reads of one key", reads),
		dataRow("read-causal", "causal reads of one key", causalReads),
		dataRow("scan", "scans of 100 keys", scans),
		dataRow("scan-and-write", "one scan of 100 keys to nine puts among them", scansAndPuts),
		dataRow("watch", "puts, each worker waiting to see its own in a watch", watchedPuts),
	},
}

const dataWorkers, dataKeys, scanKeys = 64, 2000, 100

var hundredBytes = bytes.Repeat([]byte("v"), 100)

func (r row) ratesSideBySide(results map[cell]result) []string {
	cells := []string{r.name}
	for _, c := range r.contenders() {
		cells = append(cells, "")
		if res, ok := results[cell{r.name, c.system}]; ok {
			cells[len(cells)-1] = formatRate(res.rate)
		}
	}
	return cells
}

func sideBySide(name, about string, under func(system string, s takt.Scheduler) contender, etcd contender) row {
	var all []contender
	for _, s := range schedulers {
		all = append(all, under("takt "+string(s), s))
	}
	return row{name: name, about: about, subject: all[0], others: append(all[1:], etcd)}
}

func transferRow(name, about string, accounts int) row {
	load := bankLoad{workers: dataWorkers, conns: 1, accounts: accounts}
	return sideBySide(name, about, func(system string, s takt.Scheduler) contender { return load.on(system, taktBank(s)) }, load.on("etcd", etcdBank))
}

// keyValues is a store that has been filled with keys.
type keyValues struct {
	keys []string
	get  func(ctx context.Context, key string, causal bool) (found bool, err error)
	put  func(ctx context.Context, key string, value []byte) error
	scan func(ctx context.Context, prefix string) (rows int, err error)
	// watch returns a function that waits for the next put of key.
	watch func(ctx context.Context, key string) (next func() error)
}

type dataLoad func(context.Context, keyValues) operation

func (load dataLoad) on(system string, open func(context.Context, *rig, []string) (keyValues, error)) contender {
	return contender{system, func(ctx context.Context, r *rig) (result, error) {
		ctx, stopWatches := context.WithCancel(ctx)
		defer stopWatches()
		kv, err := open(ctx, r, numbered(randomLetters(4), dataKeys))
		if err != nil {
			return result{}, err
		}
		return r.drive(ctx, dataWorkers, load(ctx, kv))
	}}
}

func dataRow(name, about string, load dataLoad) row {
	under := func(system string, s takt.Scheduler) contender { return load.on(system, taktKeyValues(s)) }
	return sideBySide(name, about, under, load.on("etcd", etcdKeyValues))
}

func (kv keyValues) anyKey() string { return kv.keys[rand.N(len(kv.keys))] }

func (kv keyValues) reader(causal bool) operation {
	return func(ctx context.Context, _ int) error {
		key := kv.anyKey()
		found, err := kv.get(ctx, key, causal)
		if err == nil && !found {
			return fmt.Errorf("%s is missing", key)
		}
		return err
	}
}

func reads(_ context.Context, kv keyValues) operation       { return kv.reader(false) }
func causalReads(_ context.Context, kv keyValues) operation { return kv.reader(true) }

func scans(_ context.Context, kv keyValues) operation {
	return func(ctx context.Context, _ int) error {
		key := kv.anyKey()
		rows, err := kv.scan(ctx, key[:len(key)-2])
		if err == nil && rows != scanKeys {
			return fmt.Errorf("a scan found %d keys", rows)
		}
		return err
	}
}

func scansAndPuts(ctx context.Context, kv keyValues) operation {
	scan := scans(ctx, kv)
	return func(ctx context.Context, worker int) error {
		if rand.N(10) == 0 {
			return scan(ctx, worker)
		}
		return kv.put(ctx, kv.anyKey(), hundredBytes)
	}
}

func watchedPuts(ctx context.Context, kv keyValues) operation {
	var next [dataWorkers]func() error
	for worker := range next {
		next[worker] = kv.watch(ctx, kv.keys[worker])
	}
	return func(ctx context.Context, worker int) error {
		if err := kv.put(ctx, kv.keys[worker], hundredBytes); err != nil {
			return err
		}
		return next[worker]()
	}
}

func taktKeyValues(scheduler takt.Scheduler) func(context.Context, *rig, []string) (keyValues, error) {
	return func(ctx context.Context, r *rig, keys []string) (keyValues, error) {
		c, in, err := r.taktStore(ctx, scheduler)
		if err != nil {
			return keyValues{}, err
		}
		return keyValues{
			keys: keys,
			get: func(ctx context.Context, key string, causal bool) (bool, error) {
				options := []takt.DataOption{in}
				if causal {
					options = append(options, takt.Causal())
				}
				value, err := c.Get(ctx, key, options...)
				return value != nil, err
			},
			put: func(ctx context.Context, key string, value []byte) error { return c.Put(ctx, key, value, in) },
			scan: func(ctx context.Context, prefix string) (int, error) {
				rows, err := c.Scan(ctx, prefix, in)
				return len(rows), err
			},
			watch: func(ctx context.Context, key string) func() error {
				seen, changes := make(chan error, 2), c.Watch(ctx, key, in, takt.After(c.Position()))
				go func() {
					for _, err := range changes {
						seen <- err
					}
				}()
				return func() error { return <-seen }
			},
		}, putAll(ctx, c, keys, hundredBytes, in)
	}
}

func etcdKeyValues(ctx context.Context, r *rig, keys []string) (keyValues, error) {
	c, err := r.etcdClient(ctx)
	if err != nil {
		return keyValues{}, err
	}
	count := func(reply *clientv3.GetResponse, err error) (int, error) {
		if err != nil {
			return 0, err
		}
		return len(reply.Kvs), nil
	}
	return keyValues{
		keys: keys,
		get: func(ctx context.Context, key string, causal bool) (bool, error) {
			var options []clientv3.OpOption
			if causal {
				options = append(options, clientv3.WithSerializable())
			}
			n, err := count(c.Get(ctx, key, options...))
			return n == 1, err
		},
		put: func(ctx context.Context, key string, value []byte) error {
			_, err := c.Put(ctx, key, string(value))
			return err
		},
		scan: func(ctx context.Context, prefix string) (int, error) {
			return count(c.Get(ctx, prefix, clientv3.WithPrefix()))
		},
		watch: func(ctx context.Context, key string) func() error {
			events := c.Watch(ctx, key, clientv3.WithCreatedNotify())
			<-events
			return func() error {
				event := <-events
				return event.Err()
			}
		},
	}, etcdPutAll(ctx, c, keys, hundredBytes)
}
