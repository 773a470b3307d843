package member

import (
	"maps"
	"slices"

	"github.com/takt/takt/protocol"
)

// On a fixed list nobody can say that a silent peer is dead, so a view needs every
// peer that has not said goodbye. Each keeps a roster: the latest life of each peer,
// and whether that life has left. Rosters only grow, and a peer sends its roster to
// the others before anything that depends on it. So the receiver's is never behind the
// sender's, and a sum over a roster is enough to tell whether the two are equal.

func (m *Machine) startRoster(env Env) {
	roster := make([]Peer, len(m.config.List))
	for i, addr := range m.config.List {
		roster[i] = Peer{ID: protocol.ID(i), Addr: addr}
	}
	roster[m.self()] = m.config.Self
	m.adopt(env, roster)
}

// Greet introduces this member to a peer that may have missed its start.
func (m *Machine) Greet(env Env, id protocol.ID) {
	if m.fixed() {
		env.Send(id, Message{Kind: Roster, Roster: m.roster})
	}
}

// Leave stops the member, which must no longer trust its locks or lead. The peers of a
// fixed list go on without it.
func (m *Machine) Leave(env Env) {
	if m.fixed() && !m.left {
		for _, name := range slices.Sorted(maps.Keys(m.offices)) {
			o := m.offices[name]
			o.election.Withdraw(o.env(env)) // or its votes would bind the others for a lease
		}
		m.roster = slices.Clone(m.roster)
		m.roster[m.self()].Left = true
		m.tellOthers(env, m.roster, Message{Kind: Roster, Roster: m.roster})
	}
	m.left = true
}

func (m *Machine) onRoster(env Env, from protocol.ID, theirs []Peer) {
	if len(theirs) != len(m.roster) || !m.fixed() {
		return
	}
	life := m.config.Self.Life
	if theirs[m.self()].Life > life {
		m.left = true
		m.Events.Emit(Event{Kind: Replaced})
		return
	}
	// Only a peer that knows of this life may tell it who has left. Otherwise two new
	// lives could each be told that the other had, and form a view each.
	trusted := theirs[m.self()].Life == life
	roster := slices.Clone(m.roster)
	for i, news := range theirs {
		p := &roster[i]
		if p.ID == m.self() || !trusted && (p.ID != from || news.Left) || progress(news) <= progress(*p) {
			continue
		}
		if news.Life > p.Life && p.Life != 0 && !p.Left {
			// It crashed. What it started under its locks gets time to be stopped.
			m.admitAt = env.Now() + m.config.Lease
			env.After(m.config.Lease, Message{Kind: admit})
		}
		p.Life, p.Left = news.Life, news.Left
	}
	if !slices.Equal(roster, m.roster) {
		m.adopt(env, roster)
	}
}

func progress(p Peer) uint64 {
	if p.Left {
		return 2*p.Life + 1
	}
	return 2 * p.Life
}

func (m *Machine) adopt(env Env, roster []Peer) {
	m.roster = roster
	m.meet(roster)
	m.tellOthers(env, roster, Message{Kind: Roster, Roster: roster})
	p := Proposal{Wall: m.config.Wall + env.Now() - m.started}
	for _, peer := range roster {
		if peer.Life == 0 {
			return
		}
		if p.Version += progress(peer); !peer.Left {
			p.Peers = append(p.Peers, peer)
		}
	}
	m.report(env, p)
}
