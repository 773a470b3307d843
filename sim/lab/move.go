package lab

import (
	"fmt"
	"slices"

	"github.com/takt/takt/protocol"
)

// move is one way in which a search can go on from a state.
type move struct {
	kind moveKind
	n    int // an index into pending, a process or a set of them
}

type moveKind uint8

const (
	deliver moveKind = iota
	restart
	heal
	script
	// The rest are faults, which need not happen.
	stall // a timeout fires although messages are on their way
	lose
	duplicate
	crash
	crashAndReturn
	partition
	// No more faults happen. Without this move, a state that can reach the goal only
	// by crashing the process that is stuck would pass for live.
	calm
)

// moves lists what can happen next, without faults first.
func (x *explorer[M, P]) moves(g *global[M, P], list []move) []move {
	links := x.system.Links
	travelling := false
	for i := range g.pending {
		p, kind := &g.pending[i], deliver
		if i > 0 {
			q := &g.pending[i-1]
			if q.kind == p.kind && q.from == p.from && q.to == p.to && (p.queued(links.reorders()) || q.letter == p.letter) {
				continue
			}
			if p.kind == timeout && p.after > g.pending[slices.IndexFunc(g.pending, isTimeout[M])].after {
				break
			}
		}
		switch {
		case p.kind == message && !links.Drop && g.parted(p):
			continue
		case p.kind == message:
			travelling = true
		case p.after > 0 && travelling:
			kind = stall
		}
		list = appendIf(list, kind == deliver || g.left.stalls > 0, kind, i)
		if p.from != p.to && !g.down.has(p.to) && !links.Retransmit {
			list = appendIf(list, g.left.losses > 0, lose, i)
			list = appendIf(list, g.left.duplicates > 0, duplicate, i)
		}
	}
	for i := range g.locals {
		id := protocol.ID(i)
		frail := !g.down.has(id) && !x.sturdy.has(id)
		list = appendIf(list, g.returning.has(id), restart, i)
		list = appendIf(list, frail && g.left.crashes > 0 && !slices.Contains(x.system.Replicated, id), crash, i)
		list = appendIf(list, frail && g.left.restarts > 0, crashAndReturn, i)
	}
	list = appendIf(list, g.side != 0 && g.permanent == 0, heal, 0)
	list = appendIf(list, g.scripted < len(x.script), script, g.scripted)
	if g.side == 0 && g.left.partitions > 0 {
		for side := 1; side < 1<<(len(g.locals)-1); side++ {
			list = append(list, move{partition, side})
		}
	}
	return appendIf(list, x.lively && g.left != allowance{}, calm, 0)
}

func isTimeout[M any](p pending[M]) bool { return p.kind == timeout }

func appendIf(list []move, possible bool, kind moveKind, n int) []move {
	if possible {
		return append(list, move{kind, n})
	}
	return list
}

// apply makes a move. Only a replay has a picture.
func (x *explorer[M, P]) apply(g *global[M, P], m move) {
	id := protocol.ID(m.n)
	switch m.kind {
	case deliver:
		x.receive(g, g.take(m.n))
	case stall:
		g.left.stalls--
		x.receive(g, g.take(m.n))
	case duplicate:
		g.left.duplicates--
		x.receive(g, g.pending[m.n])
	case lose:
		g.left.losses--
		x.drop(g.take(m.n))
	case crash:
		g.left.crashes--
		x.crash(g, id, false)
	case crashAndReturn:
		g.left.restarts--
		x.crash(g, id, true)
	case restart:
		g.down, g.returning = g.down&^setOf(id), g.returning&^setOf(id)
		x.paint(func(p *picture) { p.restart(id) })
		x.perform(g, x.step(id, g.locals[id], input[M]{}))
	case partition:
		g.left.partitions--
		x.partition(g, set(m.n))
	case heal:
		g.side = 0
		x.paint((*picture).heal)
	case script:
		f := x.script[g.scripted]
		if g.scripted++; f.Kind == Crash {
			x.crash(g, f.Who[0], f.For > 0)
		} else if x.partition(g, setOf(f.Who...)); f.For == 0 {
			g.permanent = 1
		}
	case calm:
		g.left = allowance{}
	}
}

func (g *global[M, P]) take(i int) pending[M] {
	p := g.pending[i]
	g.pending = slices.Delete(g.pending, i, i+1)
	return p
}

func (x *explorer[M, P]) receive(g *global[M, P], p pending[M]) {
	if g.down.has(p.to) {
		x.drop(p)
		return
	}
	for i := range g.pending {
		if q := &g.pending[i]; q.kind == timeout {
			q.after -= p.after
		}
	}
	if x.picture != nil {
		if x.now += p.after; p.from != p.to {
			x.picture.Deliver(p.drawn, x.now)
		}
	}
	x.perform(g, x.step(p.to, g.locals[p.to], input[M]{p.from, p.letter}))
}

func (x *explorer[M, P]) perform(g *global[M, P], t *transition[M, P]) {
	self, links := t.to.self, x.system.Links
	g.locals[self] = t.to
	for _, e := range t.effects {
		if e.note != nil {
			x.paint(func(p *picture) { p.note(self, *e.note) })
			continue
		}
		if x.picture != nil && e.to != self {
			e.drawn = x.picture.Send(int(self), int(e.to), x.now, fmt.Sprint(e.letter.message))
		}
		if (g.down &^ g.returning).has(e.to) || links.Drop && g.parted(&e.pending) {
			x.drop(e.pending)
		} else {
			g.add(e.pending, links.reorders())
		}
	}
}

func (x *explorer[M, P]) crash(g *global[M, P], id protocol.ID, returns bool) {
	if g.down |= setOf(id); returns {
		g.returning |= setOf(id)
	}
	x.paint(func(p *picture) { p.crash(id) })
	g.pending = slices.DeleteFunc(g.pending, func(p pending[M]) bool {
		gone := p.to == id && (p.from == id || !returns)
		if gone {
			x.drop(p)
		}
		return gone
	})
}

func (x *explorer[M, P]) partition(g *global[M, P], side set) {
	g.side = side
	x.paint(func(p *picture) { p.heal(); p.partition(side.members()) })
}

func (x *explorer[M, P]) drop(p pending[M]) {
	if x.picture != nil && p.from != p.to {
		x.picture.Drop(p.drawn)
	}
}

func (x *explorer[M, P]) paint(f func(*picture)) {
	if x.picture != nil {
		f(x.picture)
	}
}

// words names each move, so that no two have the same name.
func (x *explorer[M, P]) words(g *global[M, P], moves []move) []string {
	words, count := make([]string, len(moves)), map[string]int{}
	for i, m := range moves {
		text := x.word(g, m)
		if count[text]++; count[text] > 1 {
			text = fmt.Sprintf("%s (%d)", text, count[text])
		}
		words[i] = text
	}
	return words
}

func (x *explorer[M, P]) word(g *global[M, P], m move) string {
	names := x.system.Names
	everyone := State[P]{names: names, Up: slices.Repeat([]bool{true}, len(names))}
	switch m.kind {
	case restart:
		return names[m.n] + " restarts"
	case heal:
		return "the partition heals"
	case crash:
		return names[m.n] + " crashes"
	case crashAndReturn:
		return names[m.n] + " crashes, for a while"
	case partition:
		return "a partition cuts off " + everyone.Name(set(m.n).members()...)
	case script:
		return fmt.Sprintf("the scripted %s of %s", x.script[m.n].Kind, everyone.Name(x.script[m.n].Who...))
	case calm:
		return "the faults end"
	}
	p := g.pending[m.n]
	to, from, content := names[p.to], names[p.from], fmt.Sprint(p.letter.message)
	switch {
	case m.kind == stall:
		return fmt.Sprintf("%s: %s, while messages are held up", to, content)
	case p.from == p.to:
		return fmt.Sprintf("%s: %s", to, content)
	case m.kind == lose, g.down.has(p.to):
		return fmt.Sprintf("%s from %s to %s is lost", content, from, to)
	case m.kind == duplicate:
		return fmt.Sprintf("%s receives a copy of %s from %s", to, content, from)
	}
	return fmt.Sprintf("%s receives %s from %s", to, content, from)
}
