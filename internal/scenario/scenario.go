// Package scenario is the catalogue behind `takt sim`. Each scenario puts the
// machines that takt ships into a [lab.System], with a workload and the claims that
// are made for them.
package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/lab"
)

// Scenario is an algorithm or a worked example.
type Scenario struct {
	Name  string `json:"name"`
	Topic string `json:"topic"`
	About string `json:"about"`
	// Nodes and Rounds are zero where the example fixes them.
	Nodes    Size     `json:"nodes,omitzero"`
	Rounds   Size     `json:"rounds,omitzero"`
	Variants Variants `json:"variants,omitempty"`
	// Tolerant says what the fault-tolerant form adds. If it is empty, that is
	// only links that retransmit.
	Tolerant string `json:"tolerant,omitempty"`

	build   func(Settings) lab.Model
	slowest time.Duration // the longest delay that its own timers allow for, if they are fixed
}

// Size is a number that the user may choose.
type Size struct {
	Of      string `json:"of"`
	Default int    `json:"default"`
	Search  int    `json:"search"` // the default for a search
	Min     int    `json:"min"`
	Max     int    `json:"max"`
}

// Variants says what each named change to a scenario does.
type Variants map[string]string

// Settings choose one system out of a scenario, and its hazards.
type Settings struct {
	Nodes    int         `json:"nodes,omitempty"`
	Rounds   int         `json:"rounds,omitempty"`
	With     []string    `json:"with,omitempty"`
	Tolerant bool        `json:"tolerant,omitempty"`
	Search   bool        `json:"search,omitempty"`
	Links    lab.Links   `json:"links,omitzero"`
	Hazards  lab.Hazards `json:"hazards,omitzero"`
}

func (s Settings) with(variant string) bool { return slices.Contains(s.With, variant) }

// All lists the scenarios, by topic.
func All() []*Scenario {
	var all []*Scenario
	for _, topic := range []struct {
		name      string
		scenarios []Scenario
	}{
		{"Physical clocks", physicalClocks},
		{"Logical clocks", logicalClocks},
		{"Ordered multicast", multicasts},
		{"Global state", globalStates},
		{"Elections", elections},
		{"Mutual exclusion", mutexes},
		{"Transactions", transactions},
		{"Atomic commit", commits},
		{"The service", []Scenario{serviceScenario}},
	} {
		for _, s := range topic.scenarios {
			s.Topic = topic.name
			all = append(all, &s)
		}
	}
	return all
}

// Find returns the scenario of a name, in any case.
func Find(name string) (*Scenario, error) {
	wanted := strings.ReplaceAll(strings.ToLower(name), "_", "-")
	var near []string
	for _, s := range All() {
		if s.Name == wanted {
			return s, nil
		}
		if stem := wanted[:min(len(wanted), 4)]; stem != "" && strings.Contains(s.Name, stem) {
			near = append(near, s.Name)
		}
	}
	if near != nil {
		return nil, fmt.Errorf("there is no scenario %q: did you mean %s?", name, strings.Join(near, " or "))
	}
	return nil, fmt.Errorf("there is no scenario %q: 'takt sim list' names them", name)
}

// Limits on the settings.
const (
	MinDelay  = 10 * time.Microsecond
	MaxDelay  = time.Second
	MaxFaults = 1000
	MaxDrift  = 50_000 // parts per million; leases allow for no more
)

// Model checks the settings, fills in their defaults and builds the system.
func (sc *Scenario) Model(s *Settings) (lab.Model, error) {
	if err := sc.Nodes.choose(&s.Nodes, s.Search); err != nil {
		return nil, fmt.Errorf("--nodes: %s %w", sc.Name, err)
	}
	if err := sc.Rounds.choose(&s.Rounds, s.Search); err != nil {
		return nil, fmt.Errorf("--rounds: %s %w", sc.Name, err)
	}
	for _, variant := range s.With {
		if _, ok := sc.Variants[variant]; !ok {
			return nil, fmt.Errorf("--with: %s has no variant %q: 'takt sim list %[1]s' describes those that it has", sc.Name, variant)
		}
	}
	switch l, h := s.Links, s.Hazards; {
	case l.Shortest() < 0 || l.Longest() < MinDelay || l.Longest() > sc.longestDelay():
		return nil, fmt.Errorf("--delay: in %s the longest must be from %v to %v", sc.Name, MinDelay, sc.longestDelay())
	case !(h.Loss >= 0 && h.Loss <= 1), !(h.Duplication >= 0 && h.Duplication <= 1):
		return nil, fmt.Errorf("--loss and --duplication are chances from 0 to 1, such as 0.05")
	case min(h.Crashes, h.Restarts, h.Partitions) < 0 || max(h.Crashes, h.Restarts, h.Partitions) > MaxFaults:
		return nil, fmt.Errorf("--crashes, --restarts and --partitions are counts from 0 to %d", MaxFaults)
	case h.Drift < 0 || h.Drift > MaxDrift:
		return nil, fmt.Errorf("--drift is in parts per million, from 0 to %d", MaxDrift)
	}
	built := *s
	built.Links.Retransmit = s.Tolerant
	return sc.build(built), nil
}

func (sc *Scenario) longestDelay() time.Duration { return cmp.Or(sc.slowest, MaxDelay) }

func (z Size) choose(n *int, search bool) error {
	switch {
	case *n == 0 && search:
		*n = z.Search
	case *n == 0:
		*n = z.Default
	case z == Size{}:
		return fmt.Errorf("is a worked example, which fixes that")
	case *n < z.Min || *n > z.Max:
		return fmt.Errorf("takes from %d to %d %s", z.Min, z.Max, z.Of)
	}
	return nil
}

// datagrams are the links of a protocol that copes with loss by itself.
func (s Settings) datagrams() lab.Links {
	s.Links.Retransmit, s.Links.Drop = false, true
	return s.Links
}

// message is what most scenarios send: a message of one of their machines, or a cue.
type message = fmt.Stringer

type env = protocol.Env[message]

// cue is a message or a timer that is no more than its words.
type cue string

func (c cue) String() string { return string(c) }

// lift is the Env of a machine within a scenario's process.
func lift[M message](e env) protocol.Env[M] {
	return protocol.Child(e, func(m M) message { return m })
}

func words(name, format string, args ...any) lab.Figure {
	return lab.Figure{Name: name, Text: fmt.Sprintf(format, args...)}
}

func number(name string, n int) lab.Figure { return lab.Figure{Name: name, Value: float64(n)} }

// allDone is the liveness property of a scenario whose processes each say what
// they still wait for, or nothing.
func allDone[P interface{ awaits() string }](claim string) lab.Property[P] {
	return lab.AllFinish(claim, func(p P) bool { return p.awaits() == "" }, func(_ *lab.State[P], p P) string { return "waits for " + p.awaits() })
}

// noneWrong is the safety property of a scenario whose processes each note the
// first wrong thing that they see.
func noneWrong[P any](claim string, wrong func(P) string) lab.Property[P] {
	return lab.Always(claim, func(s *lab.State[P]) error {
		for i, p := range s.Processes {
			if text := wrong(p); text != "" {
				return s.Blamef(protocol.ID(i), "%s", text)
			}
		}
		return nil
	})
}
