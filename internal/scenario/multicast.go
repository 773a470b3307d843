package scenario

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/protocol/multicast"
	"github.com/takt/takt/sim/check"
	"github.com/takt/takt/sim/lab"
)

var multicasts = []Scenario{
	{
		Name: "causal-multicast", About: "posts and replies: no reply is delivered before its post",
		Nodes: Size{"processes", 3, 3, 2, 10}, Rounds: Size{"posts by each process", 3, 1, 1, 20},
		Variants: Variants{"unordered": "only each sender's own order is kept"},
		Tolerant: viewChanges,
		build:    causalMulticast,
	},
	{
		Name: "total-order", About: `replicas of an account of 1,000 get "add 100" and "add 1%", and agree`,
		Nodes: Size{"replicas", 2, 2, 2, 10}, Rounds: Size{"updates by each replica", 1, 1, 1, 20},
		Variants: Variants{"unordered": "each replica applies an update when it arrives: 1,111 and 1,110"},
		Tolerant: viewChanges,
		build:    totalOrder,
	},
}

// application is what runs on top of ordered messages.
type application interface {
	deliver(env env, from protocol.ID, text cue)
}

// caster is ordered multicast, as taught or in a group.
type caster interface {
	protocol.Machine[message]
	multicast(env env, text cue)
}

type taughtCaster struct {
	machine *multicast.Machine[cue]
	app     application
}

func newTaughtCaster(env env, order multicast.Order, n int, app application) *taughtCaster {
	// Outside total order, acknowledgements only free memory, so they can wait until the run is over.
	return &taughtCaster{multicast.New[cue](env.Self(), multicast.Config{Order: order, Members: lab.IDs(n), AckDelay: 24 * time.Hour}), app}
}

func (c *taughtCaster) multicast(env env, text cue) {
	c.machine.Multicast(lift[multicast.Message[cue]](env), text)
	c.drain(env)
}

func (c *taughtCaster) Receive(env env, from protocol.ID, m message) {
	c.machine.Receive(lift[multicast.Message[cue]](env), from, m.(multicast.Message[cue]))
	c.drain(env)
}

func (c *taughtCaster) drain(env env) {
	for d := range c.machine.Deliveries.Drain {
		c.app.deliver(env, d.From, d.Payload)
	}
}

// poster multicasts what compose gives it, and keeps what it delivers.
type poster struct {
	network protocol.Machine[message] // a caster, except at the service
	compose func(self protocol.ID, n int, history []post) cue
	pause   time.Duration
	rounds  int
	posted  int
	history []post
}

type post struct {
	from protocol.ID
	text cue
}

func (p post) String() string { return fmt.Sprintf("%q of p%d", p.text, p.from) }

func (p *poster) delivered() []post { return p.history }

const hasNews cue = "has something to say"

func (p *poster) Receive(env env, from protocol.ID, m message) {
	if m != hasNews {
		p.network.Receive(env, from, m)
		return
	}
	p.posted++
	p.network.(caster).multicast(env, p.compose(env.Self(), p.posted, p.history))
	if p.posted < p.rounds {
		lab.Sometime[message](env, p.pause, hasNews)
	}
}

func (p *poster) deliver(env env, from protocol.ID, text cue) {
	p.history = append(p.history, post{from, text})
	lab.Note(env, "deliver %s", text)
}

func posters(s Settings, order multicast.Order, like poster) *lab.System[message, *poster] {
	if s.with("unordered") {
		order = multicast.FIFO
	}
	g := newGroup(s, member.Config{Order: order})
	system := &lab.System[message, *poster]{
		Names: lab.Numbered("p", s.Nodes), Links: s.Links, Window: time.Duration(s.Rounds) * max(like.pause, s.Links.Longest()),
		Boot: func(env env) *poster {
			p := like
			switch {
			case env.Self() == g.service():
				return &poster{network: g.newRegistry(env)}
			case s.Tolerant:
				p.network = g.newPeer(env, &p)
			default:
				p.network = newTaughtCaster(env, order, s.Nodes, &p)
			}
			p.rounds = s.Rounds
			lab.Sometime[message](env, p.pause, hasNews)
			return &p
		},
	}
	if s.Tolerant {
		system.Names, system.Sturdy = append(system.Names, "service"), []protocol.ID{g.service()}
		system.Window += 3 * s.Links.Longest() // the first view takes a while
	}
	system.Properties = []lab.Property[*poster]{lab.Eventually("the survivors deliver the same messages, all of their own among them", allDeliver)}
	return system
}

func allDeliver(s *lab.State[*poster]) error {
	inGroup := func(id protocol.ID) bool {
		return s.Up[id] && s.Processes[id].rounds > 0 && !dropped(s.Processes[id].network)
	}
	due := make([]int, len(s.Processes))
	counts := map[protocol.ID][]int{}
	for id, p := range s.Running {
		if !inGroup(id) {
			continue
		}
		due[id], counts[id] = max(due[id], p.rounds), make([]int, len(due))
		for _, m := range p.history {
			counts[id][m.from]++
			due[m.from] = max(due[m.from], counts[id][m.from])
		}
	}
	for id := range s.Running {
		for sender, count := range counts[id] {
			if count < due[sender] {
				return s.Blamef(id, "waits to deliver message %d of %s", count+1, s.Name(protocol.ID(sender)))
			}
		}
	}
	return nil
}

// causalMulticast's posts read "b2 re a1": the second of p1, in reply to the first of p0.
func causalMulticast(s Settings) lab.Model {
	const re = " re "
	system := posters(s, multicast.Causal, poster{pause: 2 * s.Links.Longest(), compose: func(self protocol.ID, n int, history []post) cue {
		text := fmt.Sprintf("%c%d", 'a'+self, n)
		for _, last := range slices.Backward(history) {
			if last.from != self {
				name, _, _ := strings.Cut(string(last.text), re)
				return cue(text + re + name)
			}
		}
		return cue(text)
	}})
	system.Properties = slices.Insert(system.Properties, 0, check.CausalOrder((*poster).delivered, func(p post) (string, []string) {
		names := strings.Split(string(p.text), re)
		return names[0], names[1:]
	}))
	return system
}

func totalOrder(s Settings) lab.Model {
	system := posters(s, multicast.Total, poster{pause: s.Links.Shortest() / 2, compose: func(self protocol.ID, _ int, _ []post) cue {
		return [...]cue{"add 100", "add 1%"}[self%2]
	}})
	balance := func(p *poster) int {
		sum := 1000
		for _, update := range p.history {
			if update.text == "add 100" {
				sum += 100
			} else {
				sum += sum / 100
			}
		}
		return sum
	}
	system.Properties = slices.Insert(system.Properties, 0,
		check.Agree("the final balance", func(p *poster) (int, bool) { return balance(p), len(p.history) == s.Nodes*s.Rounds }),
		check.SameOrder((*poster).delivered).Promised(!s.with("unordered")))
	system.Measure = func(st *lab.State[*poster]) []lab.Figure {
		var balances []string
		for _, p := range st.Processes[:s.Nodes] {
			balances = append(balances, strconv.Itoa(balance(p)))
		}
		return []lab.Figure{words("balances", "%s", strings.Join(balances, ", "))}
	}
	return system
}
