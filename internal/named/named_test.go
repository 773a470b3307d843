package named

import (
	"context"
	"errors"
	"math"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/grant"
)

type issuer struct {
	grant.Issuer
	lock     grant.Lock
	released bool
}

func (i *issuer) Deadline() time.Duration { return math.MaxInt64 }
func (i *issuer) Release()                { i.released = true }

func (i *issuer) acquire(context.Context, string, ...takt.LockOption) (*takt.Lock, error) {
	i.lock.Init(i, 1, 0)
	return (*takt.Lock)(&i.lock), nil
}

func TestALostHoldersUnlockCannotFreeTheNextGrant(t *testing.T) {
	var locks Locks
	var first, second, third issuer
	if err := locks.Lock(t.Context(), "a", first.acquire); err != nil {
		t.Fatal(err)
	}
	first.lock.End(grant.ErrExpired)
	if err := locks.Lock(t.Context(), "a", second.acquire); !errors.Is(err, takt.ErrLost) || !second.released {
		t.Errorf("while the first holder works on: %v, released %v", err, second.released)
	}
	if err := locks.Unlock("a"); !errors.Is(err, takt.ErrLost) {
		t.Errorf("the first holder is told %v", err)
	}
	if err := locks.Lock(t.Context(), "a", third.acquire); err != nil || third.released {
		t.Errorf("afterwards: %v, released %v", err, third.released)
	}
}
