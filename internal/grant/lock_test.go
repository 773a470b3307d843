package grant

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/takt/takt/internal/host"
)

type issuer struct {
	Issuer
	deadline  time.Duration
	onRelease func()
}

func (i *issuer) Deadline() time.Duration { return i.deadline }
func (i *issuer) Release()                { i.onRelease() }

func TestUnlockEndsTheContextFirstAndReleasesOnce(t *testing.T) {
	var (
		l        Lock
		ctx      context.Context
		releases int
	)
	l.Init(&issuer{deadline: host.Now() + time.Hour, onRelease: func() {
		if releases++; ctx.Err() == nil {
			t.Error("the lock was given back while its work could go on")
		}
	}}, 1, 0)
	ctx = l.Context()
	if err := errors.Join(l.Err(), l.Unlock(), l.Unlock()); err != nil || releases != 1 {
		t.Fatal(err, releases)
	}
}

func TestErrReadsTheClock(t *testing.T) {
	var l Lock
	far := &issuer{deadline: host.Now() + time.Hour, onRelease: func() {}}
	l.Init(far, 1, time.Minute)
	ctx := l.Context()
	far.deadline = host.Now() + time.Minute // as after a pause, before any timer has run
	if !errors.Is(l.Err(), ErrLost) || ctx.Err() == nil {
		t.Fatal("the lock is still believed in")
	}
	far.deadline += time.Hour
	if !errors.Is(l.Unlock(), ErrLost) {
		t.Fatal("a lost lock came back")
	}
}
