package scenario

import (
	"bytes"
	"cmp"
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/protocol/multicast"
	"github.com/takt/takt/protocol/snapshot"
	"github.com/takt/takt/sim/lab"
)

var (
	traders = Size{"traders", 3, 2, 2, 20}
	trades  = Size{"coins paid by each trader", 3, 1, 1, coinsEach}
)

var globalStates = []Scenario{
	{Name: "cuts", About: "each process records its state when it likes, so the cut may be inconsistent", Nodes: traders, Rounds: trades, build: cuts},
	{
		Name: "chandy-lamport", About: "two snapshots at once, while coins change hands; each counts every coin",
		Nodes: traders, Rounds: trades, Tolerant: viewChanges + "; an interrupted snapshot starts again", build: chandyLamport,
	},
	{Name: "channel-state", About: "a, b, c and d reach Q between its recording and the marker", build: channelState},
}

type parts = map[protocol.ID]snapshot.Part[[]byte, []byte]

// recordable is an application that takes part in snapshots.
type recordable interface {
	application
	sent(to protocol.ID) // a message has left, which may be some time after send
	record() []byte
	recorded(env env, p parts)
}

// channels is FIFO channels with snapshots, as taught or in a group.
type channels interface {
	protocol.Machine[message]
	send(env env, to protocol.ID, text cue)
	snapshot(env env)
}

type (
	taughtChannels struct {
		machine *snapshot.Machine[[]byte, []byte]
		app     recordable
	}
	marker = snapshot.Message[[]byte, []byte]
)

func newTaughtChannels(env env, n int, app recordable) *taughtChannels {
	return &taughtChannels{snapshot.New[[]byte, []byte](env.Self(), lab.IDs(n), false), app}
}

func (c *taughtChannels) send(env env, to protocol.ID, text cue) {
	env.Send(to, text)
	c.app.sent(to)
}

func (c *taughtChannels) snapshot(env env) {
	c.machine.Start(lift[marker](env))
	c.drain(env, false)
}

func (c *taughtChannels) Receive(env env, from protocol.ID, m message) {
	if text, ok := m.(cue); ok {
		c.machine.Observe(from, []byte(text))
		c.app.deliver(env, from, text)
		return
	}
	c.machine.Receive(lift[marker](env), from, m.(marker))
	c.drain(env, true)
}

func (c *taughtChannels) drain(env env, onMarker bool) {
	for id := range c.machine.Due.Drain {
		lab.Cut(env, fmt.Sprint("snapshot ", id), onMarker, "record the state for %v", id)
		c.machine.Record(lift[marker](env), id, c.app.record())
	}
	for done := range c.machine.Done.Drain {
		c.app.recorded(env, done.Parts)
	}
}

const (
	coinsEach = 100

	coin    cue = "coin"
	pays    cue = "pays"
	audits  cue = "starts a snapshot"
	records cue = "records its state"
)

// trader pays coins, one at a time. Its state is how many it has sent to each
// process, followed by how many it has received from each.
type trader struct {
	network  protocol.Machine[message] // channels, except at the service
	state    []byte
	pause    time.Duration
	payments int // to go
	auditing bool
	own      []byte // what it recorded with no marker
	counted  int    // the coins in its snapshot
	wrong    string
}

func (t *trader) Receive(env env, from protocol.ID, m message) {
	switch n := len(t.state) / 2; m {
	case pays:
		to := (int(env.Self()) + 1 + t.payments%(n-1)) % n
		t.network.(channels).send(env, protocol.ID(to), coin)
		if t.payments--; t.payments > 0 {
			lab.Sometime[message](env, t.pause, pays)
		}
	case audits:
		t.network.(channels).snapshot(env)
	case records:
		t.own, t.auditing = t.record(), false
		lab.Cut(env, "the records", false, "record the state")
	default:
		t.network.Receive(env, from, m)
	}
}

func (t *trader) sent(to protocol.ID)                    { t.state[to]++ }
func (t *trader) deliver(_ env, from protocol.ID, _ cue) { t.state[len(t.state)/2+int(from)]++ }
func (t *trader) record() []byte                         { return bytes.Clone(t.state) }

func (t *trader) recorded(env env, p parts) {
	n := len(t.state) / 2
	t.auditing, t.counted = false, 0
	for _, to := range lab.IDs(n) {
		part, ok := p[to]
		if !ok {
			continue
		}
		t.counted += coinsEach + len(part.InFlight)
		for _, from := range lab.IDs(n) {
			arrived := int(part.State[n+int(from)])
			t.counted += arrived - int(part.State[from])
			for _, m := range part.InFlight {
				if m.From == from {
					arrived++
				}
			}
			if sender, ok := p[from]; ok && int(sender.State[to]) != arrived {
				t.wrong = cmp.Or(t.wrong, fmt.Sprintf("has a snapshot in which p%d has sent %d coins to p%d, and %d have arrived or are on their way", from, sender.State[to], to, arrived))
			}
		}
	}
	lab.Note(env, "the snapshot has %d coins", t.counted)
}

func (t *trader) awaits() string {
	switch {
	case dropped(t.network):
	case t.payments > 0:
		return "its turn to pay"
	case t.auditing:
		return "its snapshot"
	}
	return ""
}

func market(s Settings, audit func(env env, t *trader)) *lab.System[message, *trader] {
	g := newGroup(s, member.Config{Order: multicast.FIFO})
	pause := s.Links.Longest()
	system := &lab.System[message, *trader]{
		Names: lab.Numbered("p", s.Nodes), Links: s.Links, Window: time.Duration(s.Rounds+2) * pause,
		Boot: func(env env) *trader {
			t := &trader{state: make([]byte, 2*s.Nodes), pause: pause, payments: s.Rounds}
			switch {
			case env.Self() == g.service():
				return &trader{network: g.newRegistry(env)}
			case s.Tolerant:
				t.network = g.newPeer(env, t)
			default:
				t.network = newTaughtChannels(env, s.Nodes, t)
			}
			lab.Sometime[message](env, pause, pays)
			audit(env, t)
			return t
		},
	}
	if s.Tolerant {
		system.Names, system.Sturdy = append(system.Names, "service"), []protocol.ID{g.service()}
	}
	return system
}

func chandyLamport(s Settings) lab.Model {
	system := market(s, func(env env, t *trader) {
		if t.auditing = env.Self() == 0 || int(env.Self()) == s.Nodes-1; t.auditing {
			lab.Sometime[message](env, time.Duration(s.Rounds)*t.pause/2, audits)
		}
	})
	system.Properties = []lab.Property[*trader]{
		noneWrong("each coin that was sent has arrived or is in a channel, and no other", func(t *trader) string { return t.wrong }),
		allDone[*trader]("every snapshot finishes"),
	}
	system.Measure = func(st *lab.State[*trader]) []lab.Figure {
		return []lab.Figure{number("coins", s.Nodes*coinsEach), number("coins in the snapshot of p0", st.Processes[0].counted)}
	}
	return system
}

func cuts(s Settings) lab.Model {
	s.Tolerant = false // there is no protocol to replace
	system := market(s, func(env env, t *trader) {
		t.auditing = true
		lab.Sometime[message](env, time.Duration(s.Rounds+1)*t.pause, records)
	})
	system.Properties = []lab.Property[*trader]{
		lab.Always("nothing is received inside the cut but sent outside it", func(st *lab.State[*trader]) error {
			for from, sender := range st.Processes {
				for to, receiver := range st.Processes {
					if sender.own != nil && receiver.own != nil && receiver.own[s.Nodes+from] > sender.own[to] {
						return st.Blamef(protocol.ID(to), "has recorded a coin that p%d, by its record, has not sent", from)
					}
				}
			}
			return nil
		}).Promised(false),
		allDone[*trader]("everyone records its state"),
	}
	return system
}

// letterbox is P or Q of the worked example.
type letterbox struct {
	*taughtChannels
	waiting bool
	channel string
}

func (*letterbox) deliver(env, protocol.ID, cue) {}
func (*letterbox) sent(protocol.ID)              {}
func (*letterbox) record() []byte                { return nil }

func (l *letterbox) recorded(env env, p parts) {
	for _, m := range p[env.Self()].InFlight {
		l.channel += string(m.Payload)
	}
	l.waiting = false
	lab.Note(env, "the channel held %q", l.channel)
}

func (l *letterbox) awaits() string {
	if l.waiting {
		return "its snapshot"
	}
	return ""
}

func channelState(s Settings) lab.Model {
	const q, letters = 1, "abcd"
	return &lab.System[message, *letterbox]{
		Names: []string{"P", "Q"}, Links: s.Links,
		Boot: func(env env) *letterbox {
			l := &letterbox{waiting: env.Self() == q}
			if l.taughtChannels = newTaughtChannels(env, 2, l); l.waiting {
				l.snapshot(env)
				return l
			}
			for _, letter := range letters {
				l.send(env, q, cue(letter))
			}
			return l
		},
		Properties: []lab.Property[*letterbox]{
			lab.Always("the channel's state is what P sent before its marker", func(s *lab.State[*letterbox]) error {
				if l := s.Processes[q]; !l.waiting && l.channel != letters {
					return s.Blamef(q, "has recorded %q", l.channel)
				}
				return nil
			}),
			allDone[*letterbox]("the snapshot finishes"),
		},
		Measure: func(s *lab.State[*letterbox]) []lab.Figure {
			return []lab.Figure{words("the channel from P to Q", "%s", s.Processes[q].channel)}
		},
	}
}
