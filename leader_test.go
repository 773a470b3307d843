package takt_test

import (
	"context"
	"errors"
	"iter"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/takttest"
)

func TestLeaders(t *testing.T) {
	t.Parallel()
	cluster := takttest.Start(t, 1)
	observer := cluster.Client()
	next, stop := iter.Pull2(observer.WatchLeader(t.Context(), "e"))
	defer stop()
	var lastTerm uint64
	expect := func(value string) {
		t.Helper()
		leader, err, _ := next()
		if err != nil || leader.Value != value || value != "" && leader.Term <= lastTerm {
			t.Fatalf("got %+v, %v; want %q after term %d", leader, err, value, lastTerm)
		}
		lastTerm = max(lastTerm, leader.Term)
	}

	var leading atomic.Int32
	stand := func(value string, toStop time.Duration, options ...takt.LockOption) (withdraw func()) {
		c := cluster.Client()
		ctx, cancel := context.WithCancel(t.Context())
		result := later(func() (int, error) {
			return 0, c.Lead(ctx, "e", func(ctx context.Context, _ uint64) error {
				if leading.Add(1) != 1 {
					t.Error("two leaders")
				}
				defer leading.Add(-1)
				<-ctx.Done()
				time.Sleep(toStop)
				return ctx.Err()
			}, append(options, takt.Value(value))...)
		})
		return func() {
			cancel()
			(<-result).fails(t, context.Canceled)
		}
	}

	expect("")
	withdrawSlow := stand("slow", 2*time.Second)
	expect("slow")
	withdrawPatient := stand("patient", 0, takt.Priority(5))
	awaitWaiters(t, observer, "e", 1)
	if leader := of(observer.Leader(t.Context(), "e")).must(t); leader.Value != "slow" || leader.Evicted {
		t.Fatalf("priority alone unseated the leader: %+v", leader)
	}
	withdrawPushy := stand("pushy", 0, takt.Priority(9), takt.Preempt())
	expect("pushy")
	awaitWaiters(t, observer, "e", 2) // the slow one stands again
	withdrawSlow()

	of(0, observer.Handover(t.Context(), "e", "stranger")).fails(t, takt.ErrNotFound)
	of(0, observer.Handover(t.Context(), "e", "patient")).must(t)
	expect("patient")
	withdrawPushy()
	awaitWaiters(t, observer, "e", 0)
	withdrawPatient()
	expect("")

	finished := errors.New("finished")
	of(0, observer.Lead(t.Context(), "e", func(context.Context, uint64) error { return finished })).fails(t, finished)
}
