package lease

import "github.com/takt/takt/api"

type subscription[O any] struct {
	owner   O
	what    *api.Observe
	version uint64
}

// Observe subscribes to the holders of a name, through failovers and new leases,
// and returns the id that Unobserve takes. Each report is answered with an Observed,
// whether or not the holders have changed.
func (m *Machine[O]) Observe(env Env, owner O, what *api.Observe) uint64 {
	m.begin(env)
	m.finishReport()
	m.lastID++
	m.subscriptions[m.lastID] = &subscription[O]{owner: owner, what: what}
	if m.welcomed {
		m.sendObserve(m.lastID)
	}
	return m.lastID
}

func (m *Machine[O]) sendObserve(id uint64) {
	m.send(&api.Request{Id: id, Kind: &api.Request_Observe{Observe: m.subscriptions[id].what}})
}

// Unobserve ends a subscription.
func (m *Machine[O]) Unobserve(env Env, id uint64) {
	m.begin(env)
	delete(m.subscriptions, id)
	m.send(&api.Request{Id: id, Kind: &api.Request_Unobserve{Unobserve: &api.Nothing{}}})
}

func (m *Machine[O]) observed(id uint64, holders *api.Holders) {
	if s := m.subscriptions[id]; s != nil && holders.Version > s.version {
		s.version = holders.Version
		m.Events.Emit(Event[O]{Kind: Observed, Owner: s.owner, Holders: holders})
	}
}
