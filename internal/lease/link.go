package lease

import (
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol"
)

// link is a stream to one server. The client keeps one to each, so that it hears
// of a takeover at once, even if the old coordinator is frozen and says nothing.
type link struct {
	server   protocol.ID
	stream   uint64 // 0 while there is none
	greeting *api.Greeting
	since    time.Duration // when it was dialled, or without a stream, when it may be
	backoff  time.Duration
	leisure  time.Duration // how much later it is dialled while the client can do without it
}

const (
	firstBackoff     = 10 * time.Millisecond
	searchingBackoff = 200 * time.Millisecond // the longest while there is no coordinator,
	servedBackoff    = 2 * time.Second        // and while there is one
	// relayAfter is how long a silent server is waited for before a standby is asked to relay.
	relayAfter = 250 * time.Millisecond
)

// Coordinator is the stream that leads to the coordinator, or 0.
func (m *Machine[O]) Coordinator() uint64 {
	if m.current == nil {
		return 0
	}
	return m.current.stream
}

func (m *Machine[O]) direct() []link { return m.links[:m.config.Servers] }
func (m *Machine[O]) relayed() *link { return &m.links[m.config.Servers] }

func (m *Machine[O]) linkOf(stream uint64) *link {
	for i := range m.links {
		if m.links[i].stream == stream {
			return &m.links[i]
		}
	}
	return nil
}

func (m *Machine[O]) send(request *api.Request) {
	if l := m.current; l != nil {
		m.env.Send(l.server, Message{Stream: l.stream, Request: request})
	}
}

func (m *Machine[O]) dial(l *link, server int) {
	m.streams++
	l.server, l.stream, l.since = protocol.ID(server), m.streams, m.env.Now()
	m.env.Send(l.server, Message{Stream: l.stream, Dial: true, Relay: l == m.relayed()})
}

func (m *Machine[O]) hangUp(l *link) {
	if l.stream != 0 {
		m.env.Send(l.server, Message{Stream: l.stream, Hangup: true})
		m.forget(l)
	}
}

func (m *Machine[O]) forget(l *link) {
	if l == m.current {
		m.current, m.lostAt, m.unanswered, m.unreported = nil, m.env.Now(), never, false
		if l != m.relayed() {
			m.relayFrom = m.inTime(m.lostAt, m.spread())
		}
		m.hurry()
	}
	longest := searchingBackoff
	if m.current != nil {
		longest = servedBackoff
	}
	l.backoff = min(max(2*l.backoff, firstBackoff), longest)
	l.stream, l.greeting, l.since = 0, nil, m.inTime(m.env.Now(), l.backoff+m.stagger())
	l.leisure = leisurely * m.stagger()
}

// inTime is when a wait of d ends, which is early if the lease has no coordinator.
func (m *Machine[O]) inTime(from, d time.Duration) time.Duration {
	if m.current == nil {
		return m.early(from, d)
	}
	return from + d
}

// early cuts a wait to half the time until a holder has to stop, so that an outage that
// ends late costs no lock.
func (m *Machine[O]) early(from, d time.Duration) time.Duration {
	if m.welcomed {
		d = min(d, max((m.giveUpAt()-m.nextGrace-from)/2, m.config.TTL/200))
	}
	return from + d
}

// hurry ends the waits before redialling, since the cluster has changed.
func (m *Machine[O]) hurry() {
	for i := range m.links {
		if l := &m.links[i]; l.stream == 0 {
			l.since, l.backoff = m.inTime(m.env.Now(), m.stagger()), 0
		}
	}
}

func (m *Machine[O]) greeted(l *link, greeting *api.Greeting) {
	if greeting.Epoch > m.latestEpoch() {
		m.hurry()
	}
	l.greeting = greeting
}

func (m *Machine[O]) latestEpoch() uint64 {
	epoch := m.epoch
	for i := range m.links {
		epoch = max(epoch, m.links[i].greeting.GetEpoch())
	}
	return epoch
}

// steer keeps the streams open, and reports on the one that leads to the latest coordinator.
func (m *Machine[O]) steer() {
	patience := max(m.config.TTL/4, relayAfter)
	// A long report takes the coordinator a while to read.
	silence := patience + time.Duration(len(m.requests))*10*time.Microsecond
	if m.unanswered != never && m.due(m.early(m.unanswered+silence, m.spread())) {
		for i := range m.links {
			m.hangUp(&m.links[i]) // whatever silenced one may have silenced all
		}
	}
	latest := m.latestEpoch()
	for i := range m.links {
		l := &m.links[i]
		deposed := l.greeting.GetCoordinating() && l.greeting.Epoch < latest
		misled := l == m.relayed() && l.greeting != nil && !l.greeting.Coordinating
		if deposed || misled || l.stream != 0 && l.greeting == nil && m.due(m.inTime(l.since, max(patience, time.Second))) {
			m.hangUp(l)
		}
	}
	for i := range m.direct() {
		if l := &m.links[i]; l.stream == 0 && m.due(l.since) && (m.needsMoreLinks() || m.due(l.since+l.leisure)) {
			m.dial(l, i)
			m.wakeBy(m.inTime(l.since, patience))
		}
	}
	for i := range m.links {
		if l := &m.links[i]; l.greeting.GetCoordinating() {
			m.follow(l)
			return
		}
	}
	m.tryRelay()
}

// needsMoreLinks is false once the client has a coordinator, and a standby to tell it of the next.
func (m *Machine[O]) needsMoreLinks() bool { return m.current == nil || len(m.Standbys()) == 0 }

func (m *Machine[O]) follow(l *link) {
	if l == m.current {
		return
	}
	if l != m.relayed() {
		m.hangUp(m.relayed())
	}
	m.current, m.epoch = l, l.greeting.Epoch
	m.attempt++
	m.send(&api.Request{Kind: &api.Request_Hello{Hello: &api.Hello{Lease: m.lease, Fresh: !m.welcomed, Attempt: m.attempt}}})
	if foreseen := m.config.Foreseen; foreseen != nil && !m.welcomed {
		m.send(&api.Request{Kind: &api.Request_Foresee{Foresee: foreseen}})
	}
	m.beginReport()
	if m.closing {
		m.sayGoodbye()
	}
}

// tryRelay goes through a standby to a coordinator that is not in the client's list,
// or that it cannot reach.
func (m *Machine[O]) tryRelay() {
	relayed := m.relayed()
	if relayed.stream != 0 || !m.due(max(relayed.since, m.relayFrom)) {
		return
	}
	for _, l := range m.direct() {
		if l.stream != 0 && l.greeting == nil && !m.due(m.lostAt+relayAfter) {
			return
		}
	}
	for range m.direct() {
		if m.relayVia = (m.relayVia + 1) % m.config.Servers; m.links[m.relayVia].greeting.GetEpoch() > 0 {
			m.dial(relayed, m.relayVia)
			return
		}
	}
}

// Standbys lists the streams whose servers have said that they do not coordinate.
func (m *Machine[O]) Standbys() []uint64 {
	var streams []uint64
	for _, l := range m.direct() {
		if l.greeting != nil && !l.greeting.Coordinating {
			streams = append(streams, l.stream)
		}
	}
	return streams
}
