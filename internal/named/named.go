// Package named serves interfaces that unlock by name, and keep no handle.
package named

import (
	"context"
	"fmt"
	"sync"

	"github.com/takt/takt"
)

// Locks remembers the locks that are held. The zero value has none.
type Locks struct{ held sync.Map } // of string to *takt.Lock

// Acquire is [takt.Client.Lock] or [takt.Client.TryLock].
type Acquire func(context.Context, string, ...takt.LockOption) (*takt.Lock, error)

// Lock takes name with acquire.
func (l *Locks) Lock(ctx context.Context, name string, acquire Acquire) error {
	lock, err := acquire(ctx, name)
	if err != nil {
		return fmt.Errorf("locking %q: %w", name, err)
	}
	if _, taken := l.held.LoadOrStore(name, lock); taken {
		// The last holder's Unlock, which is still to come, would free this grant.
		_ = lock.Unlock()
		return fmt.Errorf("%q is still in use by a holder in this process: %w", name, takt.ErrLost)
	}
	return nil
}

// Unlock frees name. It fails if the lock was lost before then.
func (l *Locks) Unlock(name string) error {
	lock, held := l.held.LoadAndDelete(name)
	if !held {
		return fmt.Errorf("%w: %q is not locked", takt.ErrInvalid, name)
	}
	if err := lock.(*takt.Lock).Unlock(); err != nil {
		return fmt.Errorf("%q ended before the work that it guarded: %w", name, err)
	}
	return nil
}
