package scenario

import (
	"errors"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/sim/check"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/trace/draw"
)

var elections = []Scenario{
	electionScenario("bully", "7 is dead and 4 notices; 5 and 6 stand, and 6 wins", election.Bully),
	electionScenario("ring-election", "7 is dead; 2 and 5 start at once, and both rounds name 6", election.Ring),
}

func electionScenario(name, about string, algorithm election.Algorithm) Scenario {
	return Scenario{
		Name: name, About: about,
		Nodes: Size{"processes", 8, 3, 3, 50},
		Variants: Variants{
			"return":   "the dead process comes back, and takes over",
			"lowest":   "only the lowest process notices",
			"everyone": "nobody is dead, and everyone starts an election; the default in a search",
		},
		Tolerant: "the winner leads only while a majority has promised to vote for nobody else",
		build:    func(s Settings) lab.Model { return electionSystem(s, algorithm) },
	}
}

type voter struct {
	machine *election.Machine
	config  election.Config
	until   time.Duration // of its mandate
	sent    int           `lab:"-"`
	learnt  time.Duration `lab:"-"`
}

// notices is the timer on which a process starts an election.
var notices = election.Message{Kind: "looks for a leader"}

// Recover holds an election, as a process that comes back does.
func (v *voter) Recover(env election.Env) {
	v.boot(env)
	env.After(0, notices)
}

func (v *voter) boot(env election.Env) {
	if v.config.Lease > 0 {
		v.config.Started, v.config.Wall = env.Now(), wallAtStart+lab.Stopwatch(env)
	}
	v.machine, v.until = election.New(env.Self(), v.config), 0
}

type counting struct {
	election.Env
	sent *int
}

func (c counting) Send(to protocol.ID, m election.Message) {
	*c.sent++
	c.Env.Send(to, m)
}

func (v *voter) Receive(env election.Env, from protocol.ID, m election.Message) {
	if m.Kind == notices.Kind {
		if v.machine.Leader() == election.Nobody {
			lab.Note(env, "start an election")
			v.machine.Start(counting{env, &v.sent})
		}
	} else {
		v.machine.Receive(counting{env, &v.sent}, from, m)
	}
	for e := range v.machine.Events.Drain {
		switch {
		case e.Kind == election.Mandate:
			if v.until == 0 {
				lab.Mark(env, draw.Leading, "lead, with a majority")
			}
			v.until = e.Until
		case e.Kind != election.Elected:
		case e.Leader == election.Nobody:
			lab.Mark(env, "", "follow nobody")
			v.until = 0
		case e.Leader != env.Self():
			lab.Mark(env, "", "follow p%d", e.Leader)
			v.until, v.learnt = 0, lab.Stopwatch(env)
		case v.config.Lease == 0:
			lab.Mark(env, draw.Leading, "lead")
			v.learnt = lab.Stopwatch(env)
		}
	}
}

// The names of an election's figures.
const (
	electionMessages = "messages an election"
	electionTime     = "until all know the leader, in message times"
)

func electionSystem(s Settings, algorithm election.Algorithm) lab.Model {
	type state = lab.State[*voter]
	n, h := s.Nodes, s.Hazards
	config := election.Config{Algorithm: algorithm, Members: lab.IDs(n), Timeout: 5 * s.Links.Longest() / 2}
	// Heartbeats are how a process notices that a leader has died since.
	config.Watch = h.Loss > 0 || h.Crashes+h.Restarts+h.Partitions > 0
	system := &lab.System[election.Message, *voter]{Names: lab.Numbered("p", n), Links: s.datagrams(), Window: 16 * config.Timeout}
	if s.Tolerant {
		config.Lease, system.Window = 10*config.Timeout, 60*config.Timeout
	}
	system.Patience = 100 * time.Duration(n) * config.Timeout

	everyone := s.with("everyone") || s.Search && len(s.With) == 0
	starters := []protocol.ID{protocol.ID((n - 1) * 4 / 7)}
	switch {
	case everyone || config.Watch || s.Tolerant:
		starters = config.Members
	case s.with("lowest"):
		starters = []protocol.ID{0}
	case algorithm == election.Ring:
		starters = []protocol.ID{protocol.ID((n - 1) * 2 / 7), protocol.ID((n - 1) * 5 / 7)}
	}
	if death := (lab.Fault{Kind: lab.Crash, Who: []protocol.ID{protocol.ID(n - 1)}}); s.with("return") {
		death.For = system.Window
		system.Script = []lab.Fault{death}
	} else if !everyone {
		system.Script = []lab.Fault{death}
	}

	system.Boot = func(env election.Env) *voter {
		v := &voter{config: config}
		if v.boot(env); slices.Contains(starters, env.Self()) {
			lab.Sometime(env, 0, notices)
		}
		return v
	}
	leads := func(s *state, id protocol.ID) bool {
		if v := s.Processes[id]; config.Lease > 0 {
			return s.Clock(id) < v.until
		}
		return s.Processes[id].machine.Leader() == id
	}
	// As taught, a leader stays one until the news of a better one reaches it.
	safety := check.AtMostOne("lead", func(s *state, id protocol.ID) bool { return (s.Quiet || config.Lease > 0) && leads(s, id) })
	if config.Lease == 0 {
		safety.Claim += " while no message is on its way"
	}
	system.Properties = []lab.Property[*voter]{safety, lab.Eventually("all follow one leader that is alive", func(s *state) error {
		leader := election.Nobody
		for id := range s.Running {
			if config.Lease == 0 || leads(s, id) { // as taught, it must be the highest
				leader = id
			}
		}
		for id, v := range s.Running {
			switch followed := v.machine.Leader(); {
			case leader == election.Nobody:
				return errors.New("nobody has the votes of a majority")
			case followed == election.Nobody:
				return s.Blamef(id, "follows nobody")
			case followed != leader:
				return s.Blamef(id, "follows %s, not %s", s.Name(followed), s.Name(leader))
			}
		}
		if !s.Quiet && !config.Watch && config.Lease == 0 {
			return errors.New("messages are still on their way")
		}
		return nil
	})}
	system.Measure = func(st *state) (figures []lab.Figure) {
		sent, learnt := 0, time.Duration(0)
		for id, v := range st.Running {
			if sent, learnt = sent+v.sent, max(learnt, v.learnt); leads(st, id) {
				figures = []lab.Figure{words("leader", "%s", st.Name(id))}
			}
		}
		return append(figures, number(electionMessages, sent), lab.Figure{Name: electionTime, Value: float64(learnt) / float64(s.Links.Mean())})
	}
	return system
}
