package takt

import "github.com/takt/takt/internal/grant"

// Errors to test for with [errors.Is].
var (
	// ErrBusy is TryLock's answer when it would have to wait.
	ErrBusy = grant.ErrBusy
	// ErrDeadlock fails the one request that closed a cycle of waits. Its text names the cycle.
	ErrDeadlock = grant.ErrDeadlock
	// ErrAlreadyRan fails a request with [Every] whose period has had its run.
	ErrAlreadyRan = grant.ErrAlreadyRan

	// ErrLost ends a lock, or a wait for one, against its owner's will.
	ErrLost = grant.ErrLost
	// ErrEvicted is the ErrLost of an eviction, by hand or by [MaxHold].
	ErrEvicted = grant.ErrEvicted
	// ErrUnseated is the ErrLost of a leader that is pre-empted or asked to hand over.
	ErrUnseated = grant.ErrUnseated
	// ErrUnlocked is why a lock has ended after Unlock.
	ErrUnlocked = grant.ErrUnlocked
	// ErrClosed ends everything of a client or group that was closed.
	ErrClosed = grant.ErrClosed

	// ErrConflict is what a Tx's methods return once the attempt has been aborted to
	// keep things serializable. [Client.Txn] then runs the function again.
	ErrConflict = grant.ErrConflict
	// ErrIdle aborts a transaction that has said nothing for longer than its [MaxIdle].
	ErrIdle = grant.ErrIdle
	// ErrUnknown says that a commit was sent and no answer could be had. After any
	// other error, a transaction has had no effect.
	ErrUnknown = grant.ErrUnknown
	// ErrTooOld ends a watch whose next commits are no longer kept. Scan, and watch from there.
	ErrTooOld = grant.ErrTooOld
	// ErrBehind says that a read's server did not reach the position of [After] in time.
	ErrBehind = grant.ErrBehind

	// ErrUnavailable says that no coordinator could be reached.
	ErrUnavailable = grant.ErrUnavailable
	// ErrInvalid says that a request is malformed, and would fail again.
	ErrInvalid = grant.ErrInvalid
	// ErrNotFound says that there is nothing of that name.
	ErrNotFound = grant.ErrNotFound
	// ErrOverLimit says that the server is at one of its limits. A later try may succeed.
	ErrOverLimit = grant.ErrOverLimit
	// ErrDenied says that the client's identity may not do this.
	ErrDenied = grant.ErrDenied
)
