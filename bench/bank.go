package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"

	"github.com/go-zookeeper/zk"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/takt/takt"
)

var bankSuite = suite{
	name: "bank",
	note: `An operation is one durable transfer: read two accounts, write both, and retry until that commits. The total is checked
afterwards. takt has its default scheduler, etcd its STM with both keys prefetched, and ZooKeeper two reads at once and a multi
that checks their versions. Each worker has its own connection, except in the rows that end in -oneconn.`,
	rows: []row{
		bankRow("bank-solo", "1 worker", 1, 2, bankLoad{workers: 1, accounts: 2000}),
		bankRow("bank-wide", "64 workers, 2,000 accounts", 2, 4, bankLoad{workers: 64, accounts: 2000}),
		bankRow("bank-wide-oneconn", sameOnOneConn, 5, 10, bankLoad{workers: 64, conns: 1, accounts: 2000}),
		bankRow("bank-hot", "64 workers, 10 accounts", 6, 15, bankLoad{workers: 64, accounts: 10}),
		bankRow("bank-hot-oneconn", sameOnOneConn, 12, 25, bankLoad{workers: 64, conns: 1, accounts: 10}),
	},
}

func bankRow(name, about string, must, aim float64, load bankLoad) row {
	return row{
		name: name, about: about, must: must, aim: aim, subject: load.on("takt", taktBank(takt.Strict2PL)),
		peers: []contender{load.on("etcd", etcdBank), load.on("zookeeper", zookeeperBank)},
	}
}

// bank is one connection to the accounts under a prefix.
type bank struct {
	open     func(ctx context.Context, accounts []string) error
	transfer func(ctx context.Context, from, to string) error
	balance  func(ctx context.Context, account string) ([]byte, error)
}

type bankLoad struct{ workers, conns, accounts int }

var openingBalance = []byte("1000000")

// moved is a balance after some money has come or gone.
func moved(balance []byte, amount int64) []byte {
	n, _ := strconv.ParseInt(string(balance), 10, 64) // a bad one shows in the total
	return strconv.AppendInt(nil, n+amount, 10)
}

func numbered(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = fmt.Sprintf("%s%05d", prefix, i)
	}
	return keys
}

func (l bankLoad) on(system string, dial func(context.Context, *rig) (bank, error)) contender {
	return contender{system, func(ctx context.Context, r *rig) (res result, err error) {
		conns := make([]bank, l.workers)
		if l.conns > 0 {
			conns = conns[:l.conns]
		}
		for i := range conns {
			if conns[i], err = dial(ctx, r); err != nil {
				return res, err
			}
		}
		accounts := numbered("/"+randomLetters(4), l.accounts)
		if err := conns[0].open(ctx, accounts); err != nil {
			return res, err
		}
		res, err = r.drive(ctx, l.workers, func(ctx context.Context, worker int) error {
			from := rand.N(l.accounts)
			return conns[worker%len(conns)].transfer(ctx, accounts[from], accounts[(from+1+rand.N(l.accounts-1))%l.accounts])
		})
		if err != nil {
			return res, err
		}
		return res, conns[0].audit(ctx, accounts)
	}}
}

func (b bank) audit(ctx context.Context, accounts []string) error {
	opening, _ := strconv.Atoi(string(openingBalance))
	gained := 0
	for _, account := range accounts {
		balance, err := b.balance(ctx, account)
		if err != nil {
			return err
		}
		n, _ := strconv.Atoi(string(balance))
		gained += n - opening
	}
	if gained != 0 {
		return fmt.Errorf("the bank's total has changed by %d", gained)
	}
	return nil
}

// taktStore is a new connection, and a store that has the scheduler.
func (r *rig) taktStore(ctx context.Context, scheduler takt.Scheduler) (*takt.Client, takt.DataOption, error) {
	c, err := r.taktClient(ctx)
	if err != nil {
		return nil, nil, err
	}
	return c, takt.In(string(scheduler)), c.CreateStore(ctx, string(scheduler), takt.StoreConfig{Scheduler: scheduler})
}

func putAll(ctx context.Context, c *takt.Client, keys []string, value []byte, options ...takt.DataOption) error {
	return c.Txn(ctx, func(tx *takt.Tx) error {
		for _, key := range keys {
			tx.Put(key, value)
		}
		return nil
	}, options...)
}

func taktBank(scheduler takt.Scheduler) func(context.Context, *rig) (bank, error) {
	return func(ctx context.Context, r *rig) (bank, error) {
		c, in, err := r.taktStore(ctx, scheduler)
		return bank{
			open: func(ctx context.Context, accounts []string) error {
				return putAll(ctx, c, accounts, openingBalance, in)
			},
			transfer: func(ctx context.Context, from, to string) error {
				return c.Txn(ctx, func(tx *takt.Tx) error {
					balances, err := tx.GetForUpdate(from, to)
					if err != nil {
						return err
					}
					tx.Put(from, moved(balances[0], -1))
					tx.Put(to, moved(balances[1], +1))
					return nil
				}, in)
			},
			balance: func(ctx context.Context, account string) ([]byte, error) { return c.Get(ctx, account, in) },
		}, err
	}
}

func etcdPutAll(ctx context.Context, c *clientv3.Client, keys []string, value []byte) error {
	for chunk := range slices.Chunk(keys, 128) {
		var puts []clientv3.Op
		for _, key := range chunk {
			puts = append(puts, clientv3.OpPut(key, string(value)))
		}
		if _, err := c.Txn(ctx).Then(puts...).Commit(); err != nil {
			return err
		}
	}
	return nil
}

func etcdBank(ctx context.Context, r *rig) (bank, error) {
	c, err := r.etcdClient(ctx)
	return bank{
		open: func(ctx context.Context, accounts []string) error {
			return etcdPutAll(ctx, c, accounts, openingBalance)
		},
		transfer: func(ctx context.Context, from, to string) error {
			_, err := concurrency.NewSTM(c, func(stm concurrency.STM) error {
				stm.Put(from, string(moved([]byte(stm.Get(from)), -1)))
				stm.Put(to, string(moved([]byte(stm.Get(to)), +1)))
				return nil
			}, concurrency.WithAbortContext(ctx), concurrency.WithIsolation(concurrency.Serializable), concurrency.WithPrefetch(from, to))
			return err
		},
		balance: func(ctx context.Context, account string) ([]byte, error) {
			reply, err := c.Get(ctx, account)
			if err != nil || len(reply.Kvs) == 0 {
				return nil, err
			}
			return reply.Kvs[0].Value, nil
		},
	}, err
}

func zookeeperBank(ctx context.Context, r *rig) (bank, error) {
	c, err := r.zookeeperClient(ctx)
	attempt := func(from, to string) error {
		var (
			sets  [2]any
			errs  [2]error
			reads sync.WaitGroup
		)
		for i, account := range []string{from, to} {
			reads.Go(func() {
				balance, stat, err := c.Get(account)
				if errs[i] = err; err == nil {
					sets[i] = &zk.SetDataRequest{Path: account, Data: moved(balance, int64(2*i-1)), Version: stat.Version}
				}
			})
		}
		reads.Wait()
		if err := errors.Join(errs[:]...); err != nil {
			return err
		}
		_, err := c.Multi(sets[:]...)
		return err
	}
	return bank{
		open: func(_ context.Context, accounts []string) error {
			var creates []any
			for _, account := range accounts {
				creates = append(creates, &zk.CreateRequest{Path: account, Data: openingBalance, Acl: zk.WorldACL(zk.PermAll)})
			}
			_, err := c.Multi(creates...)
			return err
		},
		transfer: func(_ context.Context, from, to string) error {
			for {
				if err := attempt(from, to); !errors.Is(err, zk.ErrBadVersion) {
					return err
				}
			}
		},
		balance: func(_ context.Context, account string) ([]byte, error) {
			balance, _, err := c.Get(account)
			return balance, err
		},
	}, err
}
