package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takt/takt"
	"github.com/takt/takt/adapter/postgres"
)

var twoPhaseSuite = suite{
	name: "twophase",
	note: `A transfer updates one row in each of two PostgreSQL servers, prepares both and commits both. The bare rows keep no
decision, so a client's crash would leave their locks held and the outcome open; one sends to the two servers in turn, and one to
both at once. takt has three members, and journals each decision. Each worker has its own connections, except to takt in -oneconn.`,
	rows: []row{
		sqlTransferRow("twophase-transfer", "16 workers, 10,000 accounts in each database", 16, 16, 0.7),
		sqlTransferRow("twophase-oneconn", sameOnOneConn, 16, 1, 0.7),
		sqlTransferRow("twophase-solo", "1 worker", 1, 1, 0),
	},
}

const (
	sqlAccounts = 10_000
	sqlTransfer = "UPDATE accounts SET balance = balance + $1 WHERE id = $2"
)

var ledgers = [2]string{"debit", "credit"}

// payer moves 1 from the first database to the second.
type payer func(ctx context.Context, worker int, dbs [2]*postgres.DB) error

func sqlTransferRow(name, about string, workers, conns int, must float64) row {
	on := func(system string, open func(ctx context.Context, r *rig) (payer, error)) contender {
		return contender{system, func(ctx context.Context, r *rig) (result, error) {
			transfer, err := open(ctx, r)
			if err != nil {
				return result{}, err
			}
			return measureTransfers(ctx, r, workers, transfer)
		}}
	}
	bare := func(atOnce bool) func(context.Context, *rig) (payer, error) {
		return func(context.Context, *rig) (payer, error) { return bareTransfer(atOnce), nil }
	}
	return row{
		name: name, about: about, must: must, aim: must,
		subject: on("takt", func(ctx context.Context, r *rig) (payer, error) { return taktTransfer(ctx, r, conns) }),
		peers:   []contender{on("postgres in turn", bare(false)), on("postgres at once", bare(true))},
	}
}

func measureTransfers(ctx context.Context, r *rig, workers int, transfer payer) (result, error) {
	dbs := make([][2]*postgres.DB, workers)
	for side, name := range ledgers {
		url, err := r.postgresURL(ctx, name)
		if err != nil {
			return result{}, err
		}
		for worker := range dbs {
			if dbs[worker][side], err = postgres.Open(url); err != nil {
				return result{}, err
			}
			r.afterRow(dbs[worker][side].Close)
		}
		if _, err := dbs[0][side].Pool().Exec(ctx, fmt.Sprintf(`DROP TABLE IF EXISTS accounts;
			CREATE TABLE accounts (id int PRIMARY KEY, balance bigint); INSERT INTO accounts SELECT generate_series(0, %d), 0`, sqlAccounts)); err != nil {
			return result{}, err
		}
	}
	var made atomic.Int64
	res, err := r.drive(ctx, workers, func(ctx context.Context, worker int) error {
		made.Add(1)
		return transfer(ctx, worker, dbs[worker])
	})
	for side, want := range []int64{-made.Load(), made.Load()} {
		var sum int64
		if err == nil {
			err = dbs[0][side].Pool().QueryRow(ctx, "SELECT sum(balance) FROM accounts").Scan(&sum)
		}
		if err == nil && sum != want {
			err = fmt.Errorf("the %s accounts add up to %d, not %d", ledgers[side], sum, want)
		}
	}
	return res, err
}

func taktTransfer(ctx context.Context, r *rig, conns int) (payer, error) {
	c, err := r.cluster("takt with databases", func() (cluster, error) {
		var flags []string
		for _, name := range ledgers {
			url, err := r.postgresURL(ctx, name)
			if err != nil {
				return cluster{}, err
			}
			flags = append(flags, "--postgres", name+"="+url)
		}
		return r.startTakt(ctx, flags...)
	})
	clients := make([]*takt.Client, conns)
	for i := 0; i < conns && err == nil; i++ {
		clients[i], err = r.dialTakt(ctx, c)
	}
	return func(ctx context.Context, worker int, dbs [2]*postgres.DB) error {
		return clients[worker%conns].Txn(ctx, func(tx *takt.Tx) error {
			_, err := dbs[0].Exec(tx, sqlTransfer, -1, rand.IntN(sqlAccounts))
			if err == nil {
				_, err = dbs[1].Exec(tx, sqlTransfer, 1, rand.IntN(sqlAccounts))
			}
			return err
		})
	}, err
}

func bareTransfer(atOnce bool) payer {
	return func(ctx context.Context, worker int, dbs [2]*postgres.DB) (err error) {
		var conns [2]*pgxpool.Conn
		for side, db := range dbs {
			if conns[side], err = db.Pool().Acquire(ctx); err != nil {
				return err
			}
			defer conns[side].Release()
			if _, err = conns[side].Exec(ctx, "BEGIN"); err != nil {
				return err
			}
			if _, err = conns[side].Exec(ctx, sqlTransfer, 2*side-1, rand.IntN(sqlAccounts)); err != nil {
				return err
			}
		}
		for _, verb := range []string{"PREPARE TRANSACTION", "COMMIT PREPARED"} {
			var errs [2]error
			var first sync.WaitGroup
			send := func(side int) { _, errs[side] = conns[side].Exec(ctx, fmt.Sprintf("%s 'worker %d'", verb, worker)) }
			if atOnce {
				first.Go(func() { send(0) })
			} else {
				send(0)
			}
			send(1)
			first.Wait()
			if err := errors.Join(errs[:]...); err != nil {
				return err
			}
		}
		return nil
	}
}
