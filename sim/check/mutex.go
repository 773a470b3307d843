package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/lab"
)

// Lock is one process of an algorithm for mutual exclusion. If it also has the
// method Awaited() []protocol.ID, a report names whom a stuck process waits for.
type Lock[M any] interface {
	protocol.Machine[M]
	// Acquire asks for the lock. Held becomes true in this step or a later one.
	Acquire(env protocol.Env[M])
	Release(env protocol.Env[M])
	Held() bool
}

// Leased is a [Lock] whose holder can lose it, by its own clock.
type Leased interface{ HeldUntil() time.Duration }

// Workload says how processes use a lock.
type Workload struct {
	Processes int
	Entries   int // by each; the default is 1
	// Servers names more processes, which run the algorithm but never ask for the
	// lock. Their IDs follow the others'.
	Servers []string
	Links   lab.Links

	// Think is the longest pause before a request, and Hold the longest stay inside.
	// The defaults keep the lock in demand.
	Think, Hold time.Duration
	// Gossip makes a process that has asked for the lock tell the one before it, which
	// asks at once. This orders requests behind the algorithm's back.
	Gossip bool
	// Unfair says that the algorithm does not promise to grant in happened-before order.
	Unfair bool
}

// The names of the figures that a run of [Mutex] reports. The delays are in message times.
const (
	MessagesPerEntry = "messages an entry"
	EntryDelay       = "delay before entry, in message times"
	HandOverDelay    = "from release to next entry, in message times"
)

// Mutex is a system in which each process enters and leaves a critical section
// again and again. It checks safety, liveness and fairness, and measures messages
// and delays. newLock is called for each process, and again after a crash.
func Mutex[M any, L Lock[M]](w Workload, newLock func(env protocol.Env[M]) L) *lab.System[Envelope[M], *User[M]] {
	w.Entries = cmp.Or(w.Entries, 1)
	w.Hold = cmp.Or(w.Hold, 2*w.Links.Mean())
	w.Think = cmp.Or(w.Think, 4*w.Links.Mean())
	type state = lab.State[*User[M]]
	round := time.Duration(w.Processes) * (w.Hold/2 + w.Links.Mean())
	return &lab.System[Envelope[M], *User[M]]{
		Names:    append(lab.Numbered("p", w.Processes), w.Servers...),
		Links:    w.Links,
		Window:   time.Duration(w.Entries) * max(round, w.Think/2),
		Patience: 500*w.Links.Longest() + 2*(w.Think+w.Hold),
		Boot: func(env protocol.Env[Envelope[M]]) *User[M] {
			u := &User[M]{workload: &w, newLock: func(env protocol.Env[M]) Lock[M] { return newLock(env) }, heard: make([]int32, w.Processes)}
			u.Recover(env)
			return u
		},
		Properties: []lab.Property[*User[M]]{
			AtMostOne("hold the lock", func(s *state, id protocol.ID) bool {
				u := s.Processes[id]
				if u.phase != inside {
					return false
				}
				return u.leased == nil || s.Clock(id) < u.leased.HeldUntil()
			}),
			lab.AllFinish("every request is granted", (*User[M]).finished, describeWait[M]),
			lab.Property[*User[M]]{Kind: lab.Fairness, Claim: "grants follow the happened-before order of requests", Check: overtaking[M]}.Promised(!w.Unfair),
		},
		Measure: func(s *state) []lab.Figure { return measure(s.Processes, w.Links.Mean()) },
	}
}

func describeWait[M any](s *lab.State[*User[M]], u *User[M]) string {
	text := fmt.Sprintf("has not finished entry %d", u.served+1)
	if u.phase == waiting {
		text = fmt.Sprintf("waits for entry %d", u.served+1)
	}
	if lock, ok := u.Lock.(interface{ Awaited() []protocol.ID }); ok && u.phase == waiting && len(lock.Awaited()) > 0 {
		text += ", and for a message from " + s.Name(lock.Awaited()...)
	}
	return text
}

func overtaking[M any](s *lab.State[*User[M]]) error {
	for i, u := range s.Processes {
		if u.phase != inside || !s.Up[i] {
			continue
		}
		for k, asked := range u.heardWhenAsking {
			if other := s.Processes[k]; other.phase == waiting && s.Up[k] && other.heard[k] == asked {
				first, second := protocol.ID(k), protocol.ID(i)
				return lab.Blame(fmt.Errorf("%s enters ahead of %s, whose request happened before its own", s.Name(second), s.Name(first)), second, first)
			}
		}
	}
	return nil
}

func measure[M any](users []*User[M], messageTime time.Duration) []lab.Figure {
	visits := make([]visit, 0, len(users)*users[0].served)
	messages := 0
	for _, u := range users {
		visits, messages = append(visits, u.visits...), messages+u.port.sent
	}
	figures := []lab.Figure{{Name: "entries", Value: float64(len(visits))}}
	if len(visits) == 0 {
		return figures
	}
	slices.SortFunc(visits, func(a, b visit) int { return cmp.Compare(a.entered, b.entered) })
	var waited, idle time.Duration
	handOvers := 0
	for i, v := range visits {
		waited += v.entered - v.asked
		if i > 0 && v.asked < visits[i-1].left {
			idle, handOvers = idle+v.entered-visits[i-1].left, handOvers+1
		}
	}
	mean := func(total time.Duration, n int) float64 { return float64(total) / float64(n) / float64(messageTime) }
	figures = append(figures,
		lab.Figure{Name: MessagesPerEntry, Value: float64(messages) / float64(len(visits))},
		lab.Figure{Name: EntryDelay, Value: mean(waited, len(visits))})
	if handOvers > 0 {
		figures = append(figures, lab.Figure{Name: HandOverDelay, Value: mean(idle, handOvers)})
	}
	return figures
}
