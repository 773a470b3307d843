package lease

import (
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/takt/takt/api"
)

// Request is one demand for a lock. The caller fills in the exported fields, and
// leaves them alone afterwards.
type Request[O any] struct {
	Owner O
	Stake *api.Stake
	// Grace is how long the holder needs to stop. It is told Lost that long before the
	// lease can expire, and after an eviction the lock is kept until Release.
	Grace time.Duration

	id            uint64
	ticket, token uint64
	since         int64
	downgraded    bool
	lost          bool
}

// Ticket is the request's place in the queue, once it has been told one. Lower is earlier.
func (r *Request[O]) Ticket() uint64 { return r.ticket }

// Since is when it was granted or began to wait, in microseconds of the service's wall clock.
func (r *Request[O]) Since() int64 { return r.since }

// ack is an eviction that will be acknowledged on its holder's behalf.
type ack struct {
	id uint64
	at time.Duration
}

// Acquire asks for a lock. It ends in Granted or Refused, unless it is released first.
func (m *Machine[O]) Acquire(env Env, r *Request[O]) {
	m.begin(env)
	m.finishReport()
	m.lastID++
	r.id = m.lastID
	m.requests[r.id] = r
	// A new lease asks for nothing until it is confirmed, so a Hello that arrives very
	// late, and opens it again, takes no lock.
	if m.welcomed {
		m.send(&api.Request{Id: r.id, Kind: &api.Request_Acquire{Acquire: r.Stake}})
	}
}

// Release gives back a lock or cancels the wait for it. It names the request, not
// the lock, so it frees a grant that is on its way and never a later one.
func (m *Machine[O]) Release(env Env, r *Request[O]) {
	m.begin(env)
	m.finishReport()
	m.release(r.id)
}

var (
	releaseKind   = &api.Request_Release{Release: &api.Nothing{}}
	downgradeKind = &api.Request_Downgrade{Downgrade: &api.Nothing{}}
)

func (m *Machine[O]) release(id uint64) {
	if m.requests[id] != nil {
		delete(m.requests, id)
		m.send(&api.Request{Id: id, Kind: releaseKind})
	}
}

// Downgrade makes an exclusive hold shared.
func (m *Machine[O]) Downgrade(env Env, r *Request[O]) {
	m.begin(env)
	m.finishReport()
	if m.requests[r.id] != nil {
		r.downgraded = true
		m.send(&api.Request{Id: r.id, Kind: downgradeKind})
	}
}

// Requests yields all that is held or awaited, oldest first.
func (m *Machine[O]) Requests(yield func(*Request[O]) bool) {
	for _, id := range slices.Sorted(maps.Keys(m.requests)) {
		if r := m.requests[id]; r != nil && !yield(r) {
			return
		}
	}
}

// sendAll is the body of a report.
func (m *Machine[O]) sendAll() {
	for r := range m.Requests {
		stake := proto.CloneOf(r.Stake)
		stake.Ticket, stake.Token, stake.SinceUnixUs = r.ticket, r.token, r.since
		stake.Shared = stake.Shared || r.downgraded
		if r.downgraded {
			stake.Limit = 0
		}
		m.send(&api.Request{Id: r.id, Kind: &api.Request_Acquire{Acquire: stake}})
	}
	for _, id := range slices.Sorted(maps.Keys(m.subscriptions)) {
		m.sendObserve(id)
	}
	m.sendCalls() // after the locks that they may be fenced by
}

func (m *Machine[O]) onRequestReply(r *Request[O], reply *api.Reply) {
	switch kind := reply.Kind.(type) {
	case *api.Reply_Queued:
		r.ticket, r.since = kind.Queued.Ticket, kind.Queued.SinceUnixUs
	case *api.Reply_Granted:
		if r.token != 0 {
			return
		}
		r.token, r.since = kind.Granted.Token, kind.Granted.SinceUnixUs
		m.Events.Emit(Event[O]{Kind: Granted, Owner: r.Owner, Token: r.token})
		if r.Grace > m.nextGrace {
			m.longestGrace, m.nextGrace = max(m.longestGrace, r.Grace), r.Grace
			m.warnOfExpiry()
		}
	case *api.Reply_Revoked:
		if !r.lost && r.Grace == 0 {
			// Its holder may never look, and the lease must not die of that.
			at := m.env.Now() + min(m.config.TTL/4, (m.giveUpAt()-m.env.Now())/2)
			m.acks = append(m.acks, ack{r.id, at})
			m.wakeBy(at)
		}
		m.lose(r, kind.Revoked.Why)
	case *api.Reply_Failure:
		m.fail(r, kind.Failure)
	}
}

func (m *Machine[O]) lose(r *Request[O], why *api.Failure) {
	if !r.lost {
		r.lost = true
		m.Events.Emit(Event[O]{Kind: Lost, Owner: r.Owner, Why: why})
	}
}

func (m *Machine[O]) fail(r *Request[O], why *api.Failure) {
	delete(m.requests, r.id)
	if r.token != 0 {
		m.lose(r, why)
	} else {
		m.Events.Emit(Event[O]{Kind: Refused, Owner: r.Owner, Why: why})
	}
}

func (m *Machine[O]) failAll(why *api.Failure) {
	for r := range m.Requests {
		m.fail(r, why)
	}
}

// warnOfExpiry tells the holders whose grace has begun.
func (m *Machine[O]) warnOfExpiry() {
	for m.nextGrace > 0 && m.due(m.giveUpAt()-m.nextGrace) {
		begun := m.nextGrace
		m.nextGrace = 0
		for r := range m.Requests {
			switch {
			case r.token == 0:
			case r.Grace >= begun:
				m.lose(r, notRenewed)
			default:
				m.nextGrace = max(m.nextGrace, r.Grace)
			}
		}
	}
}

func (m *Machine[O]) acknowledgeEvictions() {
	m.acks = slices.DeleteFunc(m.acks, func(a ack) bool {
		due := m.due(a.at)
		if due {
			m.release(a.id)
		}
		return due
	})
}
