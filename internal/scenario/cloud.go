package scenario

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/lab"
)

var cloudScenario = Scenario{
	Name: "cloud", About: "a read overtakes the replication of a write, and the replica's clock shows it",
	Rounds: Size{"writes", 12, 2, 1, 10_000},
	Variants: Variants{
		"vector":  "the replicas judge by vector clocks; the default",
		"scalar":  "they judge by Lamport clocks",
		"bombard": "a fifth process bombards S1 with reads",
		"ack":     "a cure: the writer sends REFRESH only once replication is acknowledged",
		"hold":    "a cure: REFRESH carries the write's time, and the replica holds the read until it has caught up",
	},
	build: cloud,
}

// The processes of the cloud. Client i uses replica i+2, and the other of a pair is id^1.
const (
	clientA1 protocol.ID = iota
	clientA2
	replicaS1
	replicaS2
	bombarder
)

type cloudMessage struct {
	kind    string
	version int // of the write that it is about
	scalar  clock.Lamport
	vector  clock.Dense
	saved   clock.Dense // in REPLICATE, the write's own stamp
}

func (m cloudMessage) String() string {
	switch {
	case m.vector != nil:
		return fmt.Sprintf("%s %v", m.kind, m.vector)
	case m.scalar > 0:
		return fmt.Sprintf("%s @%d", m.kind, m.scalar)
	}
	return m.kind
}

type cloudNode struct {
	*cloudRules
	self   protocol.ID
	scalar clock.Lamport
	vector clock.Dense

	version int            // the latest that it has written, read or stored
	held    []cloudMessage // reads that wait for the replica to catch up
	stale   []int          // versions that were read here before they were replicated
	reads   int            // that the bombarder has yet to send

	staleReads, missed, falseAlarms int
	firstStale, firstError          string
}

type cloudRules struct {
	writes             int
	vectors, ack, hold bool
	pause              time.Duration
}

func (n *cloudNode) send(env protocol.Env[cloudMessage], to protocol.ID, kind string, version int) {
	n.stamp(env, to, cloudMessage{kind: kind, version: version})
}

func (n *cloudNode) stamp(env protocol.Env[cloudMessage], to protocol.ID, m cloudMessage) {
	if n.vectors {
		n.vector.Tick(int(n.self))
		m.vector = n.vector.Clone()
	} else {
		m.scalar = n.scalar.Tick()
	}
	env.Send(to, m)
}

func (n *cloudNode) Receive(env protocol.Env[cloudMessage], from protocol.ID, m cloudMessage) {
	switch {
	case m.kind == "READ" && n.hold && m.version > n.version:
		lab.Note(env, "hold the read")
		n.held = append(n.held, m)
		return
	case m.kind == "REPLICATE":
		n.judge(env, m)
	}
	if n.vectors {
		n.vector.Receive(int(n.self), m.vector)
	} else {
		n.scalar.Receive(m.scalar)
	}
	switch m.kind {
	case "writes":
		n.version++
		if n.send(env, n.self+2, "SAVE", n.version); !n.ack {
			n.send(env, n.self^1, "REFRESH", n.version)
		}
	case "SAVE":
		n.version = max(n.version, m.version)
		n.stamp(env, n.self^1, cloudMessage{kind: "REPLICATE", version: m.version, saved: m.vector})
	case "REPLICATE":
		if n.version = max(n.version, m.version); n.ack {
			n.send(env, from, "ACK", m.version)
		}
		held := n.held
		n.held = nil
		for _, read := range held {
			n.Receive(env, n.self-2, read)
		}
	case "ACK":
		n.send(env, n.self-2, "SAVED", m.version)
	case "SAVED":
		n.send(env, n.self^1, "REFRESH", m.version)
	case "REFRESH":
		n.send(env, n.self+2, "READ", m.version)
	case "READ":
		n.read(env, from, m)
	case "DATA":
		if m.version > n.version && m.version < n.writes { // the clients swap roles
			lab.Sometime(env, n.pause, cloudMessage{kind: "writes"})
		}
		n.version = max(n.version, m.version)
	case "bombards":
		n.send(env, replicaS1, "READ", 0)
		if n.reads--; n.reads > 0 {
			lab.Sometime(env, n.pause/4, m)
		}
	}
}

func (n *cloudNode) read(env protocol.Env[cloudMessage], from protocol.ID, m cloudMessage) {
	if m.version > n.version {
		n.stale, n.staleReads = append(n.stale, m.version), n.staleReads+1
		n.firstStale = cmp.Or(n.firstStale, fmt.Sprintf("serves a read that misses write %d", m.version))
		lab.Note(env, "stale read")
	}
	if from != bombarder {
		n.send(env, from, "DATA", m.version)
	}
}

// judge compares what the clocks say, when REPLICATE arrives, with what really happened.
func (n *cloudNode) judge(env protocol.Env[cloudMessage], m cloudMessage) {
	writer := int(n.self-2) ^ 1
	alarm := m.scalar < n.scalar || n.vector.At(writer) > m.saved.At(writer)
	if alarm {
		lab.Note(env, "alarm: causality was violated")
	}
	switch stale := slices.Contains(n.stale, m.version); {
	case stale && !alarm:
		n.missed++
		n.firstError = cmp.Or(n.firstError, fmt.Sprintf("misses the stale read of write %d", m.version))
	case alarm && !stale:
		n.falseAlarms++
		n.firstError = cmp.Or(n.firstError, fmt.Sprintf("raises a false alarm at write %d", m.version))
	}
	n.stale = slices.DeleteFunc(n.stale, func(v int) bool { return v == m.version })
}

func (n *cloudNode) awaits() string {
	switch {
	case n.self != bombarder && n.version < n.writes:
		return fmt.Sprint("write ", n.version+1)
	case len(n.stale) > 0:
		return "REPLICATE"
	}
	return ""
}

func cloud(s Settings) lab.Model {
	rules := &cloudRules{writes: s.Rounds, vectors: !s.with("scalar"), ack: s.with("ack"), hold: s.with("hold"), pause: s.Links.Mean()}
	names, reads := []string{"A1", "A2", "S1", "S2"}, 30*s.Rounds
	if s.with("bombard") {
		names = append(names, "bombarder")
	}
	if s.Search {
		reads = 4
	}
	return &lab.System[cloudMessage, *cloudNode]{
		Names: names, Links: s.Links, Window: time.Duration(3*s.Rounds) * s.Links.Mean(),
		Boot: func(env protocol.Env[cloudMessage]) *cloudNode {
			switch env.Self() {
			case clientA1:
				lab.Sometime(env, rules.pause, cloudMessage{kind: "writes"})
			case bombarder:
				lab.Sometime(env, rules.pause, cloudMessage{kind: "bombards"})
			}
			return &cloudNode{cloudRules: rules, self: env.Self(), reads: reads}
		},
		Properties: []lab.Property[*cloudNode]{
			noneWrong("a read sees the write that caused it", func(n *cloudNode) string { return n.firstStale }).Promised(rules.ack || rules.hold),
			noneWrong("the clocks tell of every stale read, and of no other", func(n *cloudNode) string { return n.firstError }).Promised(rules.vectors),
			allDone[*cloudNode]("every write is replicated and read"),
		},
		Measure: func(s *lab.State[*cloudNode]) []lab.Figure {
			a, b := s.Processes[replicaS1], s.Processes[replicaS2]
			return []lab.Figure{number("stale reads", a.staleReads+b.staleReads), number("missed", a.missed+b.missed), number("false alarms", a.falseAlarms+b.falseAlarms)}
		},
	}
}
