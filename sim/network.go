package sim

import (
	"time"

	"github.com/takt/takt/protocol"
)

// Network says how messages travel. The zero value delivers each at once.
type Network struct {
	MinDelay, MaxDelay time.Duration // a message's delay is uniform between these
	Stall              float64       // the chance that a message takes up to MaxStall longer
	MaxStall           time.Duration
	Loss               float64 // the chance that a message vanishes
	Duplication        float64 // the chance that a message arrives twice
	Reorder            bool    // whether a message may overtake an earlier one on its link
	// Reliable makes a cut link hold its messages until it is mended, as a
	// connection that retransmits would. Otherwise they are lost.
	Reliable bool
}

// link is one direction between two processes.
type link struct {
	cut         bool
	lastArrival time.Duration
	extraDelay  time.Duration
	held        []func() // the transmissions that a cut holds back
}

func (p *process[M]) link(to protocol.ID) *link {
	if missing := int(to) + 1 - len(p.links); missing > 0 {
		p.links = append(p.links, make([]link, missing)...)
	}
	return &p.links[to]
}

func (w *World[M]) transmit(from *process[M], to protocol.ID, m M) {
	w.stats.Messages++
	it := item[M]{from: from.id, to: to, number: w.stats.Messages, message: m}
	w.observe(Sent, &it)
	l := from.link(to)
	switch {
	case l.cut && w.Network.Reliable:
		held := it
		l.held = append(l.held, func() { w.carry(from.link(to), &held) })
	case !l.cut && w.Copies != nil:
		copies := w.Copies(from.id, to)
		if copies == 0 {
			w.observe(Dropped, &it)
		}
		for range copies {
			w.carry(l, &it)
		}
	case l.cut || w.Chance(w.Network.Loss):
		w.observe(Dropped, &it)
	default:
		w.carry(l, &it)
		if w.Chance(w.Network.Duplication) {
			w.carry(l, &it)
		}
	}
}

func (w *World[M]) carry(l *link, it *item[M]) {
	n := &w.Network
	at := w.now + l.extraDelay + w.Between(n.MinDelay, n.MaxDelay)
	if w.Chance(n.Stall) {
		at += w.Between(0, n.MaxStall)
	}
	if !n.Reorder {
		at = max(at, l.lastArrival)
		l.lastArrival = at
	}
	w.inFlight++
	*w.agenda.add(at) = *it
}

// Delay adds d to each message sent from one process to another from now on.
func (w *World[M]) Delay(from, to protocol.ID, d time.Duration) {
	w.processes[from].link(to).extraDelay = d
}

// Cut stops messages in one direction. Those already on their way arrive.
func (w *World[M]) Cut(from, to protocol.ID) {
	w.processes[from].link(to).cut = true
	w.observe(LinkCut, &item[M]{from: from, to: to})
}

// Mend undoes Cut.
func (w *World[M]) Mend(from, to protocol.ID) {
	l := w.processes[from].link(to)
	if !l.cut {
		return
	}
	held := l.held
	l.cut, l.held = false, nil
	w.observe(LinkMended, &item[M]{from: from, to: to})
	for _, send := range held {
		send()
	}
}

// Partition cuts both directions between the given processes and all others.
func (w *World[M]) Partition(side ...protocol.ID) {
	inside := make([]bool, len(w.processes))
	for _, id := range side {
		inside[id] = true
	}
	for _, a := range side {
		for _, b := range w.processes {
			if !inside[b.id] {
				w.Cut(a, b.id)
				w.Cut(b.id, a)
			}
		}
	}
}

// Heal mends every link.
func (w *World[M]) Heal() {
	for _, p := range w.processes {
		for to := range p.links {
			w.Mend(p.id, protocol.ID(to))
		}
	}
}
