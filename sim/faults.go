package sim

import (
	"time"

	"github.com/takt/takt/protocol"
)

// Up reports whether a process is running or paused, rather than crashed.
func (w *World[M]) Up(id protocol.ID) bool { return w.processes[id].machine != nil }

// Crash destroys a process's machine and timers. Messages that reach it before
// it restarts are lost.
func (w *World[M]) Crash(id protocol.ID) {
	p := w.processes[id]
	if p.machine == nil {
		return
	}
	backlog := p.backlog
	p.machine, p.paused, p.backlog = nil, false, nil
	p.life++
	w.observe(Crashed, &item[M]{from: id, to: id})
	for i := range backlog {
		p.handle(&backlog[i]) // drops it
	}
}

// Restart boots a crashed process again.
func (w *World[M]) Restart(id protocol.ID) {
	if p := w.processes[id]; p.machine == nil {
		w.observe(Restarted, &item[M]{from: id, to: id})
		p.machine = p.boot(p)
	}
}

// Pause freezes a process, as SIGSTOP does: its clock runs on, and its messages
// and timers wait.
func (w *World[M]) Pause(id protocol.ID) {
	if p := w.processes[id]; p.machine != nil && !p.paused {
		p.paused = true
		w.observe(Paused, &item[M]{from: id, to: id})
	}
}

// Resume ends a pause. The process finds its messages in order, but its overdue
// timers fire either before or after them, as on a real machine.
func (w *World[M]) Resume(id protocol.ID) {
	p := w.processes[id]
	if !p.paused {
		return
	}
	backlog := p.backlog
	p.paused, p.backlog = false, nil
	w.observe(Resumed, &item[M]{from: id, to: id})
	ownFirst := w.Chance(0.5)
	for _, own := range []bool{ownFirst, !ownFirst} {
		for i := range backlog {
			if (backlog[i].from == id) == own && w.err == nil {
				p.handle(&backlog[i])
			}
		}
	}
}

// Drift makes a process's clock run fast by ppm parts per million, or slow if
// ppm is negative. Timers that are already set keep their true time.
func (w *World[M]) Drift(id protocol.ID, ppm int) {
	p := w.processes[id]
	p.clock = clock{since: w.now, reading: p.Now(), ppm: time.Duration(ppm)}
}

// Faults describes random misfortune. Each kind is a list of the processes that
// it may strike.
type Faults struct {
	Crash     []protocol.ID // crash, then restart
	Pause     []protocol.ID
	Partition []protocol.ID // lose one link in one direction, or be cut off with some of the others
	Every     time.Duration // the mean time between faults
	Longest   time.Duration // the most that one fault lasts
}

// Inflict schedules random faults over the next d. All have ended by then.
func (w *World[M]) Inflict(f Faults, d time.Duration) {
	pick := func(ids []protocol.ID) protocol.ID { return ids[w.Rand.IntN(len(ids))] }
	var kinds []func() (begin, end func())
	if len(f.Crash) > 0 {
		kinds = append(kinds, func() (begin, end func()) {
			id := pick(f.Crash)
			return func() { w.Crash(id) }, func() { w.Restart(id) }
		})
	}
	if len(f.Pause) > 0 {
		kinds = append(kinds, func() (begin, end func()) {
			id := pick(f.Pause)
			return func() { w.Pause(id) }, func() { w.Resume(id) }
		})
	}
	if len(f.Partition) > 0 {
		kinds = append(kinds, func() (begin, end func()) {
			from, to := pick(f.Partition), pick(f.Partition)
			return func() { w.Cut(from, to) }, func() { w.Mend(from, to) }
		}, func() (begin, end func()) {
			side := make([]protocol.ID, 1+w.Rand.IntN((len(f.Partition)+1)/2))
			for i := range side {
				side[i] = pick(f.Partition)
			}
			return func() { w.Partition(side...) }, w.Heal
		})
	}
	if len(kinds) == 0 || f.Every <= 0 {
		return
	}
	for at := w.Between(0, 2*f.Every); at < d; at += w.Between(1, 2*f.Every) {
		begin, end := kinds[w.Rand.IntN(len(kinds))]()
		w.After(at, begin)
		w.After(min(d, at+w.Between(0, f.Longest)), end)
	}
}
