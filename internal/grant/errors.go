package grant

import (
	"errors"
	"fmt"
)

// The errors that package takt exports and documents.
var (
	ErrBusy        = errors.New("the lock is busy")
	ErrDeadlock    = errors.New("deadlock")
	ErrAlreadyRan  = errors.New("a run has already begun in this period")
	ErrLost        = errors.New("lock lost")
	ErrExpired     = fmt.Errorf("%w: its lease could not be renewed in time", ErrLost)
	ErrEvicted     = fmt.Errorf("%w: evicted", ErrLost)
	ErrUnseated    = fmt.Errorf("%w: asked to make way for another candidate", ErrLost)
	ErrUnlocked    = errors.New("the lock was unlocked")
	ErrClosed      = errors.New("the client is closed")
	ErrUnavailable = errors.New("no takt server is available")
	ErrInvalid     = errors.New("invalid request")
	ErrNotFound    = errors.New("not found")
	ErrOverLimit   = errors.New("over a limit of the server")
	ErrOvertaken   = errors.New("recovery has aborted the transaction")
	ErrDenied      = errors.New("permission denied")
	ErrConflict    = errors.New("the transaction conflicts with another")
	ErrIdle        = errors.New("the transaction was idle for too long")
	ErrUnknown     = errors.New("it is unknown whether the transaction has committed")
	ErrTooOld      = errors.New("the position is too old")
	ErrBehind      = errors.New("the server has not reached the position")
)

// Errorf returns an error that is kind to [errors.Is], and has only the given text.
func Errorf(kind error, format string, args ...any) error {
	return &described{kind, fmt.Sprintf(format, args...)}
}

type described struct {
	kind error
	text string
}

func (e *described) Error() string { return e.text }
func (e *described) Unwrap() error { return e.kind }
