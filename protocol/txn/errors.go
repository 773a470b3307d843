package txn

import (
	"errors"
	"fmt"
)

// Errors to test for with [errors.Is].
var (
	// ErrWait says that a call has to be repeated when the transaction is ready.
	ErrWait = errors.New("waiting")

	// ErrConflict aborts a transaction that may well succeed if it is run again.
	ErrConflict = errors.New("conflict")
	// ErrDeadlock is the ErrConflict of the youngest member of a cycle of waits.
	ErrDeadlock = fmt.Errorf("%w: deadlock", ErrConflict)
	// ErrCascade is the ErrConflict of one that used an aborted transaction's write.
	ErrCascade = fmt.Errorf("%w: cascading abort", ErrConflict)

	// ErrInvalid refuses a call that would fail again, such as one past a size limit.
	ErrInvalid = errors.New("invalid")
	// ErrNoStore says that there is no store of that name.
	ErrNoStore = errors.New("no such store")
	// ErrFull refuses a commit that would take the stores past their capacity.
	ErrFull = errors.New("the stores are full")
	// ErrEnded answers a transaction that its owner has committed or aborted.
	ErrEnded = errors.New("the transaction has ended")
)

// refusal is an error of some kind whose text does not repeat the kind's.
type refusal struct {
	kind error
	text string
}

func (r *refusal) Error() string { return r.text }
func (r *refusal) Unwrap() error { return r.kind }

func refuse(kind error, format string, args ...any) error {
	return &refusal{kind, fmt.Sprintf(format, args...)}
}
