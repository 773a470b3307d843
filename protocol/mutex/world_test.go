package mutex

import (
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
)

// hop is one message time on the steady network.
const hop = time.Millisecond

var steady = sim.Network{MinDelay: hop, MaxDelay: hop}

// variants are the algorithms, each as it ships and as it is taught.
var variants = map[string]Config{
	"ricart-agrawala": {},
	"fair":            {Fair: true},
	"central":         {Algorithm: Centralized},
	"token-ring":      {Algorithm: TokenRing},
	"spinning":        {Algorithm: TokenRing, Spin: []string{"a", "b"}},
}

// world checks exclusion and fencing at every entry.
type world struct {
	*sim.World[Message]
	machines []Mutex
	tokens   map[string]uint64
	entries  []entry
	on       func(protocol.ID, Event)
}

type entry struct {
	id protocol.ID
	at time.Duration
}

func newWorld(seed uint64, n int, network sim.Network, c Config) *world {
	w := &world{World: sim.New[Message](seed, network), machines: make([]Mutex, n), tokens: map[string]uint64{}}
	for i := range n {
		c.Members = append(c.Members, protocol.ID(i))
	}
	for i := range n {
		w.Add("p", func(env Env) protocol.Machine[Message] {
			w.machines[i] = New(env, c)
			return w
		})
	}
	w.AfterStep = func(id protocol.ID) {
		for e := range w.machines[id].Events().Drain {
			if !e.Busy {
				w.checkEntry(id, e, c.Floor)
			}
			if w.on != nil {
				w.on(id, e)
			}
		}
	}
	return w
}

func (w *world) Receive(env Env, from protocol.ID, m Message) {
	w.machines[env.Self()].Receive(env, from, m)
}

func (w *world) checkEntry(id protocol.ID, e Event, floor uint64) {
	for other, m := range w.machines {
		if protocol.ID(other) != id && m.State(e.Name) == Held {
			w.Failf("%d entered %s, which %d holds", id, e.Name, other)
		}
	}
	if last := max(floor, w.tokens[e.Name]); e.Token <= last {
		w.Failf("%s has token %d after %d", e.Name, e.Token, last)
	}
	w.tokens[e.Name] = e.Token
	w.entries = append(w.entries, entry{id, w.Now()})
}

func (w *world) acquire(id protocol.ID, after time.Duration, name string) {
	w.Do(id, after, func(env Env) { w.machines[id].Acquire(env, name) })
}

func (w *world) release(id protocol.ID, after time.Duration, name string) {
	w.Do(id, after, func(env Env) { w.machines[id].Release(env, name) })
}
