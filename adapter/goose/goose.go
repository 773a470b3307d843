// Package taktgoose lets one process at a time run goose's migrations, on any
// database, whether or not it has locks of its own.
package taktgoose

import (
	"context"
	"database/sql"

	"github.com/pressly/goose/v3/lock"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/named"
)

// Locker is a [lock.Locker] and a [lock.SessionLocker]. Give it to a provider as one
// or the other.
type Locker struct {
	client *takt.Client
	name   string
	locks  named.Locks
}

var (
	_ lock.Locker        = (*Locker)(nil)
	_ lock.SessionLocker = (*Locker)(nil)
)

// NewLocker returns a Locker that holds the lock name while migrations run. Use one
// name for each database.
func NewLocker(c *takt.Client, name string) *Locker { return &Locker{client: c, name: name} }

// Lock waits for its turn, for as long as ctx allows.
func (l *Locker) Lock(ctx context.Context, _ *sql.DB) error {
	return l.locks.Lock(ctx, l.name, l.client.Lock)
}

// Unlock fails with a [takt.ErrLost] if the lock was lost meanwhile, and goose returns
// that error: another process may then have been migrating at the same time.
func (l *Locker) Unlock(context.Context, *sql.DB) error { return l.locks.Unlock(l.name) }

// SessionLock is [Locker.Lock].
func (l *Locker) SessionLock(ctx context.Context, _ *sql.Conn) error { return l.Lock(ctx, nil) }

// SessionUnlock is [Locker.Unlock].
func (l *Locker) SessionUnlock(ctx context.Context, _ *sql.Conn) error { return l.Unlock(ctx, nil) }
