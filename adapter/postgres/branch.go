package postgres

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takt/takt"
)

// ErrManaged is what Commit and Rollback of an enlisted transaction return.
var ErrManaged = errors.New("takt ends an enlisted transaction: return nil from its function to commit, or an error to roll back")

// enlisted is the transaction that the user sees.
type enlisted struct {
	pgx.Tx
	wrote bool // true saves asking the database
}

func (*enlisted) Commit(context.Context) error   { return ErrManaged }
func (*enlisted) Rollback(context.Context) error { return ErrManaged }

func (tx *enlisted) Exec(ctx context.Context, sql string, arguments ...any) (pgconn.CommandTag, error) {
	tag, err := tx.Tx.Exec(ctx, sql, arguments...)
	tx.wrote = tx.wrote || (tag.Insert() || tag.Update() || tag.Delete()) && tag.RowsAffected() > 0
	return tag, err
}

// branch keeps its connection to the end. If it went back to the pool when prepared,
// transactions that wait for this one's locks could take every connection.
type branch struct {
	db   *DB
	conn *pgxpool.Conn // nil once given back
	site takt.Site
	tx   enlisted
}

// The states of a connection.
const (
	idle   = 'I'
	failed = 'E'
)

func (b *branch) state() byte { return b.conn.Conn().PgConn().TxStatus() }

func (b *branch) Site() takt.Site { return b.site }

// run sends SQL of takt's own, if the user has left the transaction fit for it.
func (b *branch) run(ctx context.Context, sql string) error {
	err := b.fit()
	if err == nil {
		_, err = b.conn.Exec(ctx, sql)
	}
	return err
}

// fit matters because PostgreSQL answers COMMIT and PREPARE without an error when
// the transaction has failed, or when there is none.
func (b *branch) fit() error {
	switch conn := b.conn.Conn(); {
	case conn.IsClosed():
		return errors.New("the connection was lost")
	case conn.PgConn().IsBusy():
		return errors.New("the rows of a query are still open: close them")
	case b.state() == failed:
		return errors.New("an earlier statement failed, and its error was dropped: return the error, or run the statement in Nest and return it there")
	case b.state() == idle:
		return fmt.Errorf("%w: the transaction was ended by its own SQL: leave COMMIT and ROLLBACK to takt", takt.ErrUnknown)
	}
	return nil
}

// Savepoints of one name stack up.
func (b *branch) Nest(ctx context.Context) error { return b.run(ctx, "SAVEPOINT takt_nest") }

func (b *branch) Unnest(ctx context.Context, keep bool) error {
	if keep {
		return b.run(ctx, "RELEASE takt_nest")
	}
	_, err := b.conn.Exec(ctx, "ROLLBACK TO takt_nest; RELEASE takt_nest")
	return err
}

func (b *branch) ReadOnly(ctx context.Context) (readOnly bool, err error) {
	if err = b.fit(); err == nil && !b.tx.wrote {
		err = b.conn.QueryRow(ctx, "SELECT pg_catalog.txid_current_if_assigned() IS NULL").Scan(&readOnly)
	}
	return readOnly, err
}

func (b *branch) Commit(ctx context.Context) error {
	if err := b.fit(); err != nil {
		return err
	}
	err := b.tx.Tx.Commit(ctx)
	// Only a plain ERROR rules a commit out: a backend can be terminated just after one.
	if err != nil && serverError(err).SeverityUnlocalized != "ERROR" {
		return fmt.Errorf("%w: COMMIT got no answer: %w", takt.ErrUnknown, err)
	}
	return err
}

func (b *branch) Prepare(ctx context.Context, name string) error {
	err := b.run(ctx, "PREPARE TRANSACTION "+literal(name))
	if hint := serverError(err).Hint; strings.Contains(hint, "max_prepared_transactions") {
		return fmt.Errorf("%w: raise max_prepared_transactions to max_connections in postgresql.conf, and restart PostgreSQL", err)
	}
	return err
}

func (b *branch) Finish(ctx context.Context, name string, commit bool) error {
	if b.conn != nil && b.state() == idle && !b.conn.Conn().IsClosed() {
		err := finish(ctx, b.conn.Conn(), name, commit)
		if err == nil || !b.conn.Conn().IsClosed() {
			return err
		}
	}
	b.Close(ctx)
	return b.db.Finish(ctx, b.site.ID, name, commit)
}

func (b *branch) Close(ctx context.Context) {
	if b.conn == nil {
		return
	}
	if b.state() != idle {
		_ = b.tx.Tx.Rollback(ctx) // failing, it closes the connection, which rolls back too
	} else {
		// A copy that the user has kept must not reach the connection's next borrower.
		// Under a dead context, Commit marks it closed and sends nothing.
		dead, cancel := context.WithCancel(ctx)
		cancel()
		_ = b.tx.Tx.Commit(dead)
	}
	b.conn.Release()
	b.conn = nil
}

// literal quotes a name, which these statements cannot take as a parameter.
func literal(name string) string {
	return "E'" + strings.ReplaceAll(strings.ReplaceAll(name, `\`, `\\`), `'`, `''`) + "'"
}
