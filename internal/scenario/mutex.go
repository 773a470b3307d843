package scenario

import (
	"slices"
	"time"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/protocol/mutex"
	"github.com/takt/takt/sim/check"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/trace/draw"
)

var mutexes = []Scenario{
	lockScenario("central", "a coordinator grants the lock in the order of arrival", mutex.Config{Algorithm: mutex.Centralized}, Variants{}),
	lockScenario("ricart-agrawala", "ask everyone; the earlier stamp wins", mutex.Config{Algorithm: mutex.RicartAgrawala, Fair: true},
		Variants{"no-tie-break": "a planted bug: of two equal stamps, each takes the other for the earlier"}),
	{Name: "ricart-stamps", About: "process 0 at stamp 8 beats process 2 at stamp 12", build: ricartStamps},
	lockScenario("roucairol-carvalho", "Ricart-Agrawala that keeps each OK until it is asked back", mutex.Config{Algorithm: mutex.RicartAgrawala}, Variants{}),
	lockScenario("token-ring", "enter while holding the token that goes round", mutex.Config{Algorithm: mutex.TokenRing},
		Variants{"resting": "the token rests until it is called for, as it does in a group"}),
	bankScenario,
}

func lockScenario(name, about string, c mutex.Config, variants Variants) Scenario {
	variants["gossip"] = "a process that has asked tells the one before it, which asks too: a test of fairness"
	variants["idle"] = "the lock is seldom wanted"
	variants["busy"] = "everyone wants the lock all the time"
	return Scenario{
		Name: name, About: about, Variants: variants, Tolerant: viewChanges,
		Nodes:  Size{"processes", 5, 3, 2, 100},
		Rounds: Size{"entries by each process", 3, 1, 1, 10_000},
		build:  func(s Settings) lab.Model { return lockSystem(s, c) },
	}
}

const lockName = "x"

func lockSystem(s Settings, c mutex.Config) lab.Model {
	w := check.Workload{Processes: s.Nodes, Entries: s.Rounds, Links: s.Links, Gossip: s.with("gossip"), Unfair: !c.Fair}
	switch {
	case s.with("idle"):
		w.Think = 200 * time.Duration(s.Nodes) * s.Links.Mean()
	case s.with("busy"):
		w.Think, w.Hold = 1, 8*s.Links.Mean()
	}
	if s.Tolerant {
		g := newGroup(s, member.Config{Locks: c.Algorithm, Fair: c.Fair})
		g.rejoins, w.Servers = true, []string{"service"}
		w.Unfair = true // a view change makes every request anew
		system := check.Mutex(w, func(env env) check.Lock[message] {
			if env.Self() == g.service() {
				return &memberLock{Machine: g.newRegistry(env)}
			}
			p := g.newPeer(env, nil)
			return &memberLock{p, p}
		})
		system.Sturdy, system.Window = []protocol.ID{g.service()}, max(system.Window, 2*g.config.Lease)
		return system
	}
	c.Members = lab.IDs(s.Nodes)
	switch {
	case c.Algorithm == mutex.Centralized:
		w.Servers, c.Coordinator, c.Members = []string{"coordinator"}, protocol.ID(s.Nodes), lab.IDs(s.Nodes+1)
	case c.Algorithm == mutex.TokenRing && !s.with("resting"):
		c.Spin = []string{lockName}
	}
	return check.Mutex(w, func(env mutex.Env) *taughtLock {
		c := c
		if s.with("no-tie-break") { // each process is told that it has the highest ID
			self := protocol.ID(s.Nodes)
			c.Members = slices.Clone(c.Members)
			c.Members[env.Self()], env = self, renamed{env, self}
		}
		return newTaughtLock(env, c)
	})
}

type renamed struct {
	mutex.Env
	self protocol.ID
}

func (r renamed) Self() protocol.ID { return r.self }

// taughtLock is one lock of a [mutex.Mutex], as a [check.Lock].
type taughtLock struct {
	mutex.Mutex
	events *protocol.Output[mutex.Event]
	held   bool
}

func newTaughtLock(env mutex.Env, c mutex.Config) *taughtLock {
	m := mutex.New(env, c)
	return &taughtLock{Mutex: m, events: m.Events()}
}

func (l *taughtLock) Acquire(env mutex.Env)  { l.Mutex.Acquire(env, lockName) }
func (l *taughtLock) Release(env mutex.Env)  { l.held = false; l.Mutex.Release(env, lockName) }
func (l *taughtLock) Awaited() []protocol.ID { return l.Mutex.Awaited(lockName) }

func (l *taughtLock) Held() bool {
	for range l.events.Drain {
		l.held = true
	}
	return l.held
}

// memberLock is one lock of a group, as a [check.Lock]. The service has no peer.
type memberLock struct {
	protocol.Machine[message]
	peer *peer
}

func (l *memberLock) Acquire(env env) { l.peer.acquire(env, lockName) }
func (l *memberLock) Release(env env) { l.peer.release(env, lockName) }
func (l *memberLock) Held() bool      { return l.peer.token(lockName) != 0 }

func (l *memberLock) HeldUntil() time.Duration {
	if !l.Held() {
		return 0
	}
	return l.peer.machine.Deadline
}

// contender asks once, at the start, with a given stamp.
type contender struct {
	lock  mutex.Mutex
	token uint64 // the fencing token counts the entries
}

func ricartStamps(s Settings) lab.Model {
	type state = lab.State[*contender]
	stamps := map[protocol.ID]clock.Lamport{0: 8, 2: 12}
	return &lab.System[message, *contender]{
		Names: lab.Numbered("p", 3), Links: s.Links,
		Boot: func(env env) *contender {
			lockEnv := lift[mutex.Message](env)
			c := &contender{lock: mutex.New(lockEnv, mutex.Config{Members: lab.IDs(3), Fair: true})}
			if stamp, ok := stamps[env.Self()]; ok {
				c.lock.Clock().Merge(stamp - 1)
				lab.Mark(env, draw.Waiting, "want")
				c.lock.Acquire(lockEnv, lockName)
			}
			return c
		},
		Properties: []lab.Property[*contender]{
			check.AtMostOne("hold the lock", func(s *state, id protocol.ID) bool { return s.Processes[id].lock.State(lockName) == mutex.Held }),
			allDone[*contender]("both enter and leave"),
			{Kind: lab.Fairness, Claim: "the earlier stamp enters first", Check: func(s *state) error {
				if s.Processes[2].token == 1 {
					return s.Blamef(2, "enters first")
				}
				return nil
			}},
		},
		Measure: func(s *state) []lab.Figure {
			return []lab.Figure{words("places in the order of entry", "p0: %d, p2: %d", s.Processes[0].token, s.Processes[2].token)}
		},
	}
}

func (c *contender) Receive(env env, from protocol.ID, m message) {
	if m, ok := m.(mutex.Message); ok {
		c.lock.Receive(lift[mutex.Message](env), from, m)
	} else {
		lab.Mark(env, "", "leave")
		c.lock.Release(lift[mutex.Message](env), lockName)
	}
	for e := range c.lock.Events().Drain {
		c.token = e.Token
		lab.Mark(env, draw.Critical, "enter")
		lab.Sometime[message](env, 20*time.Millisecond, cue("is done with the lock"))
	}
}

func (c *contender) awaits() string {
	if c.lock.State(lockName) != mutex.Released {
		return "the lock"
	}
	return ""
}
