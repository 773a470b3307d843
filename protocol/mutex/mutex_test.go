package mutex

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/simtest"
)

func run(t *testing.T, w *world, d time.Duration) {
	t.Helper()
	if err := w.Run(d); err != nil {
		t.Fatal(err)
	}
}

func TestCostOfOneEntry(t *testing.T) {
	for n := 2; n <= 16; n++ {
		for variant, want := range map[string]struct{ messages, delay, again int }{
			"central":         {3, 2, 3},
			"fair":            {2 * (n - 1), 2, 2 * (n - 1)},
			"ricart-agrawala": {2 * (n - 1), 2, 0},
			"token-ring":      {2 * (n - 1), 2 * (n - 1), 0}, // called from the far side of the ring
		} {
			w, last := newWorld(1, n, steady, variants[variant]), protocol.ID(n-1)
			w.on = func(id protocol.ID, e Event) { w.release(id, 0, e.Name) }
			w.acquire(last, 0, "a")
			run(t, w, time.Second)
			messages, delay := w.Stats().Messages, int(w.entries[0].at/hop)
			w.acquire(last, 0, "a")
			run(t, w, time.Second)
			if again := w.Stats().Messages - messages; messages != want.messages || delay != want.delay || again != want.again {
				t.Errorf("%s of %d: %d messages, delay %d, then %d messages; want %+v", variant, n, messages, delay, again, want)
			}
		}
	}
}

func TestDelayFromReleaseToNextEntry(t *testing.T) {
	const n, releaseAt = 6, 50 * hop
	for _, c := range []struct {
		variant string
		waiter  protocol.ID
		want    time.Duration
	}{{"central", 3, 2}, {"fair", 3, 1}, {"ricart-agrawala", 3, 1}, {"spinning", 3, 1}, {"spinning", 1, n - 1}, {"token-ring", 3, 1}, {"token-ring", 1, n - 1}} {
		w := newWorld(1, n, steady, variants[c.variant])
		w.acquire(2, 0, "a")
		w.acquire(c.waiter, 20*hop, "a")
		w.release(2, releaseAt, "a")
		run(t, w, 100*hop)
		if got := (w.entries[1].at - releaseAt) / hop; got != c.want {
			t.Errorf("%s, from 2 to %d: %d message times, want %d", c.variant, c.waiter, got, c.want)
		}
	}
}

func TestSpinningToken(t *testing.T) {
	const n = 5
	spin := Config{Algorithm: TokenRing, Spin: []string{"a"}}
	idle := newWorld(1, n, steady, spin)
	run(t, idle, 1000*hop)
	if got := idle.Stats().Messages; got < 1000 {
		t.Errorf("an idle ring sent %d messages in 1000 message times", got)
	}

	for id := range protocol.ID(n) {
		w := newWorld(1, n, steady, spin)
		w.acquire(id, n*hop-1, "a") // as the token comes back to 0
		run(t, w, 20*hop)
		if got := w.entries[0].at/hop - n; got != time.Duration(id) {
			t.Errorf("%d waited %d message times", id, got)
		}
	}

	busy := newWorld(1, n, steady, spin)
	busy.on = func(id protocol.ID, _ Event) {
		busy.release(id, 0, "a")
		busy.acquire(id, 0, "a")
	}
	for id := range protocol.ID(n) {
		busy.acquire(id, 0, "a")
	}
	run(t, busy, 100*hop)
	if messages, entries := busy.Stats().Messages, len(busy.entries); messages != entries+1 {
		t.Errorf("a busy ring sent %d messages for %d entries", messages, entries)
	}
}

func TestEarlierStampWins(t *testing.T) {
	w := newWorld(1, 3, steady, variants["fair"])
	*w.machines[0].Clock(), *w.machines[2].Clock() = 7, 11
	w.on = func(id protocol.ID, e Event) { w.release(id, 10*hop, e.Name) }
	var requests []string
	w.Observe = func(e sim.Event[Message]) {
		if e.Kind == sim.Sent && e.To == 1 {
			requests = append(requests, e.Message.String())
		}
	}
	w.acquire(2, 0, "a")
	w.acquire(0, hop/2, "a")
	run(t, w, time.Second)
	if !slices.Equal(requests, []string{"REQUEST a @12", "REQUEST a @8"}) || w.entries[0].id != 0 || w.entries[1].id != 2 {
		t.Errorf("requests %q, entries %v", requests, w.entries)
	}
}

// Process 1 asks over slow links and tells 2, which then asks too.
func TestOnlyRicartAgrawalaFollowsHappenedBefore(t *testing.T) {
	for variant, first := range map[string]protocol.ID{"fair": 1, "central": 2} {
		w := newWorld(1, 3, steady, variants[variant])
		w.Delay(1, 0, 20*hop)
		w.Delay(1, 2, 20*hop)
		w.on = func(id protocol.ID, e Event) { w.release(id, hop, e.Name) }
		*w.machines[1].Clock() = 100
		w.acquire(1, 0, "a")
		w.After(hop, func() { w.machines[2].Clock().Receive(*w.machines[1].Clock()) })
		w.acquire(2, 2*hop, "a")
		run(t, w, time.Second)
		if w.entries[0].id != first {
			t.Errorf("%s: entries %v, want %d first", variant, w.entries, first)
		}
	}
}

func TestWithoutViewsOneCrashStopsEveryone(t *testing.T) {
	for variant, c := range variants {
		w := newWorld(1, 4, steady, c)
		w.Crash(0)
		w.acquire(1, 10*hop, "a")
		run(t, w, time.Second)
		if awaited := w.machines[1].Awaited("a"); len(w.entries) > 0 || !slices.Equal(awaited, []protocol.ID{0}) {
			t.Errorf("%s: entries %v, awaiting %v", variant, w.entries, awaited)
		}
	}
}

func TestTryFailsOnlyIfHeld(t *testing.T) {
	for variant, c := range variants {
		c.Held, c.Floor = map[string]protocol.ID{"a": 1}, 1000
		w := newWorld(1, 4, steady, c)
		var busy []bool
		w.on = func(_ protocol.ID, e Event) { busy = append(busy, e.Busy) }
		for _, at := range []time.Duration{0, 100 * hop} {
			w.Do(3, at, func(env Env) { w.machines[3].Try(env, "a") })
		}
		w.release(1, 50*hop, "a")
		run(t, w, 200*hop)
		if !slices.Equal(busy, []bool{true, false}) {
			t.Errorf("%s: busy %v", variant, busy)
		}
	}
}

var jittery = sim.Network{MinDelay: hop / 10, MaxDelay: 2 * hop, Stall: 0.05, MaxStall: 10 * hop}

func TestRandomRequests(t *testing.T) {
	for variant, c := range variants {
		t.Run(variant, func(t *testing.T) {
			simtest.Seeds(t, 96, func(seed uint64) error {
				n := 1 + int(seed%16)
				w := newWorld(seed, n, jittery, c)
				w.on = func(id protocol.ID, e Event) {
					if !e.Busy {
						w.release(id, w.Between(0, 3*hop), e.Name)
					}
				}
				for range 200 {
					id, name := protocol.ID(w.Rand.IntN(n)), string(rune('a'+w.Rand.IntN(3)))
					w.Do(id, w.Between(0, 300*hop), func(env Env) { w.meddle(env, name) })
				}
				if err := w.Run(300 * hop); err != nil {
					return err
				}
				if !w.RunUntil(time.Minute, w.idle) {
					w.Failf("a request was never answered")
				}
				return w.Err()
			})
		})
	}
}

// meddle asks, tries or cancels.
func (w *world) meddle(env Env, name string) {
	m := w.machines[env.Self()]
	if r, ok := m.(*ring); ok && w.Chance(0.1) {
		r.sweep(env)
	}
	switch {
	case m.State(name) == Released && w.Chance(0.3):
		m.Try(env, name)
	case m.State(name) == Released:
		m.Acquire(env, name)
	case w.Chance(0.3):
		m.Release(env, name)
	}
}

func (w *world) idle() bool {
	return !slices.ContainsFunc(w.machines, func(m Mutex) bool {
		return m.State("a") != Released || m.State("b") != Released || m.State("c") != Released
	})
}

func TestBank(t *testing.T) {
	const officers, transfers = 40, 3
	for _, variant := range []string{"ricart-agrawala", "fair", "central", "token-ring"} {
		w := newWorld(1, officers, jittery, variants[variant])
		balance := map[string]int{"a": 100_000, "b": 100_000, "c": 100_000, "d": 100_000}
		pairs, done := make([][2]string, officers), make([]int, officers)
		begin := func(id protocol.ID) {
			i := w.Rand.IntN(3)
			pairs[id] = [2]string{string(rune('a' + i)), string(rune('a' + i + 1 + w.Rand.IntN(3-i)))}
			w.acquire(id, 0, pairs[id][0])
		}
		w.on = func(id protocol.ID, e Event) {
			from, to := pairs[id][0], pairs[id][1]
			if e.Name == from {
				w.acquire(id, 0, to)
				return
			}
			had, has, amount := balance[from], balance[to], 1+w.Rand.IntN(100)
			w.Do(id, 2*hop, func(env Env) {
				balance[from], balance[to] = had-amount, has+amount
				w.machines[id].Release(env, from)
				w.machines[id].Release(env, to)
				if done[id]++; done[id] < transfers {
					begin(id)
				}
			})
		}
		for id := range protocol.ID(officers) {
			begin(id)
		}
		run(t, w, time.Hour)
		if total := balance["a"] + balance["b"] + balance["c"] + balance["d"]; total != 400_000 || slices.Min(done) != transfers {
			t.Errorf("%s: total %d after transfers %v", variant, total, done)
		}
	}
}

func TestIdleLocksAreForgotten(t *testing.T) {
	for _, variant := range []string{"ricart-agrawala", "token-ring"} {
		const names = 6 * idleLocks
		w := newWorld(1, 2, steady, variants[variant])
		w.on = func(id protocol.ID, e Event) {
			w.release(id, 0, e.Name)
			if len(w.entries) < names {
				w.acquire(id, 0, fmt.Sprint(len(w.entries)))
			}
		}
		w.acquire(1, 0, "first")
		run(t, w, time.Hour)
		for id, m := range w.machines {
			remembered := 0
			switch m := m.(type) {
			case *ricartAgrawala:
				remembered = len(m.locks)
			case *ring:
				remembered = len(m.locks)
			}
			if len(w.entries) != names || remembered > 3*idleLocks {
				t.Errorf("%s: %d remembers %d of %d locks", variant, id, remembered, len(w.entries))
			}
		}
	}
}
