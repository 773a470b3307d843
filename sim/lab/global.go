package lab

import (
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/takt/takt/protocol"
)

// global is one state of a search, unpacked.
type global[M any, P protocol.Machine[M]] struct {
	locals  []*local[M, P]
	pending []pending[M] // in a canonical order
	misfortune
}

// misfortune is the faults that are in force, and those that may yet come.
type misfortune struct {
	down, returning set
	side            set // of a partition; empty if there is none
	permanent       int // 1 if that partition never heals
	scripted        int // how much of the script has happened
	left            allowance
}

// allowance is how many more faults of each kind there may be.
type allowance struct{ losses, duplicates, crashes, restarts, partitions, stalls int }

func (m *misfortune) fields() [11]*int {
	a := &m.left
	return [...]*int{
		(*int)(&m.down), (*int)(&m.returning), (*int)(&m.side), &m.permanent, &m.scripted,
		&a.losses, &a.duplicates, &a.crashes, &a.restarts, &a.partitions, &a.stalls,
	}
}

// set is a set of processes.
type set int

func setOf(ids ...protocol.ID) (s set) {
	for _, id := range ids {
		s |= 1 << id
	}
	return s
}

func (s set) has(id protocol.ID) bool { return s>>id&1 == 1 }

func (s set) members() (ids []protocol.ID) {
	for id := protocol.ID(0); s>>id != 0; id++ {
		if s.has(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

// pending is something that a process has yet to receive.
type pending[M any] struct {
	kind     pendingKind
	from, to protocol.ID
	after    time.Duration // what is left of a timeout
	letter   *letter[M]
	drawn    int // the picture's number for a message; no part of the state
}

type pendingKind uint8

const (
	message pendingKind = iota
	action              // from Sometime
	timeout
)

func (g *global[M, P]) parted(p *pending[M]) bool { return g.side.has(p.from) != g.side.has(p.to) }

// add keeps pending sorted, and a FIFO link's messages in the order of sending. It
// sorts by content, not by number, so that the order is the same in every search.
func (g *global[M, P]) add(p pending[M], reorder bool) {
	i := len(g.pending)
	for ; i > 0; i-- {
		q := &g.pending[i-1]
		order := cmp.Or(cmp.Compare(q.kind, p.kind), cmp.Compare(q.after, p.after), cmp.Compare(q.to, p.to), cmp.Compare(q.from, p.from))
		if order == 0 && !p.queued(reorder) {
			order = strings.Compare(q.letter.fingerprint, p.letter.fingerprint)
		}
		if order <= 0 {
			break
		}
	}
	g.pending = slices.Insert(g.pending, i, p)
}

// queued reports whether p must wait for the messages before it on its link.
func (p *pending[M]) queued(reorder bool) bool {
	return p.kind == message && (!reorder || p.from == p.to)
}

func (g *global[M, P]) pack(b []byte) []byte {
	for _, l := range g.locals {
		b = binary.AppendUvarint(b, uint64(l.number))
	}
	for _, field := range g.fields() {
		b = binary.AppendUvarint(b, uint64(*field))
	}
	for _, p := range g.pending {
		b = append(b, byte(p.from<<4|p.to))
		b = binary.AppendUvarint(b, uint64(p.letter.number)<<2|uint64(p.kind))
		if p.kind == timeout {
			b = binary.AppendUvarint(b, uint64(p.after))
		}
	}
	return b
}

func (c *catalogue[M, P]) unpack(packed string, g *global[M, P]) {
	c.mu.RLock()
	locals, letters := c.locals, c.letters
	c.mu.RUnlock()
	b := []byte(packed)
	next := func() uint64 {
		n, size := binary.Uvarint(b)
		b = b[size:]
		return n
	}
	g.locals, g.pending = g.locals[:0], g.pending[:0]
	for range c.system.Names {
		g.locals = append(g.locals, locals[next()])
	}
	for _, field := range g.fields() {
		*field = int(next())
	}
	for len(b) > 0 {
		p := pending[M]{from: protocol.ID(b[0] >> 4), to: protocol.ID(b[0] & 15)}
		b = b[1:]
		n := next()
		if p.kind, p.letter = pendingKind(n&3), letters[n>>2]; p.kind == timeout {
			p.after = time.Duration(next())
		}
		g.pending = append(g.pending, p)
	}
}

func (g *global[M, P]) copyFrom(h *global[M, P]) {
	g.locals, g.pending, g.misfortune = append(g.locals[:0], h.locals...), append(g.pending[:0], h.pending...), h.misfortune
}
