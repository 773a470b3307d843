package multicast

import (
	"slices"

	"github.com/takt/takt/protocol"
)

// Suspend begins a view change. From now on multicasts come in only through Absorb,
// or else one from a dead sender could reach this member after it has told the
// others all that it has. Do not call Multicast or Send afterwards.
func (m *Machine[P]) Suspend() { m.suspended = true }

// Lacks returns the multicasts that this member has and peer may not.
func (m *Machine[P]) Lacks(peer protocol.ID) (relayed []Message[P]) {
	k := slices.Index(m.config.Members, peer)
	if k < 0 {
		return nil
	}
	for j, s := range m.streams {
		known := max(m.has[k][j], s.forgotten) - s.forgotten
		relayed = append(relayed, s.kept[min(known, uint64(len(s.kept))):]...)
	}
	return relayed
}

// Absorb takes in what another survivor's Lacks returned, and delivers nothing.
func (m *Machine[P]) Absorb(relayed []Message[P]) {
	for _, data := range relayed {
		m.keep(data)
	}
}

// Flush ends the view by delivering what is left. Call it once every survivor has
// absorbed from every other. In causal order it drops a message of a dead member
// whose cause died with another.
func (m *Machine[P]) Flush() {
	if m.config.Order != Total {
		m.deliverCausally()
		return
	}
	for d := m.earliest(); d != nil; d = m.earliest() {
		m.deliver(d)
	}
}
