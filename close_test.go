package takt_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/takttest"
)

func TestClose(t *testing.T) {
	t.Parallel()
	cluster := takttest.Start(t, 1)
	ctx, closing, other := t.Context(), cluster.Client(takt.TTL(time.Minute)), cluster.Client()
	held := of(other.Lock(ctx, "x")).must(t)
	waiting := later(func() (*takt.Lock, error) { return closing.Lock(ctx, "x") })
	awaitWaiters(t, other, "x", 1)

	leading, mayStop := make(chan struct{}), make(chan struct{})
	var group sync.WaitGroup
	defer group.Wait()
	defer close(mayStop)
	group.Go(func() {
		_ = closing.Lead(ctx, "slow to stop", func(context.Context, uint64) error {
			close(leading)
			<-mayStop
			return nil
		})
	})
	<-leading
	group.Go(func() { _ = closing.Close() })
	(<-waiting).fails(t, takt.ErrClosed)

	// While Close waits for the leader, the wait that it has ended is in nobody's way.
	awaitWaiters(t, other, "x", 0)
	_ = held.Unlock()
	of(other.TryLock(ctx, "x")).must(t)

	// A second Close waits for the first, even while the client has no stream.
	again := later(func() (struct{}, error) { return struct{}{}, closing.Close() })
	cluster.Restart(0)
	select {
	case <-again:
		t.Error("a second Close returned before the first")
	default:
	}
}
