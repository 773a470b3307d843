package cli

import (
	"errors"
	"fmt"

	"github.com/takt/takt"
)

// Exit codes; those from 64 up are sysexits.h's.
const (
	exitNo          = 1  // a command's plain "no"
	exitUsage       = 64 // a mistake on the command line
	exitInput       = 65 // unreadable input
	exitUnavailable = 69 // no server
	exitLost        = 75 // lock lost, or outcome unknown
	exitDenied      = 77
)

// exitError gives an error its exit code. With a nil err, nothing is printed.
type exitError struct {
	code int
	err  error
}

func (e *exitError) Unwrap() error { return e.err }

func (e *exitError) Error() string {
	if e.err == nil {
		return ""
	}
	return e.err.Error()
}

func exitWith(code int, err error) error { return &exitError{code, err} }

func usagef(format string, args ...any) error {
	return exitWith(exitUsage, fmt.Errorf(format, args...))
}

func exitCode(err error) int {
	if e, ok := errors.AsType[*exitError](err); ok {
		return e.code
	}
	switch {
	case errors.Is(err, takt.ErrUnknown):
		return exitLost
	case errors.Is(err, takt.ErrInvalid):
		return exitUsage
	case errors.Is(err, takt.ErrUnavailable), errors.Is(err, takt.ErrOverLimit):
		return exitUnavailable
	case errors.Is(err, takt.ErrLost):
		return exitLost
	case errors.Is(err, takt.ErrDenied):
		return exitDenied
	}
	return exitNo
}
