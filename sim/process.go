package sim

import (
	"time"

	"github.com/takt/takt/protocol"
)

// process hosts one machine, and is its Env.
type process[M any] struct {
	world   *World[M]
	id      protocol.ID
	name    string
	boot    func(protocol.Env[M]) protocol.Machine[M]
	machine protocol.Machine[M] // nil while crashed
	life    int                 // counts crashes, so that timers die with their process
	paused  bool
	backlog []item[M] // what fell due during the pause
	clock   clock
	links   []link // outgoing, by addressee
}

func (p *process[M]) Self() protocol.ID  { return p.id }
func (p *process[M]) Now() time.Duration { return p.clock.read(p.world.now) }

func (p *process[M]) After(d time.Duration, m M) {
	w := p.world
	*w.agenda.add(w.now + p.clock.trueSpan(max(d, 0))) = item[M]{from: p.id, to: p.id, life: p.life, message: m}
}

func (p *process[M]) Send(to protocol.ID, m M) {
	if to == p.id {
		p.After(0, m)
		return
	}
	p.world.transmit(p, to, m)
}

func (p *process[M]) handle(it *item[M]) {
	w := p.world
	own := it.from == p.id
	switch {
	case own && (p.machine == nil || it.life != p.life):
		return
	case p.machine == nil:
		w.observe(Dropped, it)
		return
	case p.paused:
		p.backlog = append(p.backlog, *it)
		return
	}
	w.stats.Steps++
	const fnvPrime = 1099511628211
	w.stats.Digest = (w.stats.Digest ^ uint64(w.now) ^ uint64(p.id)<<48 ^ uint64(it.from)<<56) * fnvPrime
	switch {
	case it.op != nil:
		it.op(p)
	case own:
		w.observe(Fired, it)
		p.machine.Receive(p, it.from, it.message)
	default:
		w.observe(Delivered, it)
		p.machine.Receive(p, it.from, it.message)
	}
	if w.AfterStep != nil {
		w.AfterStep(p.id)
	}
}

// clock is a process's drifting clock. It runs through pauses and crashes.
// The arithmetic is in integers so that a run is the same on any processor.
type clock struct {
	since, reading time.Duration // at true time since, the clock showed reading
	ppm            time.Duration // parts per million fast
}

const million = 1_000_000

func (c clock) read(now time.Duration) time.Duration {
	span := now - c.since
	if c.ppm == 0 {
		return c.reading + span
	}
	return c.reading + span + span/million*c.ppm + span%million*c.ppm/million
}

// trueSpan is enough true time for the clock to advance by d.
func (c clock) trueSpan(d time.Duration) time.Duration {
	if c.ppm == 0 || d == 0 {
		return d
	}
	rate := million + c.ppm
	return d/rate*million + d%rate*million/rate + 2 // the 2 covers rounding, here and in read
}
