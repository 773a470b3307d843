package takt

import (
	"context"

	"github.com/takt/takt/internal/grant"
)

// Lock is a lock that has been granted, by the service or by a group. It is safe
// for concurrent use.
type Lock grant.Lock

// Token is the fencing token. Each grant of a name has a higher one than all
// before it, and all are below 2^53. A resource that refuses a token lower than
// the highest it has seen is safe even from a holder that was paused.
func (l *Lock) Token() uint64 { return (*grant.Lock)(l).Token() }

// Context ends before anyone else can be granted the lock. [context.Cause] gives
// the same reason as [Lock.Err].
func (l *Lock) Context() context.Context { return (*grant.Lock)(l).Context() }

// Err is nil while the lock is held. Afterwards it is [ErrUnlocked], [ErrClosed] or
// an [ErrLost]. It reads the clock, so it is right straight after a pause.
func (l *Lock) Err() error { return (*grant.Lock)(l).Err() }

// Unlock ends the lock's context and gives the lock back. It does not wait for
// the server, and is safe to repeat. Call it on a lost lock too: it then returns
// why the lock was lost, and lets the next holder in sooner.
func (l *Lock) Unlock() error { return (*grant.Lock)(l).Unlock() }

// Upgrade makes a shared lock exclusive and gives it a new token. It goes ahead
// of all waiters, and waits until ctx ends for the other holders to leave. If two
// holders upgrade at once, the second gets [ErrDeadlock]. After any error the
// lock is as it was.
func (l *Lock) Upgrade(ctx context.Context) error { return (*grant.Lock)(l).Upgrade(ctx) }

// Downgrade makes an exclusive lock shared, with no gap in which a writer could
// enter. Like Unlock, it does not wait for the server.
func (l *Lock) Downgrade() error { return (*grant.Lock)(l).Downgrade() }
