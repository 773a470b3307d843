// Package grant is what the service's client and peer groups have in common:
// the Lock that they hand out, its options and errors, and the leader's loop.
package grant

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takt/takt/internal/host"
)

// Issuer is the far side of one Lock. Its methods are never called with the
// Lock's mutex held, and may be called from any goroutine.
type Issuer interface {
	// Deadline is the reading of [host.Now] before which nobody else can be
	// granted the lock. It does not block.
	Deadline() time.Duration
	// Release gives the lock back. It is called at most once, after the Lock's
	// context has ended, and also if the lock was lost.
	Release()
	// Upgrade makes a shared lock exclusive and returns the new token.
	Upgrade(ctx context.Context) (uint64, error)
	// Downgrade makes an exclusive lock shared.
	Downgrade() error
}

// Never is the deadline of a lock that cannot be taken away.
const Never = time.Duration(1 << 62)

// Lock is a granted lock; takt.Lock documents it. An issuer may embed one in its
// own record of the request, and calls Init before handing it out.
type Lock struct {
	issuer Issuer
	grace  time.Duration
	first  uint64 // the token that it was granted with, which names it to Inside
	token  atomic.Uint64

	mu       sync.Mutex
	cause    error // why it ended; nil while held
	released bool
	ctx      context.Context // made on first use: most locks never need one
	cancel   context.CancelCauseFunc
}

// Init readies l. It counts as lost from grace before its issuer's deadline.
func (l *Lock) Init(issuer Issuer, token uint64, grace time.Duration) {
	l.issuer, l.first, l.grace = issuer, token, grace
	l.token.Store(token)
}

// Issuer is who granted the lock.
func (l *Lock) Issuer() Issuer { return l.issuer }

// Token is the fencing token.
func (l *Lock) Token() uint64 { return l.token.Load() }

// Handle is the token that l was first granted with. An upgrade leaves it alone.
func (l *Lock) Handle() uint64 { return l.first }

// Deadline is the reading of [host.Now] before which nobody else can be granted
// the lock, unless it is released.
func (l *Lock) Deadline() time.Duration { return l.issuer.Deadline() }

// Context ends when the lock does.
func (l *Lock) Context() context.Context {
	l.checkClock()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx == nil {
		l.ctx, l.cancel = context.WithCancelCause(context.Background())
		if l.cause != nil {
			l.cancel(l.cause)
		}
	}
	return l.ctx
}

// Err is nil while the lock is held, and afterwards says why it is not.
func (l *Lock) Err() error {
	l.checkClock()
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.cause
}

// checkClock does not rely on the issuer's timer, which has yet to run when a
// process wakes from a pause.
func (l *Lock) checkClock() {
	if deadline := l.Deadline(); deadline != Never && host.Now() >= deadline-l.grace {
		l.End(ErrExpired)
	}
}

// End tells the holder that the lock is lost, unless it has already ended.
func (l *Lock) End(cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.end(cause)
}

func (l *Lock) end(cause error) {
	if l.cause == nil {
		l.cause = cause
		if l.cancel != nil {
			l.cancel(cause)
		}
	}
}

// Unlock ends the context and then releases the lock. If the lock had been lost
// before the first Unlock, it returns the cause.
func (l *Lock) Unlock() error {
	l.checkClock()
	l.mu.Lock()
	l.end(ErrUnlocked)
	cause, repeated := l.cause, l.released
	l.released = true
	l.mu.Unlock()
	if !repeated {
		l.issuer.Release()
	}
	if cause == ErrUnlocked { //nolint:errorlint // set just above, never wrapped
		return nil
	}
	return cause
}

// Upgrade makes a shared lock exclusive, with a new token.
func (l *Lock) Upgrade(ctx context.Context) error {
	if err := l.Err(); err != nil {
		return err
	}
	token, err := l.issuer.Upgrade(ctx)
	if err == nil {
		l.token.Store(token)
	}
	return err
}

// Downgrade makes an exclusive lock shared.
func (l *Lock) Downgrade() error {
	if err := l.Err(); err != nil {
		return err
	}
	return l.issuer.Downgrade()
}
