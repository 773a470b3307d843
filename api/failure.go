package api

import (
	"fmt"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// Fail builds a Failure.
func Fail(reason Reason, format string, args ...any) *Failure {
	return &Failure{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// Invalid builds the Failure for a malformed request.
func Invalid(format string, args ...any) *Failure {
	return Fail(Reason_REASON_INVALID, format, args...)
}

// Code is the gRPC code of a reason, which also fixes its HTTP status.
func (r Reason) Code() codes.Code {
	switch r {
	case Reason_REASON_INVALID:
		return codes.InvalidArgument
	case Reason_REASON_BUSY, Reason_REASON_DEADLOCK, Reason_REASON_EVICTED, Reason_REASON_UNSEATED:
		return codes.Aborted
	case Reason_REASON_CONFLICT, Reason_REASON_IDLE, Reason_REASON_FENCED:
		return codes.Aborted
	case Reason_REASON_TOO_OLD:
		return codes.OutOfRange
	case Reason_REASON_BEHIND:
		return codes.FailedPrecondition
	case Reason_REASON_ALREADY_RAN:
		return codes.AlreadyExists
	case Reason_REASON_LEASE_ENDED, Reason_REASON_NOT_FOUND:
		return codes.NotFound
	case Reason_REASON_OVER_LIMIT:
		return codes.ResourceExhausted
	case Reason_REASON_DENIED:
		return codes.PermissionDenied
	case Reason_REASON_UNAUTHENTICATED:
		return codes.Unauthenticated
	case Reason_REASON_UNAVAILABLE:
		return codes.Unavailable
	default:
		return codes.Unknown
	}
}

// Err is f as a gRPC error that carries f as its detail, or nil if f is nil.
func (f *Failure) Err() error {
	if f == nil {
		return nil
	}
	plain := status.New(f.Reason.Code(), f.Message)
	if detailed, err := plain.WithDetails(f); err == nil {
		return detailed.Err()
	}
	return plain.Err()
}

// FailureOf is the Failure that a gRPC error carries, or nil.
func FailureOf(err error) *Failure {
	for _, detail := range status.Convert(err).Details() {
		if f, ok := detail.(*Failure); ok {
			return f
		}
	}
	return nil
}
