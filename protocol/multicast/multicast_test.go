package multicast

import (
	"fmt"
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/simtest"
)

const hop = time.Millisecond

var steady = sim.Network{MinDelay: hop, MaxDelay: hop}

type env = protocol.Env[Message[string]]

type world struct {
	*sim.World[Message[string]]
	ids       []protocol.ID
	machines  []*Machine[string]
	delivered [][]string
}

func newWorld(seed uint64, n int, network sim.Network, order Order) *world {
	w := &world{World: sim.New[Message[string]](seed, network), delivered: make([][]string, n)}
	for i := range n {
		w.ids = append(w.ids, protocol.ID(i))
	}
	for _, id := range w.ids {
		w.machines = append(w.machines, New[string](id, Config{Order: order, Members: w.ids, AckDelay: 3 * hop}))
		w.Add("p", func(env) protocol.Machine[Message[string]] { return w })
	}
	w.AfterStep = w.drain
	return w
}

func (w *world) Receive(e env, from protocol.ID, m Message[string]) {
	w.machines[e.Self()].Receive(e, from, m)
}

func (w *world) drain(id protocol.ID) {
	for d := range w.machines[id].Deliveries.Drain {
		w.delivered[id] = append(w.delivered[id], d.Payload)
	}
}

func (w *world) multicast(id protocol.ID, after time.Duration, text string) {
	w.Do(id, after, func(e env) { w.machines[id].Multicast(e, text) })
}

func (w *world) settle() { w.RunUntil(time.Second, func() bool { return false }) }

// changeView ends the view among the processes that are up.
func (w *world) changeView() (survivors []protocol.ID) {
	survivors = slices.DeleteFunc(slices.Clone(w.ids), func(id protocol.ID) bool { return !w.Up(id) })
	relayed := map[protocol.ID][][]Message[string]{}
	for _, from := range survivors {
		w.machines[from].Suspend()
		for _, to := range survivors {
			relayed[to] = append(relayed[to], w.machines[from].Lacks(to))
		}
	}
	w.settle()
	for _, id := range survivors {
		for _, messages := range relayed[id] {
			w.machines[id].Absorb(messages)
		}
		w.machines[id].Flush()
		w.drain(id)
	}
	return survivors
}

func TestReplicatedAccount(t *testing.T) {
	for order, want := range map[Order][]int{FIFO: {1111, 1110}, Total: {1111, 1111}} {
		w := newWorld(1, 2, steady, order)
		w.multicast(0, 0, "add 100")
		w.multicast(1, 0, "add 1%")
		w.settle()
		balances := []int{1000, 1000}
		for i, updates := range w.delivered {
			for _, update := range updates {
				balances[i] += map[string]int{"add 100": 100, "add 1%": balances[i] / 100}[update]
			}
		}
		if !slices.Equal(balances, want) {
			t.Errorf("%s: balances %v, want %v", order, balances, want)
		}
	}
}

func TestReplyWaitsForItsCause(t *testing.T) {
	for order, want := range map[Order][]string{FIFO: {"reply", "post"}, Causal: {"post", "reply"}} {
		w := newWorld(1, 3, steady, order)
		w.Delay(0, 2, 10*hop)
		w.multicast(0, 0, "post")
		w.multicast(1, 2*hop, "reply")
		w.settle()
		if !slices.Equal(w.delivered[2], want) {
			t.Errorf("%s: delivered %q, want %q", order, w.delivered[2], want)
		}
	}
}

func TestTotalOrderWaitsUntilEveryoneHasIt(t *testing.T) {
	w := newWorld(1, 3, steady, Total)
	w.Cut(0, 1)
	w.Cut(0, 2)
	w.multicast(0, 0, "last words")
	w.settle()
	w.Crash(0)
	w.changeView()
	if !slices.Equal(w.delivered[0], w.delivered[1]) {
		t.Errorf("the sender delivered %q, and a survivor %q", w.delivered[0], w.delivered[1])
	}
}

func TestHalfSentMessageReachesEverySurvivor(t *testing.T) {
	for _, order := range []Order{FIFO, Causal, Total} {
		w := newWorld(1, 3, steady, order)
		w.Cut(0, 2)
		w.multicast(0, 0, "half")
		w.settle()
		w.Crash(0)
		for _, id := range w.changeView() {
			if !slices.Equal(w.delivered[id], []string{"half"}) {
				t.Errorf("%s: %d delivered %q", order, id, w.delivered[id])
			}
		}
	}
}

func TestDirectMessageKeepsItsPlace(t *testing.T) {
	w := newWorld(1, 3, steady, Total)
	w.Do(0, 0, func(e env) {
		w.machines[0].Multicast(e, "first")
		w.machines[0].Send(e, 1, "second")
		w.machines[0].Multicast(e, "third")
	})
	w.settle()
	if want := []string{"first", "second", "third"}; !slices.Equal(w.delivered[1], want) {
		t.Errorf("delivered %q", w.delivered[1])
	}
}

func TestMessagesThatAllHaveAreForgotten(t *testing.T) {
	for _, order := range []Order{FIFO, Causal, Total} {
		w := newWorld(1, 3, steady, order)
		for i := range 100 {
			w.multicast(protocol.ID(i%3), time.Duration(i)*hop, "x")
		}
		w.settle()
		for id, m := range w.machines {
			if slices.ContainsFunc(m.streams, func(s stream[string]) bool { return len(s.kept) > 0 }) || len(w.delivered[id]) != 100 {
				t.Errorf("%s: %d delivered %d and keeps %v", order, id, len(w.delivered[id]), m.streams)
			}
		}
	}
}

func TestRandomSendersAndCrashes(t *testing.T) {
	for _, order := range []Order{FIFO, Causal, Total} {
		t.Run(string(order), func(t *testing.T) {
			simtest.Seeds(t, 96, func(seed uint64) error { return randomRun(seed, order) })
		})
	}
}

func randomRun(seed uint64, order Order) error {
	const span = 50 * hop
	n := 1 + int(seed%16)
	w := newWorld(seed, n, sim.Network{MaxDelay: 2 * hop, Stall: 0.05, MaxStall: 10 * hop, Reliable: true}, order)
	causes, sent := map[string][]string{}, make([][]string, n)
	for i := range 40 {
		id, text := w.ids[w.Rand.IntN(n)], fmt.Sprint(i)
		w.Do(id, w.Between(0, span), func(e env) {
			if causes[text] = slices.Clone(sent[id]); order != FIFO {
				causes[text] = append(causes[text], w.delivered[id]...)
			}
			sent[id] = append(sent[id], text)
			w.machines[id].Multicast(e, text)
		})
	}
	for range w.Rand.IntN(min(n, 3)) {
		victim, at := w.ids[w.Rand.IntN(n)], w.Between(0, span)
		w.After(at, func() { w.Cut(victim, w.ids[w.Rand.IntN(n)]) })
		w.After(at+5*hop, func() { w.Crash(victim) })
	}
	if err := w.Run(span + 5*hop); err != nil {
		return err
	}
	survivors := w.changeView()
	model := w.delivered[survivors[0]]
	for id, got := range w.delivered {
		seen := map[string]bool{}
		for _, text := range got {
			if seen[text] || slices.ContainsFunc(causes[text], func(c string) bool { return !seen[c] }) {
				return fmt.Errorf("%d delivered %s twice or before one of %v: %v", id, text, causes[text], got)
			}
			seen[text] = true
		}
		switch {
		case order == Total && !slices.Equal(got, model[:min(len(got), len(model))]):
			return fmt.Errorf("%d delivered %v, and a survivor %v", id, got, model)
		case !w.Up(protocol.ID(id)):
		case !slices.Equal(slices.Sorted(maps.Keys(seen)), slices.Sorted(slices.Values(model))):
			return fmt.Errorf("survivors delivered %v and %v", got, model)
		case slices.ContainsFunc(sent[id], func(text string) bool { return !seen[text] }):
			return fmt.Errorf("%d sent %v and delivered %v", id, sent[id], got)
		}
	}
	return nil
}
