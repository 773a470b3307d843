package member

import "time"

// A member that renews its lease but cannot be reached would stall its group for ever.
// So members ping each other, and have the service drop those that they do not hear.
// Silence is counted in ticks, so a member that wakes from a pause blames nobody.

const ticksPerLease = 8

func (m *Machine) tickPeriod() time.Duration { return m.config.Lease / ticksPerLease }

func (m *Machine) onTick(env Env) {
	env.After(m.tickPeriod(), Message{Kind: tick})
	peers := m.proposal.Peers
	m.tellOthers(env, peers, Message{Kind: Ping})
	heard := 0
	for _, p := range peers {
		c := m.contacts[p.ID]
		if p.ID != m.self() {
			c.silence++
		}
		if c.silence < ticksPerLease/2 {
			heard++
		}
	}
	for _, p := range peers {
		// Both sides of a broken link would report each other. The larger side goes
		// first, and of two equal ones the older member.
		patience := ticksPerLease
		if 2*heard < len(peers) {
			patience += 2 * ticksPerLease
		}
		if p.ID < m.self() {
			patience += ticksPerLease
		}
		if silence := m.contacts[p.ID].silence; silence > patience && (silence-patience)%ticksPerLease == 1 {
			m.Events.Emit(Event{Kind: Unreachable, Peer: p})
		}
	}
}
