package multicast

// deliverReady delivers all that the order allows, and forgets what nobody can need.
func (m *Machine[P]) deliverReady() {
	if m.config.Order == Total {
		// A member that has the earliest message stamps its own later from then on,
		// and on a FIFO link its earlier ones arrive before its acknowledgement.
		for d := m.earliest(); d != nil && d.Seq <= m.heldByAll(d.Sender); d = m.earliest() {
			m.deliver(d)
		}
	} else {
		m.deliverCausally()
	}
	for j := range m.streams {
		if s := &m.streams[j]; s.forgotten < m.delivered[j] {
			n := max(s.forgotten, min(m.delivered[j], max(s.stable, m.heldByAll(j)))) - s.forgotten
			clear(s.kept[:n])
			s.kept, s.forgotten = s.kept[n:], s.forgotten+n
		}
	}
}

// deliverCausally serves FIFO order too, whose messages name no causes.
func (m *Machine[P]) deliverCausally() {
	for progress := true; progress; {
		progress = false
		for j := range m.streams {
			for d := m.next(j); d != nil && m.causesDelivered(d); d = m.next(j) {
				m.deliver(d)
				progress = true
			}
		}
	}
}

func (m *Machine[P]) causesDelivered(data *Message[P]) bool {
	for i, count := range data.Vector {
		if i != data.Sender && count > m.delivered.At(i) {
			return false
		}
	}
	return true
}

// next is a sender's first undelivered multicast, if it has arrived.
func (m *Machine[P]) next(sender int) *Message[P] {
	s := &m.streams[sender]
	if i := m.delivered[sender] - s.forgotten; i < uint64(len(s.kept)) {
		return &s.kept[i]
	}
	return nil
}

// earliest is the undelivered multicast with the lowest time, and then sender.
func (m *Machine[P]) earliest() (first *Message[P]) {
	for j := range m.streams {
		if d := m.next(j); d != nil && (first == nil || d.Time < first.Time) {
			first = d
		}
	}
	return first
}

func (m *Machine[P]) deliver(data *Message[P]) {
	m.delivered[data.Sender]++
	m.Deliveries.Emit(Delivery[P]{From: m.config.Members[data.Sender], Payload: data.Payload})
	m.deliverDirect(data.Sender)
}

func (m *Machine[P]) deliverDirect(sender int) {
	s := &m.streams[sender]
	for len(s.direct) > 0 && s.direct[0].Seq <= m.delivered[sender] {
		m.Deliveries.Emit(Delivery[P]{From: m.config.Members[sender], Payload: s.direct[0].Payload, Direct: true})
		clear(s.direct[:1])
		s.direct = s.direct[1:]
	}
}
