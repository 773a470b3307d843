// Package postgres lets PostgreSQL databases take part in takt's transactions, and
// fences their tables against a lock's stale holders.
//
// A transaction that writes to several databases commits in all or in none. Each
// database needs max_prepared_transactions above 0, and takt's servers must have
// been given it (takt serve --postgres NAME=URL), so that they can finish what a
// dead client leaves prepared.
package postgres

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/takt/takt"
)

// DB is one database. It is safe for concurrent use.
type DB struct {
	pool        *pgxpool.Pool
	ownsPool    bool
	lockTimeout time.Duration
	isolation   pgx.TxIsoLevel
}

// Option configures a [DB].
type Option func(*DB)

// LockTimeout bounds each wait for a lock, or for a connection of a full pool. No
// database can see a deadlock that runs through another, so this is what breaks
// one: the transaction is rolled back and run again. The default is 2 seconds.
func LockTimeout(d time.Duration) Option {
	return func(db *DB) { db.lockTimeout = max(d, 2*time.Millisecond) }
}

// Isolation sets the level of enlisted transactions. The default is the database's.
func Isolation(level pgx.TxIsoLevel) Option { return func(db *DB) { db.isolation = level } }

// New returns the database behind a pool, which stays the caller's to close.
func New(pool *pgxpool.Pool, options ...Option) *DB {
	db := &DB{pool: pool, lockTimeout: 2 * time.Second}
	for _, option := range options {
		option(db)
	}
	return db
}

// Open returns the database at a URL, or a keyword string, as [pgxpool.ParseConfig]
// reads it. It connects when first used.
func Open(url string, options ...Option) (*DB, error) {
	config, err := pgxpool.ParseConfig(url)
	if err != nil || url == "" {
		// pgx quotes the URL, and in a malformed one it may not find the password to hide.
		return nil, fmt.Errorf("%w: want a PostgreSQL URL such as postgres://USER:PASSWORD@HOST:5432/DATABASE, with punctuation in the password percent-encoded, valid options, and readable certificate files", takt.ErrInvalid)
	}
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = 10 * time.Second
	}
	pool, err := pgxpool.NewWithConfig(context.Background(), config)
	if err != nil {
		return nil, err
	}
	db := New(pool, options...)
	db.ownsPool = true
	return db, nil
}

// Pool is for work outside takt's transactions.
func (db *DB) Pool() *pgxpool.Pool { return db.pool }

// Close closes the pool, if [Open] made it.
func (db *DB) Close() {
	if db.ownsPool {
		db.pool.Close()
	}
}

// Enlist returns the database's part in tx: an ordinary pgx transaction, the same one at
// each call. takt commits it or rolls it back, and sets savepoints for [takt.Tx.Nest].
// Return its errors from the transaction's function: after a deadlock, a lock timeout or
// a serialization failure, that is run again.
func (db *DB) Enlist(tx *takt.Tx) (pgx.Tx, error) {
	b, err := tx.Enlist(db)
	if err != nil {
		return nil, err
	}
	return &b.(*branch).tx, nil
}

// Exec enlists the database in tx, and runs one statement there.
func (db *DB) Exec(tx *takt.Tx, sql string, arguments ...any) (pgconn.CommandTag, error) {
	enlisted, err := db.Enlist(tx)
	if err != nil {
		return pgconn.CommandTag{}, err
	}
	return enlisted.Exec(tx.Context(), sql, arguments...)
}

// Begin implements [takt.Participant]. Programs call [DB.Enlist].
func (db *DB) Begin(ctx context.Context) (takt.Branch, error) {
	// Unequal timeouts let one side of a deadlock win.
	timeout := db.lockTimeout - rand.N(db.lockTimeout/2)
	begin := "BEGIN"
	if db.isolation != "" {
		begin += " ISOLATION LEVEL " + string(db.isolation)
	}
	begin += fmt.Sprintf("; SET LOCAL lock_timeout = %d", timeout.Milliseconds())

	for spare := db.pool.Stat().TotalConns(); ; spare-- {
		conn, err := db.acquire(ctx, timeout)
		if err != nil {
			return nil, err
		}
		b := &branch{db: db, conn: conn}
		if b.site, err = siteOf(ctx, conn.Conn()); err == nil {
			if b.tx.Tx, err = conn.BeginTx(ctx, pgx.TxOptions{BeginQuery: begin}); err == nil {
				return b, nil
			}
		}
		// After the database restarts, the pool is full of dead connections.
		dead := conn.Conn().IsClosed()
		conn.Release()
		if !dead || spare <= 0 || ctx.Err() != nil {
			return nil, err
		}
	}
}

var errPoolFull = errors.New("every connection of the pool stayed in use")

func (db *DB) acquire(ctx context.Context, timeout time.Duration) (*pgxpool.Conn, error) {
	bounded, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := db.pool.Acquire(bounded)
	switch {
	case err == nil || bounded.Err() == nil || ctx.Err() != nil:
		return conn, err
	case db.pool.Stat().AcquiredConns() > 0:
		return nil, errPoolFull
	}
	return db.pool.Acquire(ctx) // the database is slow to connect, and that is no deadlock
}

// SQLSTATE codes.
const (
	checkViolation        = "23514"
	serializationFailure  = "40001"
	deadlockDetected      = "40P01"
	insufficientPrivilege = "42501"
	undefinedTable        = "42P01"
	undefinedObject       = "42704"
	lockNotAvailable      = "55P03"
)

// Conflict implements [takt.Participant].
func (*DB) Conflict(err error) bool {
	switch e := serverError(err); e.Code {
	case serializationFailure, deadlockDetected:
		return true
	case lockNotAvailable:
		return e.Routine == "ProcessInterrupts" // lock_timeout; NOWAIT has the same code, and means it
	}
	return errors.Is(err, errPoolFull)
}

// serverError is what PostgreSQL said, or else empty.
func serverError(err error) *pgconn.PgError {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		return e
	}
	return &pgconn.PgError{}
}
