package coordinator

import (
	"google.golang.org/protobuf/proto"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol/locks"
)

// keep journals the state of a request whose lease gets no claims, because it would
// not report to a successor or could keep it waiting too long.
func (t *term) keep(r *request) {
	if r.lease.mayClaim() || r.lease.expired {
		return
	}
	stake := proto.CloneOf(r.stake)
	stake.Ticket, stake.Token, stake.SinceUnixUs = r.Ticket, r.token, r.since
	if r.Mode == locks.Shared {
		stake.Shared, stake.Limit = true, 0
	}
	if r.Upgrades == nil {
		stake.Upgrades = 0
	}
	r.kept = true
	r.due = t.log.Append(&api.Entry{Lease: r.lease.Id, Request: r.id, Kind: &api.Entry_Keep{Keep: stake}})
}

// drop takes a request, and any eviction of it, out of the journal.
func (t *term) drop(l *lease, id uint64) journal.Position {
	delete(l.evicted, id)
	if l.expired {
		return l.endedAt // which takes everything
	}
	return t.log.Append(&api.Entry{Lease: l.Id, Request: id, Kind: &api.Entry_Drop{Drop: &api.Nothing{}}})
}

// fence makes the next grants of r's keys wait for the position at which the journal
// has r let go. Otherwise a successor could answer a retry of r with "granted".
func (t *term) fence(r *request, at journal.Position) {
	if !r.kept || t.log.Durable(at) {
		return
	}
	for _, key := range r.Keys {
		t.fences[key] = at
	}
	t.log.WhenDurable(func() {
		for _, key := range r.Keys {
			if t.fences[key] == at {
				delete(t.fences, key)
			}
		}
	})
}
