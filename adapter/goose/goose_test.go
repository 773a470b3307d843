//go:build linux

package taktgoose_test

import (
	"context"
	"database/sql"
	"errors"
	"sync"
	"testing"

	"github.com/pressly/goose/v3"

	"github.com/takt/takt"
	taktgoose "github.com/takt/takt/adapter/goose"
	"github.com/takt/takt/internal/pgtest"
	"github.com/takt/takt/internal/servetest"
)

func TestMain(m *testing.M) { servetest.Main(m, "../..") }

func TestMigrations(t *testing.T) {
	pg := pgtest.Start(t, "locker", "session", "lost", "example")
	up := func(t *testing.T, database string, lock goose.ProviderOption, migrate func(context.Context, *sql.Tx) error) error {
		db, err := sql.Open("pgx", pg.URL(database))
		if err != nil {
			return err
		}
		defer db.Close()
		p, err := goose.NewProvider(goose.DialectPostgres, db, nil, lock, goose.WithGoMigrations(goose.NewGoMigration(1, &goose.GoFunc{RunTx: migrate}, nil)))
		if err == nil {
			_, err = p.Up(t.Context())
		}
		return err
	}

	for database, option := range map[string]func(*taktgoose.Locker) goose.ProviderOption{
		"locker":  func(l *taktgoose.Locker) goose.ProviderOption { return goose.WithLocker(l) },
		"session": func(l *taktgoose.Locker) goose.ProviderOption { return goose.WithSessionLocker(l) },
	} {
		t.Run("one of three replicas migrates, with a "+database, func(t *testing.T) {
			var replicas sync.WaitGroup
			for range 3 {
				c := servetest.Connect(t)
				replicas.Go(func() {
					err := up(t, database, option(taktgoose.NewLocker(c, database)), func(ctx context.Context, tx *sql.Tx) error {
						servetest.Await(t, "the other two queue", func() bool {
							info, _ := c.Inspect(ctx, database)
							return len(info) == 1 && info[0].WaiterCount == 2
						})
						_, err := tx.ExecContext(ctx, "create table once (id int)")
						return err
					})
					if err != nil {
						t.Error(err)
					}
				})
			}
			replicas.Wait()
			if n := pg.Exec(t, database, "select count(*) from goose_db_version where version_id = 1"); n != "1" {
				t.Errorf("it was applied %s times", n)
			}
		})
	}

	t.Run("a lost lock is reported", func(t *testing.T) {
		c := servetest.Connect(t)
		err := up(t, "lost", goose.WithLocker(taktgoose.NewLocker(c, "lost")), func(ctx context.Context, _ *sql.Tx) error {
			_, err := c.Evict(ctx, "lost")
			if err == nil {
				_, err = c.Lock(ctx, "a reply that comes after the eviction")
			}
			return err
		})
		if !errors.Is(err, takt.ErrLost) {
			t.Errorf("got %v", err)
		}
	})

	t.Run("the example", func(t *testing.T) {
		t.Setenv("DATABASE_URL", pg.URL("example"))
		Example()
		if n := pg.Exec(t, "example", "select count(*) from accounts"); n != "0" {
			t.Errorf("got %q", n)
		}
	})
}
