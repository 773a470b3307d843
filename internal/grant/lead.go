package grant

import (
	"context"
	"errors"
)

// Lead runs fn each time campaign wins, until ctx ends or fn returns while it
// still leads. The leadership is released only after fn has returned.
func Lead(ctx context.Context, campaign func(context.Context) (*Lock, error), fn func(context.Context, uint64) error) error {
	for ctx.Err() == nil {
		l, err := campaign(ctx)
		switch {
		case errors.Is(err, ErrLost), errors.Is(err, ErrUnavailable):
			continue // a campaign fails so only after a whole lease of trying
		case err != nil:
			return err
		}
		if lost, err := serveTerm(ctx, l, fn); !lost && (err != nil || ctx.Err() == nil) {
			return err
		}
	}
	return ctx.Err()
}

func serveTerm(ctx context.Context, l *Lock, fn func(context.Context, uint64) error) (lost bool, err error) {
	defer func() { lost = l.Unlock() != nil }()
	if l.Err() != nil {
		return true, nil
	}
	// The term's context descends from the lock's, so that it has ended by the time
	// the lock has; from ctx it takes the values and, less urgently, the cancellation.
	term, cancel := context.WithCancelCause(valuesOf{l.Context(), context.WithoutCancel(ctx)})
	defer cancel(ErrUnlocked)
	defer context.AfterFunc(ctx, func() { cancel(context.Cause(ctx)) })()
	return false, fn(term, l.Token())
}

// valuesOf is a context that also has the values of another.
type valuesOf struct {
	context.Context
	other context.Context
}

func (c valuesOf) Value(key any) any {
	if v := c.Context.Value(key); v != nil {
		return v
	}
	return c.other.Value(key)
}
