package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/multicast"
	"github.com/takt/takt/sim/lab"
)

var logicalClocks = []Scenario{
	{Name: "lamport", About: "clocks that step by 6, 8 and 10 are moved from 56 to 61 and from 54 to 70", build: lamport},
	{Name: "vector", About: "{a:1,b:1} and {b:1,c:1,d:1} are concurrent, though Lamport times order them", build: vector},
	{
		Name: "transfers", About: "transfer_all(A, B), then transfer_all(B, C): all the money ends in C",
		Variants: Variants{"unordered": "each order goes only to the bank that pays, so the second can overtake the first"},
		build:    transfers,
	},
	cloudScenario,
}

// ticker is a process whose Lamport clock also steps with time.
type ticker struct {
	clock, step clock.Lamport
	period      time.Duration
	ticks       int
	moves       []string
	wrong       string
}

type stamped struct {
	name string
	time clock.Lamport
}

func (s stamped) String() string { return fmt.Sprintf("%s @%d", s.name, s.time) }

const (
	tick     cue = "tick"
	lastTick int = 10
)

var lamportMessages = map[int]struct {
	name     string
	from, to protocol.ID
}{1: {"A", 0, 1}, 3: {"B", 1, 2}, 6: {"C", 2, 1}, 8: {"D", 1, 0}}

func (t *ticker) Receive(env env, _ protocol.ID, m message) {
	if m, ok := m.(stamped); ok {
		before := t.clock
		if t.clock.Merge(m.time + 1); t.clock != before {
			t.moves = append(t.moves, fmt.Sprintf("%s moves %d to %d", m, before, t.clock))
			lab.Note(env, "move the clock from %d to %d", before, t.clock)
		}
		if t.clock <= m.time {
			t.wrong = fmt.Sprintf("receives %v at %d", m, t.clock)
		}
		return
	}
	t.clock += t.step
	if t.ticks++; t.ticks < lastTick {
		env.After(t.period, tick)
	}
	if due, ok := lamportMessages[t.ticks]; ok && due.from == env.Self() {
		env.Send(due.to, stamped{due.name, t.clock})
	}
}

func lamport(s Settings) lab.Model {
	delay := s.Links.Longest()
	s.Links.MinDelay, s.Links.MaxDelay = delay, delay
	return &lab.System[message, *ticker]{
		Names: lab.Numbered("p", 3), Links: s.Links,
		Boot: func(env env) *ticker {
			t := &ticker{step: 6 + 2*clock.Lamport(env.Self()), period: 2 * delay / 3}
			env.After(t.period, tick)
			return t
		},
		Properties: []lab.Property[*ticker]{noneWrong("a message is received at a later time than it was sent", func(t *ticker) string { return t.wrong })},
		Measure: func(s *lab.State[*ticker]) []lab.Figure {
			return []lab.Figure{words("corrections", "%s", cmp.Or(strings.Join(slices.Concat(s.Processes[1].moves, s.Processes[0].moves), "; "), "none"))}
		},
	}
}

// witness has one event: b's is the start, and each other's is to hear of it.
type witness struct {
	name     string
	vector   clock.Vector
	scalar   clock.Lamport
	causes   string // the processes through which the news came, by which the vectors are judged
	tellNext []protocol.ID
}

type news struct {
	vector clock.Vector
	scalar clock.Lamport
	path   string
}

func (n news) String() string { return n.vector.String() }

func (w *witness) Receive(env env, _ protocol.ID, m message) {
	if n := m.(news); w.vector == nil {
		w.vector.Receive(w.name, n.vector)
		w.scalar.Receive(n.scalar)
		w.causes = n.path
		for _, to := range w.tellNext {
			env.Send(to, news{w.vector.Clone(), w.scalar, n.path + w.name})
		}
	}
}

func (w *witness) awaits() string {
	if w.vector == nil {
		return "the news"
	}
	return ""
}

func vector(s Settings) lab.Model {
	names := []string{"a", "b", "c", "d"}
	return &lab.System[message, *witness]{
		Names: names, Links: s.Links,
		Boot: func(env env) *witness {
			w := &witness{name: names[env.Self()], tellNext: [][]protocol.ID{nil, {0, 2}, {3}, nil}[env.Self()]}
			if w.name == "b" {
				env.After(0, news{})
			}
			return w
		},
		Properties: []lab.Property[*witness]{
			lab.Always("one vector is before another just when its event is a cause", func(s *lab.State[*witness]) error {
				for i, v := range s.Processes {
					for _, w := range s.Processes {
						order := v.vector.Compare(w.vector)
						if v.vector != nil && w.vector != nil && (order == clock.Before) != strings.Contains(w.causes, v.name) {
							return s.Blamef(protocol.ID(i), "is at %v, which is %v %v", v.vector, order, w.vector)
						}
					}
				}
				return nil
			}),
			allDone[*witness]("everyone hears the news"),
		},
		Measure: func(s *lab.State[*witness]) []lab.Figure {
			a, d := s.Processes[0], s.Processes[3]
			return []lab.Figure{
				words("vectors of a and d", "%v and %v: %v", a.vector, d.vector, a.vector.Compare(d.vector)),
				words("their Lamport times", "%d and %d", a.scalar, d.scalar),
			}
		},
	}
}

// branch is one of the three banks, or their client. Order i moves all from bank i to bank i+1.
type branch struct {
	caster   *taughtCaster // nil if unordered
	balance  int
	orders   []int // delivered, and not yet carried out
	deposits int
	paid     bool
	self     protocol.ID
}

type deposit int

func (d deposit) String() string { return fmt.Sprint("DEPOSIT ", int(d)) }

var transferOrders = []cue{"transfer_all(A, B)", "transfer_all(B, C)"}

func (b *branch) deliver(_ env, _ protocol.ID, text cue) {
	b.orders = append(b.orders, slices.Index(transferOrders, text))
}

func (b *branch) Receive(env env, from protocol.ID, m message) {
	switch m := m.(type) {
	case deposit:
		b.balance, b.deposits = b.balance+int(m), b.deposits+1
	case cue:
		b.deliver(env, from, m)
	default:
		b.caster.Receive(env, from, m)
	}
	// A bank that knows of a transfer to it waits for the money before the next order.
	for len(b.orders) > 0 && (b.orders[0]+1 != int(b.self) || b.deposits > 0) {
		if b.orders[0] == int(b.self) {
			env.Send(b.self+1, deposit(b.balance))
			b.balance, b.paid = 0, true
		}
		b.orders = b.orders[1:]
	}
}

func (b *branch) awaits() string {
	switch {
	case b.self < 2 && !b.paid:
		return "its order"
	case (b.self == 1 || b.self == 2) && b.deposits == 0:
		return "a deposit"
	}
	return ""
}

func transfers(s Settings) lab.Model {
	const client, each = 3, 100
	return &lab.System[message, *branch]{
		Names: []string{"A", "B", "C", "client"}, Links: s.Links,
		Boot: func(env env) *branch {
			b := &branch{self: env.Self(), balance: each}
			if !s.with("unordered") {
				b.caster = newTaughtCaster(env, multicast.FIFO, client+1, b)
			}
			for payer, order := range transferOrders {
				switch {
				case b.self != client:
				case b.caster == nil:
					env.Send(protocol.ID(payer), order)
				default:
					b.caster.multicast(env, order)
				}
			}
			return b
		},
		Properties: []lab.Property[*branch]{
			lab.Always("all the money ends in C", func(s *lab.State[*branch]) error {
				if b, c := s.Processes[1], s.Processes[2]; b.awaits() == "" && c.awaits() == "" && c.balance != 3*each {
					return s.Blamef(1, "is left with %d, and C has %d", b.balance, c.balance)
				}
				return nil
			}),
			allDone[*branch]("both transfers are made"),
		},
		Measure: func(s *lab.State[*branch]) []lab.Figure {
			return []lab.Figure{words("balances", "A %d, B %d, C %d", s.Processes[0].balance, s.Processes[1].balance, s.Processes[2].balance)}
		},
	}
}
