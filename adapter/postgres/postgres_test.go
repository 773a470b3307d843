//go:build linux

package postgres_test

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"

	"github.com/takt/takt"
	"github.com/takt/takt/adapter/postgres"
	"github.com/takt/takt/internal/pgtest"
)

func TestPostgres(t *testing.T) {
	w := newWorld(t)
	for _, cases := range []func(*world){ordinaryUse, refusals, deadlocks, fencing, faults} {
		cases(w)
	}
}

var errNo = errors.New("no")

func ordinaryUse(w *world) {
	w.run("all or nothing", func(w *world) {
		for _, end := range []error{nil, errNo} {
			if err := w.txn(func(tx *takt.Tx) error {
				tx.Put("n", []byte(strconv.FormatBool(end == nil)))
				return errors.Join(w.both(tx), end)
			}); !errors.Is(err, end) {
				w.Fatal(err)
			}
			w.want("1 1 true")
		}
	})

	w.run("nesting", func(w *world) {
		w.must(w.txn(func(tx *takt.Tx) error {
			w.must(increment(tx, w.a))
			_ = tx.Nest(func(tx *takt.Tx) error {
				// b joins two levels down, and what commits there is undone with its parent.
				w.must(tx.Nest(w.both))
				tx.Put("n", []byte("undone"))
				_, err := w.b.Exec(tx, "SELECT 1/0")
				return err
			})
			return tx.Nest(w.both)
		}))
		w.want("2 1 0")
	})

	w.run("a lone writer is not prepared", func(w *world) {
		stray := w.open("app", "stray")
		w.must(w.txn(func(tx *takt.Tx) error {
			_, err := w.a.Exec(tx, "TABLE counter")
			return errors.Join(err, tx.Nest(func(tx *takt.Tx) error { return increment(tx, stray) }))
		}))
		if n := w.pg.Exec(w, "stray", "TABLE counter"); n != "1" {
			w.Errorf("the counter is %s", n)
		}
	})

	w.run("a reader is not prepared, but a write in a query is", func(w *world) {
		stray := w.open("app", "stray")
		w.must(w.txn(func(tx *takt.Tx) error {
			_, read := stray.Exec(tx, "TABLE counter")
			_, wrote := w.b.Exec(tx, "WITH u AS (UPDATE counter SET n = 7) SELECT 1")
			return errors.Join(read, wrote, increment(tx, w.a))
		}))
		w.want("1 7 0")
	})

	w.run("the pgx transaction ends with the function", func(w *world) {
		var kept pgx.Tx
		w.must(w.txn(func(tx *takt.Tx) (err error) {
			if kept, err = w.a.Enlist(tx); !errors.Is(kept.Commit(tx.Context()), postgres.ErrManaged) {
				w.Error("the function could commit")
			}
			return errors.Join(err, w.both(tx))
		}))
		if _, err := kept.Exec(w.Context(), "UPDATE counter SET n = 9"); !errors.Is(err, pgx.ErrTxClosed) {
			w.Errorf("afterwards: %v", err)
		}
		func() {
			defer func() { _ = recover() }()
			_ = w.txn(func(tx *takt.Tx) error { panic(w.both(tx)) })
		}()
		if n := w.a.Pool().Stat().AcquiredConns(); n != 0 {
			w.Errorf("a panic has kept %d connections", n)
		}
		w.want("1 1 0")
	})

	w.run("SET ROLE", func(w *world) {
		w.pg.Exec(w, "a", "GRANT other TO app")
		w.must(w.txn(func(tx *takt.Tx) error {
			_, err := w.a.Exec(tx, "SET LOCAL ROLE other")
			return errors.Join(err, w.both(tx))
		}))
		w.want("1 1 0")
		var role string
		if w.must(w.a.Pool().QueryRow(w.Context(), "SELECT current_user").Scan(&role)); role != "app" {
			w.Errorf("the connection is left with the role %s", role)
		}
	})
}

func refusals(w *world) {
	w.run("a transaction that has failed", func(w *world) {
		for _, work := range []func(*takt.Tx) error{w.both, func(*takt.Tx) error { return nil }} {
			w.aborted(w.txn(func(tx *takt.Tx) error {
				w.must(work(tx))
				_, _ = w.b.Exec(tx, "SELECT 1/0")
				return nil
			}), "database b: an earlier statement failed")
		}
		w.want("0 0 0")
	})

	w.run("SQL that ends its own transaction", func(w *world) {
		if err := w.txn(func(tx *takt.Tx) error {
			w.must(w.both(tx))
			_, err := w.b.Exec(tx, "COMMIT")
			return err
		}); !errors.Is(err, takt.ErrUnknown) {
			w.Errorf("got %v, though b has committed", err)
		}
	})

	w.run("a deferred constraint", func(w *world) {
		for _, work := range []func(*takt.Tx) error{w.both, func(*takt.Tx) error { return nil }} {
			err := w.txn(func(tx *takt.Tx) error {
				_, err := w.b.Exec(tx, "INSERT INTO once VALUES (1), (1)")
				w.must(err)
				return work(tx)
			})
			w.aborted(err, "once_n_key")
			if cause, ok := errors.AsType[*pgconn.PgError](err); !ok || cause.Code != "23505" {
				w.Errorf("%v does not wrap its cause", err)
			}
		}
		w.want("0 0 0")
	})

	w.run("a database that the server cannot recover", func(w *world) {
		stray, asOther := w.open("app", "stray"), w.open("other", "a")
		w.aborted(w.txn(func(tx *takt.Tx) error { return increment(tx, w.b, stray) }), "could not recover database stray")
		w.aborted(w.txn(func(tx *takt.Tx) error { return increment(tx, w.b, asOther) }), `it connects as "app"`)
		w.want("0 0 0")
	})

	w.run("a lock that is lost while the branches prepare", func(w *world) {
		l, err := w.c.Lock(w.Context(), "job")
		w.must(err)
		trap := w.proxy.After("PREPARE TRANSACTION")
		wait := w.start(w.Context(), trap, func(tx *takt.Tx) error { tx.Fence(l); return w.both(tx) })
		w.must(l.Unlock())
		trap.Pass()
		w.aborted(wait(), "no longer held")
		w.want("0 0 0")
	})

	w.run("a malformed URL is not repeated", func(w *world) {
		if _, err := postgres.Open("postgres://app:se/cret@host/db"); err == nil || strings.Contains(err.Error(), "cret") {
			w.Error(err)
		}
	})
}

// collide runs two transactions that take the same two things in opposite orders.
func (w *world) collide(x, y func(*takt.Tx) error) {
	var workers, halfway sync.WaitGroup
	halfway.Add(2)
	for _, steps := range [][2]func(*takt.Tx) error{{x, y}, {y, x}} {
		meet := sync.OnceFunc(func() { halfway.Done(); halfway.Wait() })
		workers.Go(func() {
			if err := w.txn(func(tx *takt.Tx) error {
				if err := steps[0](tx); err != nil {
					return err
				}
				meet()
				_ = tx.Nest(steps[1]) // a conflict is retried even so
				return nil
			}); err != nil {
				w.Error(err)
			}
		})
	}
	workers.Wait()
}

func deadlocks(w *world) {
	in := func(db *postgres.DB) func(*takt.Tx) error {
		return func(tx *takt.Tx) error { return increment(tx, db) }
	}
	brief := postgres.LockTimeout(100 * time.Millisecond)

	w.run("a deadlock across databases", func(w *world) {
		w.collide(in(w.open("app", "a", brief)), in(w.open("app", "b", brief)))
		w.want("2 2 0")
	})

	w.run("a deadlock across pools", func(w *world) {
		single := func(name string) *postgres.DB {
			return w.openURL(pgtest.URL("app", w.pg.Addr, name)+"&pool_max_conns=1", brief)
		}
		w.collide(in(single("a")), in(single("b")))
		w.want("2 2 0")
	})

	w.run("a deadlock across a database and a store", func(w *world) {
		w.collide(in(w.open("app", "a", brief)), func(tx *takt.Tx) error {
			values, err := tx.GetForUpdate("n")
			if err == nil {
				tx.Put("n", append(values[0], '+'))
			}
			return err
		})
		w.want("2 0 0++")
	})

	w.run("a serialization failure is retried, and NOWAIT is not", func(w *world) {
		db, runs := w.open("app", "a", postgres.Isolation(pgx.Serializable)), 0
		w.must(w.txn(func(tx *takt.Tx) error {
			_, err := db.Exec(tx, "TABLE counter")
			if runs++; runs == 1 {
				w.pg.Exec(w, "a", "UPDATE counter SET n = 10")
			}
			return errors.Join(err, increment(tx, db, w.b))
		}))
		w.aborted(w.txn(func(tx *takt.Tx) error {
			w.must(increment(tx, db))
			_, err := w.a.Exec(tx, "SELECT FROM counter FOR UPDATE NOWAIT")
			return err
		}), "could not obtain lock")
		w.want("11 1 0")
	})
}

func fencing(w *world) {
	w.run("Fence", func(w *world) {
		write := func(name string, token uint64) error {
			return pgx.BeginFunc(w.Context(), w.a.Pool(), func(tx pgx.Tx) error {
				fenced := postgres.Fence(w.Context(), tx, name, token)
				_, _ = tx.Exec(w.Context(), "UPDATE counter SET n = n + 1") // even for one who does not look
				return errors.Join(tx.Commit(w.Context()), fenced)
			})
		}
		w.aborted(write("job", 1), "postgres.FenceTable")
		w.pg.Exec(w, "a", postgres.FenceTable+"; GRANT ALL ON takt_fence TO app")
		for i, c := range []struct {
			name  string
			token uint64
			stale bool
		}{{"job", 5, false}, {"job", 5, false}, {"job", 4, true}, {"it's another", 1, false}, {"job", 1 << 52, false}, {"job", 5, true}} {
			if err := write(c.name, c.token); errors.Is(err, takt.ErrLost) != c.stale {
				w.Errorf("write %d: %v", i, err)
			}
		}
		w.want("4 0 0")
	})
}

func faults(w *world) {
	w.run("an abort overtakes its PREPARE", func(w *world) {
		ctx, cancel := context.WithCancel(w.Context())
		trap := w.proxy.Before("PREPARE TRANSACTION")
		wait := w.start(ctx, trap, w.both)
		cancel()
		w.aborted(wait(), "context canceled")
		w.awaitPrepared(0)
		trap.Pass()
		w.awaitPrepared(1)
		w.recover()
		w.awaitPrepared(0)
		w.want("0 0 0")
	})

	w.run("recovery overtakes a slow client", func(w *world) {
		trap, runs := w.proxy.After("PREPARE TRANSACTION"), 0
		wait := w.start(w.Context(), trap, func(tx *takt.Tx) error {
			if runs++; runs > 1 {
				return errNo
			}
			tx.Put("n", []byte("1"))
			return w.both(tx)
		})
		w.awaitPrepared(2)
		w.recover()
		w.awaitPrepared(0)
		w.cluster.Restart(0) // the abort is in the journal
		trap.Pass()
		w.aborted(wait(), "")
		w.want("0 0 0")
	})

	w.run("a lost reply to PREPARE", func(w *world) {
		trap := w.proxy.After("PREPARE TRANSACTION")
		wait := w.start(w.Context(), trap, w.both)
		trap.Drop()
		w.aborted(wait(), "database b")
		w.want("0 0 0")
	})

	w.run("a backend is terminated after the decision", func(w *world) {
		trap := w.proxy.Before("COMMIT PREPARED")
		wait := w.start(w.Context(), trap, w.both)
		w.pg.Exec(w, "b", "SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity WHERE usename = 'app' AND datname = 'b'")
		trap.Pass()
		w.must(wait())
		w.want("1 1 0")
	})

	w.run("a lost reply to COMMIT PREPARED", func(w *world) {
		trap := w.proxy.After("COMMIT PREPARED")
		wait := w.start(w.Context(), trap, w.both)
		trap.Drop()
		w.must(wait())
		w.want("1 1 0")
	})

	w.run("a lost reply to a lone COMMIT", func(w *world) {
		trap := w.proxy.After("commit")
		wait := w.start(w.Context(), trap, func(tx *takt.Tx) error { return increment(tx, w.b) })
		trap.Drop()
		if err := wait(); !errors.Is(err, takt.ErrUnknown) {
			w.Errorf("got %v", err)
		}
		w.want("0 1 0")
	})

	w.run("recovery commits, and leaves others' transactions alone", func(w *world) {
		trap := w.proxy.Before("COMMIT PREPARED")
		wait := w.start(w.Context(), trap, w.both)
		w.awaitPrepared(1)
		ours := w.pg.Prepared(w)
		others := [][2]string{{"b", "theirs"}, {"b", "takt:0000000000000002:0:1:1:0"}, {"b", ours + "x"}, {"stray", ours + "0"}}
		others = append(others, [2]string{"a", ours + "1"}) // this is ours, but the server's role cannot finish it
		for _, other := range others {
			w.pg.Exec(w, other[0], "BEGIN; PREPARE TRANSACTION '"+other[1]+"'")
		}
		w.cluster.Restart(0) // the commit is in the journal
		w.recover()
		w.awaitPrepared(len(others))
		w.want("1 1 0")
		trap.Pass()
		w.must(wait())
		status, err := w.c.Status(w.Context())
		w.must(err)
		if stuck := status.Sites[0].InDoubt; len(stuck) != 1 || stuck[0].Name != ours+"1" {
			w.Errorf("the status has %+v", status.Sites)
		}
		for _, other := range others {
			w.pg.Exec(w, other[0], "ROLLBACK PREPARED '"+other[1]+"'")
		}
	})

	w.run("max_prepared_transactions = 0", func(w *world) {
		w.pg.Exec(w, "a", "CHECKPOINT")               // or it could not replay its log
		w.pg.Restart("--max_prepared_transactions=0") // which also leaves the pools with dead connections
		w.aborted(w.txn(w.both), "raise max_prepared_transactions")
		w.want("0 0 0")
	})
}
