package group_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/testenv"
	"github.com/takt/takt/takttest"
)

func patient(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func brief(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	t.Cleanup(cancel)
	return ctx
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantError(t *testing.T, err, kind error, text string) {
	t.Helper()
	if !errors.Is(err, kind) || !strings.Contains(err.Error(), text) {
		t.Errorf("got %v; want %v with %q", err, kind, text)
	}
}

func join(t *testing.T, c group.Config) *group.Group {
	t.Helper()
	if c.Name == "" {
		c.Name = t.Name()
	}
	c.Logger = slog.New(slog.DiscardHandler)
	g, err := group.Join(patient(t), c)
	must(t, err)
	t.Cleanup(func() { must(t, g.Close()) })
	return g
}

// fixed starts n members on a fixed list.
func fixed(t *testing.T, n int, configure func(i int, c *group.Config)) (members []*group.Group) {
	addrs := testenv.Addrs(t, n)
	for i, addr := range addrs {
		c := group.Config{Listen: addr, Peers: addrs}
		configure(i, &c)
		members = append(members, join(t, c))
	}
	return members
}

func defaults(int, *group.Config) {}

func each(t *testing.T, members []*group.Group, f func(i int, g *group.Group) error) {
	t.Helper()
	errs := make([]error, len(members))
	var wg sync.WaitGroup
	for i, g := range members {
		wg.Go(func() { errs[i] = f(i, g) })
	}
	wg.Wait()
	must(t, errors.Join(errs...))
}

func read(ctx context.Context, g *group.Group, n int) (texts []string, err error) {
	for m, err := range g.Messages(ctx) {
		if err != nil {
			return texts, err
		}
		if texts = append(texts, string(m.Data)); len(texts) == n {
			break
		}
	}
	return texts, nil
}

func TestLocksExclude(t *testing.T) {
	for _, algorithm := range []group.LockAlgorithm{group.RicartAgrawala, group.Centralized, group.TokenRing} {
		ctx := patient(t)
		members := fixed(t, 3, func(_ int, c *group.Config) { c.Locks = algorithm })
		var inside, last atomic.Uint64
		each(t, slices.Repeat(members, 2), func(_ int, g *group.Group) error {
			for range 100 {
				l, err := g.Lock(ctx, "a")
				if err != nil {
					return err
				}
				if inside.Add(1) != 1 || last.Swap(l.Token()) >= l.Token() {
					return fmt.Errorf("%s: two holders, or token %d fell", algorithm, l.Token())
				}
				time.Sleep(time.Microsecond)
				inside.Store(0)
				if err := l.Unlock(); err != nil {
					return err
				}
			}
			return nil
		})

		held, err := members[0].Lock(ctx, "a")
		must(t, err)
		for _, g := range members {
			_, err = g.TryLock(ctx, "a")
			wantError(t, err, takt.ErrBusy, "")
		}
		_, err = members[1].Lock(brief(t), "a")
		wantError(t, err, context.DeadlineExceeded, "")
		must(t, members[0].Close())
		wantError(t, context.Cause(held.Context()), takt.ErrClosed, "")
		_, err = members[2].Lock(ctx, "a")
		must(t, err)
	}
}

func TestEveryOrderDeliversEverything(t *testing.T) {
	const count = 1000
	for _, order := range []group.Order{group.FIFO, group.Causal, group.Total} {
		ctx := patient(t)
		members := fixed(t, 3, func(_ int, c *group.Config) { c.Order = order })
		got := make([][]string, 3)
		each(t, slices.Repeat(members, 2), func(i int, g *group.Group) (err error) {
			if i >= 3 {
				got[i-3], err = read(ctx, g, 3*count)
				return err
			}
			for n := 0; n < count && err == nil; n++ {
				err = g.Multicast(ctx, fmt.Appendf(nil, "%d %2000d", i, n))
			}
			return err
		})
		for _, texts := range got {
			if order == group.Total && !slices.Equal(texts, got[0]) {
				t.Fatal("two members delivered in different orders")
			}
			next := map[string]int{}
			for _, text := range texts {
				fields := strings.Fields(text)
				if fields[1] != strconv.Itoa(next[fields[0]]) {
					t.Fatalf("%s: got %v, want number %d", order, fields, next[fields[0]])
				}
				next[fields[0]]++
			}
		}
	}
}

func TestLastWordsOutliveClose(t *testing.T) {
	ctx, members := patient(t), fixed(t, 2, defaults)
	big := strings.Repeat("x", group.MaxMessage)
	must(t, members[0].Multicast(ctx, nil))
	must(t, members[0].Send(ctx, members[1].Self(), []byte(big)))
	must(t, members[0].Close())
	got, err := read(ctx, members[1], 2)
	if must(t, err); !slices.Equal(got, []string{"", big}) {
		t.Errorf("got %.20q", got)
	}
	must(t, members[1].Multicast(ctx, nil))
	wantError(t, members[1].Multicast(ctx, []byte(big+"x")), takt.ErrInvalid, "limit")
	wantError(t, members[1].Send(ctx, group.Member{ID: "nobody"}, nil), takt.ErrNotFound, "nobody")
	wantError(t, members[0].Multicast(ctx, nil), takt.ErrClosed, "")
}

func TestSnapshotsConserveMoney(t *testing.T) {
	ctx, cancel := context.WithCancel(patient(t))
	var (
		locks    [3]sync.Mutex
		balances [3]int
		workers  sync.WaitGroup
	)
	defer workers.Wait()
	defer cancel()
	members := fixed(t, 3, func(i int, c *group.Config) {
		c.State, c.StateLock = func() []byte { return []byte(strconv.Itoa(balances[i])) }, &locks[i]
	})
	for i, g := range members {
		workers.Go(func() {
			for _, err := range g.Messages(ctx) {
				if locks[i].Lock(); err == nil {
					balances[i]++
				}
				locks[i].Unlock()
			}
		})
		workers.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(50 * time.Microsecond) {
				if locks[i].Lock(); balances[i] > -100*i && g.Send(ctx, members[(i+1)%3].Self(), nil) == nil {
					balances[i]--
				}
				locks[i].Unlock()
			}
		})
	}
	var inFlight atomic.Int64
	each(t, members, func(_ int, g *group.Group) error {
		for n := 0; n < 20 || inFlight.Load() == 0; n++ {
			s, err := g.Snapshot(ctx)
			if err != nil {
				return err
			}
			total := 0
			for _, part := range s.Parts {
				balance, _ := strconv.Atoi(string(part.State))
				total += balance + len(part.InFlight)
				inFlight.Add(int64(len(part.InFlight)))
			}
			if total != 0 || len(s.Parts) != 3 {
				return fmt.Errorf("the total is %d in %+v", total, s)
			}
		}
		return nil
	})
}

func TestMajorityElectsWhileLocksWait(t *testing.T) {
	ctx, addrs := patient(t), testenv.Addrs(t, 3)
	config := func(i int) group.Config { return group.Config{Listen: addrs[i], Peers: addrs, TTL: time.Second} }
	a, b := join(t, config(0)), join(t, config(1))
	_, err := a.Lock(brief(t), "x")
	wantError(t, err, context.DeadlineExceeded, "no link to "+addrs[2])
	first, err := a.Campaign(ctx, "x")
	must(t, err)
	go func() {
		<-first.Context().Done()
		_ = first.Unlock()
	}()
	must(t, b.Lead(ctx, "x", func(_ context.Context, term uint64) error {
		if first.Err() == nil || term <= first.Token() {
			t.Errorf("term %d began beside term %d (%v)", term, first.Token(), first.Err())
		}
		return nil
	}, takt.Priority(1), takt.Preempt()))

	join(t, config(2))
	_, err = a.Lock(ctx, "x")
	must(t, err)
}

func TestOtherSettingsAreRefused(t *testing.T) {
	addrs := testenv.Addrs(t, 3)
	good := group.Config{Name: "g", Listen: addrs[0], Peers: addrs[:2]}
	first := join(t, good)
	good.Listen = addrs[1]
	for want, change := range map[string]func(*group.Config){
		`its group name is "g", and ours is "h"`: func(c *group.Config) { c.Name = "h" },
		"its peer list is":                       func(c *group.Config) { c.Peers = addrs },
		"its lock algorithm is":                  func(c *group.Config) { c.Locks = group.TokenRing },
		"its order is":                           func(c *group.Config) { c.Order = group.FIFO },
		"its time to live is":                    func(c *group.Config) { c.TTL = time.Minute },
	} {
		c := good
		change(&c)
		g, err := group.Join(patient(t), c)
		if err == nil { // the refusal was slow
			err = g.Wait(patient(t), 2)
			must(t, g.Close())
		}
		wantError(t, err, takt.ErrInvalid, want)
	}

	stranger, err := net.Dial("tcp", addrs[0])
	must(t, err)
	defer stranger.Close()
	fmt.Fprint(stranger, "GET / HTTP/1.1\r\n\r\n")

	// The same list, as people type it.
	_, port, _ := net.SplitHostPort(addrs[0])
	good.Peers = []string{" LocalHost:" + port + " ", "", addrs[0]}
	join(t, good)
	must(t, first.Wait(patient(t), 2))
}

func TestBadConfig(t *testing.T) {
	addr := testenv.Addr(t)
	for want, change := range map[string]func(*group.Config){
		"name":          func(c *group.Config) { c.Name = "" },
		"either":        func(c *group.Config) { c.Peers = nil },
		"own address":   func(c *group.Config) { c.Listen = "" },
		"HOST:PORT":     func(c *group.Config) { c.Peers = []string{"127.0.0.1"} },
		"cannot dial":   func(c *group.Config) { c.Listen = "127.0.0.1:0" },
		"needs TLS":     func(c *group.Config) { c.Listen = ":0" },
		`"random" is`:   func(c *group.Config) { c.Order = "random" },
		"can be fair":   func(c *group.Config) { c.Locks, c.Fair = group.Centralized, true },
		"shortest is 5": func(c *group.Config) { c.TTL = time.Millisecond },
	} {
		c := group.Config{Name: "g", Listen: addr, Peers: []string{addr}}
		change(&c)
		_, err := group.Join(patient(t), c)
		wantError(t, err, takt.ErrInvalid, want)
	}
	g := fixed(t, 1, defaults)[0]
	_, err := g.Lock(patient(t), "a", takt.Shared())
	wantError(t, err, takt.ErrInvalid, "only the service")
	_, err = g.Lock(patient(t), "\xffa")
	wantError(t, err, takt.ErrInvalid, "UTF-8")
	wantError(t, g.Wait(patient(t), 2), takt.ErrInvalid, "never")
}

func TestViewsFromTheService(t *testing.T) {
	cluster := takttest.Start(t, 1)

	t.Run("a joiner gets the state", func(t *testing.T) {
		ctx := patient(t)
		var log, restored string
		a := join(t, group.Config{Client: cluster.Client(), State: func() []byte { return []byte(log) }})
		must(t, a.Multicast(ctx, []byte("before")))
		b := join(t, group.Config{Client: cluster.Client(), Restore: func(state []byte) error { restored = string(state); return nil }})
		must(t, a.Multicast(ctx, []byte("after")))
		for m, err := range a.Messages(ctx) {
			must(t, err)
			if log += string(m.Data); log != "before" {
				break
			}
		}
		got, err := read(ctx, b, 1)
		if must(t, err); restored != "before" || got[0] != "after" {
			t.Errorf("restored %q, then got %q", restored, got)
		}
		listed, err := group.Members(ctx, cluster.Client(), t.Name())
		if want := []group.Member{a.Self(), b.Self()}; err != nil || !slices.Equal(listed, want) || !slices.Equal(a.Members(), want) {
			t.Errorf("the service lists %v (%v) and the group %v; want %v", listed, err, a.Members(), want)
		}
		_, err = group.Join(ctx, group.Config{Name: t.Name(), Client: cluster.Client(), Order: group.FIFO})
		wantError(t, err, takt.ErrInvalid, "its order is")
		must(t, a.Multicast(ctx, nil))
	})

	t.Run("closing the client ends the leader first", func(t *testing.T) {
		ctx, client := patient(t), cluster.Client()
		a, b := join(t, group.Config{Client: client}), join(t, group.Config{Client: cluster.Client()})
		var leading atomic.Bool
		began, result := make(chan struct{}), make(chan error)
		go func() {
			result <- a.Lead(ctx, "x", func(ctx context.Context, _ uint64) error {
				leading.Store(true)
				close(began)
				<-ctx.Done()
				time.Sleep(600 * time.Millisecond) // longer than an election
				leading.Store(false)
				return nil
			})
		}()
		<-began
		go client.Close()
		_, err := b.Campaign(ctx, "x")
		if must(t, err); leading.Load() {
			t.Error("two leaders")
		}
		wantError(t, <-result, takt.ErrClosed, "")
	})

	t.Run("the group works on while the service restarts", func(t *testing.T) {
		ctx := patient(t)
		a, b := join(t, group.Config{Client: cluster.Client()}), join(t, group.Config{Client: cluster.Client()})
		cluster.Stop(0)
		held, err := a.Lock(ctx, "x")
		must(t, err)
		cluster.Restart(0)
		_, err = join(t, group.Config{Client: cluster.Client()}).TryLock(ctx, "x")
		wantError(t, err, takt.ErrBusy, "")
		must(t, held.Unlock())
		_, err = b.Lock(ctx, "x")
		must(t, err)
	})

	t.Run("a member that cannot be reached is dropped", func(t *testing.T) {
		ctx := patient(t)
		a := join(t, group.Config{Client: cluster.Client(takt.TTL(2 * time.Second))})
		_, err := group.Join(ctx, group.Config{Name: t.Name(), Client: cluster.Client(), Advertise: testenv.Addr(t)})
		wantError(t, err, takt.ErrEvicted, "no longer a member")
		_, err = a.Lock(ctx, "x")
		must(t, err)
	})
}
