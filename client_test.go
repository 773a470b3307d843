package takt_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/testenv"
	"github.com/takt/takt/takttest"
)

// got is a result that a test expects to have no error.
type got[T any] struct {
	value T
	err   error
}

func of[T any](value T, err error) got[T] { return got[T]{value, err} }

func (g got[T]) must(t *testing.T) T {
	t.Helper()
	if g.err != nil {
		t.Fatal(g.err)
	}
	return g.value
}

func (g got[T]) fails(t *testing.T, kind error) (text string) {
	t.Helper()
	if !errors.Is(g.err, kind) {
		t.Fatalf("got the error %v, want %v", g.err, kind)
	}
	return g.err.Error()
}

// later runs f in the background.
func later[T any](f func() (T, error)) <-chan got[T] {
	result := make(chan got[T], 1)
	go func() { result <- of(f()) }()
	return result
}

// awaitWaiters returns once n requests wait for name.
func awaitWaiters(t *testing.T, c *takt.Client, name string, n int) {
	t.Helper()
	for deadline := time.Now().Add(30 * time.Second); ; time.Sleep(2 * time.Millisecond) {
		list := of(c.Inspect(t.Context(), name)).must(t)
		if len(list) == 0 && n == 0 || len(list) == 1 && list[0].WaiterCount == n {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("%q never had %d waiters: %+v", name, n, list)
		}
	}
}

func TestLocks(t *testing.T) {
	t.Parallel()
	cluster := takttest.Start(t, 1)
	a, b := cluster.Client(), cluster.Client()
	run := func(name string, test func(t *testing.T, ctx context.Context)) {
		t.Run(name, func(t *testing.T) { test(t, t.Context()) })
	}

	run("100 goroutines of one client exclude each other", func(t *testing.T, ctx context.Context) {
		var (
			inside  atomic.Int32
			last    atomic.Uint64
			workers sync.WaitGroup
		)
		for range 100 {
			workers.Go(func() {
				for range 10 {
					l, err := a.Lock(ctx, "one")
					if err != nil {
						t.Error(err)
						return
					}
					if inside.Add(1) != 1 || last.Swap(l.Token()) >= l.Token() || l.Token() >= 1<<53 {
						t.Error("two holders, or tokens out of order")
					}
					inside.Add(-1)
					_ = l.Unlock()
				}
			})
		}
		workers.Wait()
	})

	run("names are unrelated", func(t *testing.T, ctx context.Context) {
		for _, name := range []string{"a", "a/", "a/b", "a\x00", " a", "A", "ä", "锁/🔒", strings.Repeat("n", 1024)} {
			of(a.TryLock(ctx, name)).must(t)
			of(b.TryLock(ctx, name)).fails(t, takt.ErrBusy)
		}
		for _, name := range []string{"", "\xff", strings.Repeat("n", 1025)} {
			of(a.Lock(ctx, name)).fails(t, takt.ErrInvalid)
		}
	})

	run("a cancelled wait leaves no ghost", func(t *testing.T, ctx context.Context) {
		for range 200 {
			l := of(a.Lock(ctx, "ghost")).must(t)
			brief, cancel := context.WithTimeout(ctx, rand.N(300*time.Microsecond))
			waiter := later(func() (*takt.Lock, error) { return b.Lock(brief, "ghost") })
			time.Sleep(rand.N(200 * time.Microsecond))
			_ = l.Unlock()
			if result := <-waiter; result.err == nil {
				_ = result.value.Unlock()
			} else {
				result.fails(t, context.DeadlineExceeded)
			}
			cancel()
		}
	})

	run("a repeated unlock frees no later grant", func(t *testing.T, ctx context.Context) {
		first := of(a.Lock(ctx, "twice")).must(t)
		_ = first.Unlock()
		second := of(a.Lock(ctx, "twice")).must(t)
		if err := first.Unlock(); err != nil || !errors.Is(context.Cause(first.Context()), takt.ErrUnlocked) {
			t.Fatal(err, context.Cause(first.Context()))
		}
		of(a.TryLock(ctx, "twice")).fails(t, takt.ErrBusy)
		if second.Err() != nil {
			t.Fatal(second.Err())
		}
	})

	run("Close frees everything", func(t *testing.T, ctx context.Context) {
		c := cluster.Client(takt.TTL(5 * time.Minute))
		held := of(c.Lock(ctx, "closing")).must(t)
		waiter := later(func() (*takt.Lock, error) { return c.Lock(ctx, "closing") })
		awaitWaiters(t, a, "closing", 1)
		if err := errors.Join(c.Close(), c.Close()); err != nil || !errors.Is(held.Err(), takt.ErrClosed) {
			t.Fatal(err, held.Err())
		}
		(<-waiter).fails(t, takt.ErrClosed)
		of(c.Lock(ctx, "x")).fails(t, takt.ErrClosed)
		of(c.Locks(ctx, "")).fails(t, takt.ErrClosed)
		of(a.TryLock(ctx, "closing")).must(t)
	})

	run("a downgrade lets readers in and no writer", func(t *testing.T, ctx context.Context) {
		l := of(a.Lock(ctx, "rw")).must(t)
		reader := later(func() (*takt.Lock, error) { return b.Lock(ctx, "rw", takt.Shared()) })
		awaitWaiters(t, a, "rw", 1)
		writer := later(func() (*takt.Lock, error) { return b.Lock(ctx, "rw") })
		awaitWaiters(t, a, "rw", 2)
		of(0, l.Downgrade()).must(t)
		_ = (<-reader).must(t).Unlock()
		of(a.TryLock(ctx, "rw", takt.Shared())).fails(t, takt.ErrBusy)
		before := l.Token()
		if of(0, l.Upgrade(ctx)).must(t); l.Token() <= before {
			t.Fatal("an upgrade has a new token")
		}
		of(0, l.Downgrade()).must(t)
		awaitWaiters(t, a, "rw", 1)
		_ = l.Unlock()
		(<-writer).must(t)
	})

	run("the second of two upgrades is a deadlock", func(t *testing.T, ctx context.Context) {
		first, second := of(a.Lock(ctx, "up", takt.Shared())).must(t), of(b.Lock(ctx, "up", takt.Shared())).must(t)
		upgraded := later(func() (int, error) { return 0, first.Upgrade(ctx) })
		awaitWaiters(t, a, "up", 1)
		of(0, second.Upgrade(ctx)).fails(t, takt.ErrDeadlock)
		of(0, second.Unlock()).must(t)
		(<-upgraded).must(t)
	})

	run("a semaphore has one limit", func(t *testing.T, ctx context.Context) {
		of(a.Lock(ctx, "pool", takt.Limit(2))).must(t)
		of(b.Lock(ctx, "pool", takt.Limit(3))).fails(t, takt.ErrInvalid)
		of(b.Lock(ctx, "pool", takt.Limit(0))).fails(t, takt.ErrInvalid)
		of(b.Lock(ctx, "pool", takt.Limit(2))).must(t)
		of(b.TryLock(ctx, "pool", takt.Limit(2))).fails(t, takt.ErrBusy)
	})

	run("20 clients with overlapping sets all finish", func(t *testing.T, ctx context.Context) {
		var (
			inside  [6]atomic.Int32
			workers sync.WaitGroup
		)
		for range 20 {
			c := cluster.Client()
			workers.Go(func() {
				for range 10 {
					set := rand.Perm(len(inside))[:3]
					l, err := c.LockAll(ctx, []string{fmt.Sprint("set", set[0]), fmt.Sprint("set", set[1]), fmt.Sprint("set", set[2])})
					if err != nil {
						t.Error(err)
						return
					}
					for _, step := range []int32{+1, -1} {
						for _, i := range set {
							if inside[i].Add(step) > 1 {
								t.Error("two holders")
							}
						}
					}
					_ = l.Unlock()
				}
			})
		}
		workers.Wait()
	})

	run("a deadlock has one victim, who is told the cycle", func(t *testing.T, ctx context.Context) {
		left, right := of(a.Lock(ctx, "left")).must(t), of(b.Lock(ctx, "right")).must(t)
		survivor := later(func() (*takt.Lock, error) { return a.Lock(ctx, "right", takt.Inside(left)) })
		awaitWaiters(t, a, "right", 1)
		text := of(b.Lock(ctx, "left", takt.Inside(right))).fails(t, takt.ErrDeadlock)
		if !strings.Contains(text, `holds "left"`) || !strings.Contains(text, `waits for "right"`) {
			t.Fatal(text)
		}
		_ = right.Unlock()
		(<-survivor).must(t)
	})

	run("an evicted holder is told before the next is", func(t *testing.T, ctx context.Context) {
		l, other := of(a.Lock(ctx, "evict", takt.Note("stuck"))).must(t), of(a.Lock(ctx, "bystander")).must(t)
		if evicted := of(b.Evict(ctx, "evict")).must(t); len(evicted) != 1 || evicted[0].Note != "stuck" || evicted[0].Token != l.Token() {
			t.Fatalf("%+v", evicted)
		}
		<-l.Context().Done()
		of(b.TryLock(ctx, "evict")).fails(t, takt.ErrBusy)
		of(0, l.Unlock()).fails(t, takt.ErrEvicted)
		of(b.Lock(ctx, "evict")).must(t)
		of(0, other.Err()).must(t)
		of(b.Evict(ctx, "nobody")).fails(t, takt.ErrNotFound)

		brief := of(a.Lock(ctx, "brief", takt.MaxHold(time.Millisecond))).must(t)
		<-brief.Context().Done()
		of(0, brief.Unlock()).fails(t, takt.ErrEvicted)
	})

	run("a periodic lock is granted once", func(t *testing.T, ctx context.Context) {
		century := takt.Every(100 * 365 * 24 * time.Hour)
		_ = of(a.Lock(ctx, "cron", century)).must(t).Unlock()
		of(b.Lock(ctx, "cron", century)).fails(t, takt.ErrAlreadyRan)
	})

	run("a long list comes whole", func(t *testing.T, ctx context.Context) {
		const pages, size = 3, 4000
		for page := range pages {
			names := make([]string, size)
			for i := range names {
				names[i] = fmt.Sprintf("list/%d/%d", page, i)
			}
			of(a.LockAll(ctx, names)).must(t)
		}
		if list := of(b.Locks(ctx, "list/")).must(t); len(list) != pages*size {
			t.Fatal(len(list))
		}
	})
}

func TestConnectErrors(t *testing.T) {
	t.Parallel()
	ctx, nobody := t.Context(), testenv.Addr(t)
	if text := of(takt.Connect(ctx, nobody, takt.TTL(time.Hour))).fails(t, takt.ErrUnavailable); !strings.Contains(text, nobody) {
		t.Error(text)
	}
	for _, servers := range []string{"", "localhost", "http://127.0.0.1:7411", "127.0.0.1:port"} {
		of(takt.Connect(ctx, servers)).fails(t, takt.ErrInvalid)
	}
	server := takttest.Start(t, 1).Addrs()
	if text := of(takt.Connect(ctx, server, takt.TTL(time.Hour))).fails(t, takt.ErrInvalid); !strings.Contains(text, "--max-ttl") {
		t.Error(text)
	}
	of(0, of(takt.Connect(ctx, " "+nobody+" , "+server+",")).must(t).Close()).must(t)
}

func TestFailoverCostsNothing(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), takttest.Start(t, 3)
	first := cluster.Coordinator()
	holder := cluster.Client(takt.TTL(30 * time.Second))
	// This one knows only a standby, and has a lease too long for claims.
	relayed := of(takt.Connect(ctx, cluster.Addr((first+1)%3), takt.TTL(time.Minute))).must(t)
	defer relayed.Close()

	l := of(holder.Lock(ctx, "x")).must(t)
	waiter := later(func() (*takt.Lock, error) { return relayed.Lock(ctx, "x") })
	awaitWaiters(t, holder, "x", 1)
	cluster.Stop(first)
	of(holder.TryLock(ctx, "x")).fails(t, takt.ErrBusy)
	for i := range 3 {
		cluster.Stop(i)
	}
	for i := range 3 {
		cluster.Restart(i)
	}
	awaitWaiters(t, holder, "x", 1)
	of(0, l.Unlock()).must(t)
	if next := (<-waiter).must(t); next.Token() <= l.Token() {
		t.Fatal("tokens fell")
	}
	if status := of(holder.Status(ctx)).must(t); len(status.Servers) != 3 || status.Epoch < 3 || status.Holders != 1 {
		t.Fatalf("%+v", status)
	}
}

func TestLostLeaseEndsLocksAndWaitsAndIsReplaced(t *testing.T) {
	t.Parallel()
	ctx, cluster := t.Context(), takttest.Start(t, 1)
	c := cluster.Client(takt.TTL(2 * time.Second))
	l := of(c.Lock(ctx, "x")).must(t)
	waiter := later(func() (*takt.Lock, error) { return c.Lock(ctx, "x") })
	awaitWaiters(t, c, "x", 1)
	cluster.Stop(0)
	<-l.Context().Done()
	of(0, l.Err()).fails(t, takt.ErrLost)
	(<-waiter).fails(t, takt.ErrLost)
	cluster.Restart(0)
	of(c.Lock(ctx, "x")).must(t)
	of(0, l.Err()).fails(t, takt.ErrLost)
}
