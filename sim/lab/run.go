package lab

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/trace/draw"
)

// Run runs the system once in virtual time, with delays and faults drawn from the seed.
func (s *System[M, P]) Run(seed uint64, h Hazards) Report {
	// Faults have a stream of their own, so a replay that is told them draws the same delays.
	chance := rand.New(rand.NewPCG(seed, 0x6661756c74))
	r := s.newRun(Schedule{Seed: seed, Faults: s.plan(chance, h)}, nil)
	if h.Loss > 0 || h.Duplication > 0 {
		r.fate = func() FaultKind {
			switch {
			case chance.Float64() < h.Loss:
				return Lose
			case chance.Float64() < h.Duplication:
				return Duplicate
			}
			return ""
		}
	}
	return r.play()
}

// Replay repeats a run or a counterexample. It fails if the schedule does not fit the system.
func (s *System[M, P]) Replay(schedule Schedule) (Report, error) { return s.replay(schedule, nil) }

// Draw replays a schedule and returns its space-time diagram.
func (s *System[M, P]) Draw(schedule Schedule) (*draw.Diagram, error) {
	p := newPicture(s.Names)
	_, err := s.replay(schedule, p)
	return p.finish(), err
}

func (s *System[M, P]) replay(schedule Schedule, p *picture) (Report, error) {
	if schedule.Searched {
		return newExplorer(s).follow(schedule, p)
	}
	for _, f := range schedule.Faults {
		if err := f.check(len(s.Names)); err != nil {
			return Report{}, err
		}
	}
	return s.newRun(schedule, p).play(), nil
}

type run[M any, P protocol.Machine[M]] struct {
	*judge[P]
	system *System[M, P]
	world  *sim.World[M]
	state  State[P]

	upcoming int               // things that must happen before the run may end
	links    []link            // for each sender and receiver
	fates    map[nth]FaultKind // as scheduled
	fate     func() FaultKind  // as drawn; nil in a replay
}

type link struct {
	sent int
	slow time.Duration
}

func (r *run[M, P]) link(from, to protocol.ID) *link {
	return &r.links[int(from)*len(r.state.Up)+int(to)]
}

type nth struct {
	from, to protocol.ID
	n        int
}

// hosted stands between the world and a process.
type hosted[M any, P protocol.Machine[M]] struct {
	env     env[M]
	process *P
}

func (h *hosted[M, P]) Receive(_ protocol.Env[M], from protocol.ID, m M) {
	(*h.process).Receive(&h.env, from, m)
}

func (s *System[M, P]) newRun(schedule Schedule, p *picture) *run[M, P] {
	n, l := len(s.Names), s.Links
	w := sim.New[M](schedule.Seed, sim.Network{})
	if s.Assemble != nil {
		own := *s
		own.Properties, s = slices.Clip(own.Properties), &own
		w = s.Assemble(schedule.Seed, s, func(id protocol.ID, kind draw.SpanKind, text string) {
			if p != nil {
				p.note(id, note{text: text, marks: true, span: kind})
			}
		})
	}
	w.Network = sim.Network{MinDelay: l.Shortest(), MaxDelay: l.Longest(), Reorder: l.reorders(), Reliable: !l.Drop}
	if p != nil {
		watch(p, w)
	}
	return &run[M, P]{judge: s.newJudge(schedule, p), system: s, world: w, links: make([]link, n*n), fates: map[nth]FaultKind{}, state: State[P]{
		Processes: make([]P, n), Up: slices.Repeat([]bool{true}, n), names: s.Names,
		clock: func(id protocol.ID) time.Duration { return w.Env(id).Now() },
	}}
}

func (r *run[M, P]) play() Report {
	func() {
		defer func() {
			if p := recover(); p != nil {
				r.panicked(panicError(p))
			}
		}()
		r.boot()
		r.advance()
		if r.system.Measure != nil {
			r.report.Figures = r.system.Measure(&r.state)
		}
	}()
	stats := r.world.Stats()
	r.report.Messages, r.report.Steps, r.report.Elapsed = stats.Messages, stats.Steps, r.world.Now()
	r.report.Digest = Digest(stats.Digest).With(uint64(stats.Messages))
	return r.report
}

func (r *run[M, P]) boot() {
	s, w := r.system, r.world
	var hosts []hosted[M, P]
	if s.Assemble == nil {
		hosts = make([]hosted[M, P], len(s.Names))
	}
	for i := range hosts {
		h := &hosts[i]
		w.Add(s.Names[i], func(inner protocol.Env[M]) protocol.Machine[M] {
			if h.process != nil {
				*h.process = s.start(&h.env, h.process)
			} else {
				h.env, h.process = env[M]{Env: inner, world: w}, &r.state.Processes[i]
			}
			return h
		})
		if r.picture != nil {
			h.env.note = func(n note) { r.picture.note(protocol.ID(i), n) }
		}
	}
	for _, f := range slices.Concat(s.Script, r.report.Schedule.Faults) {
		r.schedule(f)
	}
	if r.fate != nil || len(r.fates) > 0 {
		w.Copies = r.copies
	}
	if s.Duration > 0 {
		r.at(s.Duration, func() {})
	}
	for i := range hosts {
		r.state.Processes[i] = s.start(&hosts[i].env, nil)
	}
}

func (r *run[M, P]) at(d time.Duration, f func()) {
	r.upcoming++
	r.world.After(d, func() { r.upcoming--; f() })
}

func (r *run[M, P]) schedule(f Fault) {
	w, id := r.world, f.Who[0]
	var begin, end func()
	switch f.Kind {
	case Lose, Duplicate:
		r.fates[nth{id, f.Who[1], f.N}] = f.Kind
		return
	case Drift:
		begin = func() { w.Drift(id, f.N) }
	case Slow:
		begin = func() { r.link(id, f.Who[1]).slow = f.For; w.Delay(id, f.Who[1], f.For) }
	case Crash:
		begin = func() { r.state.Up[id] = false; w.Crash(id) }
		end = func() { r.state.Up[id] = true; w.Restart(id) }
	case Partition:
		begin, end = func() { w.Partition(f.Who...) }, w.Heal
		if p := r.picture; p != nil {
			begin, end = func() { p.partition(f.Who); w.Partition(f.Who...) }, func() { p.heal(); w.Heal() }
		}
	}
	if f.At == 0 && f.Kind != Crash { // in time for what is sent while booting
		begin()
	} else {
		r.at(f.At, begin)
	}
	if end != nil && f.For > 0 {
		r.at(f.At+f.For, end)
	}
}

func (r *run[M, P]) copies(from, to protocol.ID) int {
	link := r.link(from, to)
	link.sent++
	kind := r.fates[nth{from, to, link.sent}]
	if kind == "" && r.fate != nil {
		if kind = r.fate(); kind != "" {
			faults := &r.report.Schedule.Faults
			*faults = append(*faults, Fault{Kind: kind, Who: []protocol.ID{from, to}, N: link.sent})
		}
	}
	switch links := &r.system.Links; {
	case links.Retransmit && kind == Lose:
		r.world.Delay(from, to, link.slow+3*links.Longest())
	case links.Retransmit:
		r.world.Delay(from, to, link.slow)
	case kind == Lose:
		return 0
	case kind == Duplicate:
		return 2
	}
	return 1
}

const (
	patientSteps   = 2_000_000 // stands in for Patience where time does not pass
	mostInFlight   = 100_000
	mostComplaints = 100_000 // ends a run that is stuck in ever new words
)

func (r *run[M, P]) advance() {
	w, s := r.world, &r.state
	patience := cmp.Or(r.system.Patience, 500*r.system.Links.Longest())
	complaints := map[string]bool{}
	review, steps := patience, 0
	for {
		s.Now, s.Quiet = w.Now(), w.InFlight() == 0
		if w.InFlight() > mostInFlight {
			r.abort("messages do not multiply without bound", fmt.Errorf("more than %d are on their way", mostInFlight))
			return
		}
		if r.check(s, false); r.failed() {
			return
		}
		if r.upcoming == 0 && r.finished() {
			break
		}
		if steps++; s.Now > review || steps > patientSteps {
			if r.upcoming == 0 || s.Now == review-patience {
				complaint := r.complaint()
				if complaints[complaint] || len(complaints) == mostComplaints {
					break
				}
				complaints[complaint] = true
			}
			review, steps = s.Now+patience, 0
		}
		if !w.Step() {
			break
		}
	}
	r.check(s, true)
}

// finished reports whether every liveness property holds. With none, a run goes
// on until nothing is left to do, or its patience ends.
func (r *run[M, P]) finished() (some bool) {
	for i := range r.properties {
		if p := &r.properties[i]; p.Kind == Liveness {
			if !p.holds(&r.state) {
				return false
			}
			some = true
		}
	}
	return some || r.system.Duration > 0
}

func (r *run[M, P]) complaint() (words string) {
	for _, p := range r.properties {
		if p.Kind == Liveness {
			if err := p.Check(&r.state); err != nil {
				words += err.Error()
			}
		}
	}
	return words
}
