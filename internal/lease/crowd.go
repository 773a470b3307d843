package lease

import (
	"time"

	"github.com/takt/takt/api"
)

// A failover sets every client off in the same instant. If thousands of them
// dialled and reported at once, the successor would miss etcd's heartbeats and be
// deposed in its turn, and their renewals would wait behind each other's reports.

// spread is how long the whole crowd is given to dial. A small one needs no time.
func (m *Machine[O]) spread() time.Duration {
	const small, perClient = 100, time.Millisecond
	return min(time.Duration(max(m.crowd-small, 0))*perClient, m.config.TTL/2)
}

// leisurely stretches the spread for a server that is not needed yet. A crowd would
// otherwise spend more on dialling a dead one than on renewing.
const leisurely = 8

// stagger is this client's place in the spread.
func (m *Machine[O]) stagger() time.Duration {
	if m.spread() == 0 {
		return 0
	}
	return time.Duration(m.config.Rand.Int64N(int64(m.spread())))
}

// beginReport follows a Hello. A client with more than one request waits for its
// turn, and renews meanwhile. That is safe: its names are held back until it reports.
func (m *Machine[O]) beginReport() {
	m.unreported = true
	if len(m.requests) <= 1 || !m.welcomed {
		m.finishReport()
		return
	}
	m.send(&api.Request{Kind: &api.Request_Turn{Turn: &api.Nothing{}}})
	m.renew(&api.Request{Kind: &api.Request_Renew{Renew: &api.Nothing{}}})
}

// finishReport reports, unless that has been done. A client that has something new to
// say calls it first, and so does not wait for those that are idle.
func (m *Machine[O]) finishReport() {
	if !m.unreported {
		return
	}
	m.unreported = false
	if m.welcomed {
		m.sendAll()
	}
	m.renew(&api.Request{Kind: &api.Request_Reported{Reported: &api.Nothing{}}})
}
