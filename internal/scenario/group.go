package scenario

import (
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/sim/lab"
)

const viewChanges = "views: a member whose lease ends is dropped, and the rest carry on"

// group describes the fault-tolerant form of a scenario: each process holds a
// [member.Machine], and the one after the last stands in for the service.
type group struct {
	size    int
	config  member.Config
	rejoins bool // a member that has been dropped, or has restarted, joins again
}

func newGroup(s Settings, config member.Config) group {
	config.Lease, config.Window = 24*s.Links.Longest(), 1<<20
	return group{size: s.Nodes, config: config}
}

func (g group) service() protocol.ID { return protocol.ID(g.size) }

// firstLife is that of a member that starts with the run. A later life is named
// after the time at which it starts.
const firstLife = 1

func (g group) founders() (p member.Proposal) {
	for _, id := range lab.IDs(g.size) {
		p.Peers = append(p.Peers, member.Peer{ID: id, Life: firstLife})
	}
	p.Version = 1
	return p
}

type (
	// renewal asks for a lease, and comes back if it is granted.
	renewal struct {
		life uint64
		sent time.Duration
	}
	refusal   struct{ life uint64 }
	complaint struct{ about member.Peer }
	proposal  struct{ member.Proposal }
	// onLink is a member's message, on the connection between two lives.
	onLink struct {
		member.Message
		from, to uint64
	}
)

func (renewal) String() string   { return "RENEW" }
func (refusal) String() string   { return "EXPIRED" }
func (complaint) String() string { return "UNREACHABLE" }
func (proposal) String() string  { return "MEMBERS" }

func (renewal) Routine() bool  { return true }
func (m onLink) Routine() bool { return m.Kind == member.Ping }

const (
	renewDue cue = "renewal due"
	sweepDue cue = "expiry due"
)

// registry keeps the members' leases, as the service does.
type registry struct {
	lease    time.Duration
	proposal member.Proposal
	ends     map[member.Peer]time.Duration
	revoked  map[member.Peer]bool
}

func (g group) newRegistry(env env) *registry {
	r := &registry{lease: g.config.Lease, proposal: g.founders(), ends: map[member.Peer]time.Duration{}, revoked: map[member.Peer]bool{}}
	for _, p := range r.proposal.Peers {
		r.extend(env, p)
	}
	return r
}

func (r *registry) extend(env env, p member.Peer) {
	r.ends[p] = env.Now() + r.lease
	env.After(r.lease, sweepDue)
}

func (r *registry) Receive(env env, from protocol.ID, m message) {
	for p, end := range r.ends {
		if end <= env.Now() {
			r.revoked[p] = true
			delete(r.ends, p)
		}
	}
	switch m := m.(type) {
	case complaint:
		r.revoked[m.about] = true
	case renewal:
		p := member.Peer{ID: from, Life: m.life}
		predecessor := slices.ContainsFunc(r.proposal.Peers, func(q member.Peer) bool { return q.ID == from && q != p })
		if r.revoked[p] {
			env.Send(from, refusal{m.life})
		} else if !predecessor {
			r.extend(env, p)
			env.Send(from, m)
		}
	}
	peers := slices.SortedFunc(maps.Keys(r.ends), func(a, b member.Peer) int { return int(a.ID - b.ID) })
	if !slices.Equal(peers, r.proposal.Peers) {
		r.proposal = member.Proposal{Version: r.proposal.Version + 1, Peers: peers, Wall: wallAtStart + env.Now()}
		for _, p := range peers {
			env.Send(p.ID, proposal{r.proposal})
		}
	}
}

// wallAtStart is the time since 1970 at which every run begins.
const wallAtStart = 56 * 365 * 24 * time.Hour

// peer hosts a member, as package group does over TCP.
type peer struct {
	group
	app     application // nil if it only locks
	machine *member.Machine
	dropped bool

	tickets member.Ticket
	locks   map[string]*ticket
	unsent  []outgoing
}

type ticket struct {
	number member.Ticket
	token  uint64
}

type outgoing struct {
	to   protocol.ID // everyone if negative
	text cue
}

func (g group) newPeer(env env, app application) *peer {
	p := &peer{group: g, app: app, locks: map[string]*ticket{}}
	if p.dropped = env.Now() > 0 && !g.rejoins; !p.dropped {
		p.begin(env)
		env.After(0, renewDue)
	}
	return p
}

// begin starts a life, in which the requests that were not granted are made again.
func (p *peer) begin(env env) {
	p.config.Self = member.Peer{ID: env.Self(), Life: firstLife + uint64(env.Now())}
	p.machine = member.New(p.link(env), p.config)
	if p.config.Self.Life == firstLife {
		p.extend(0)
		p.machine.Propose(p.link(env), p.founders())
	}
	for _, name := range slices.Sorted(maps.Keys(p.locks)) {
		if t := p.locks[name]; t.token == 0 {
			p.machine.Acquire(p.link(env), t.number, name, false)
		} else {
			delete(p.locks, name)
		}
	}
}

// extend counts a lease from when it was asked for, less a margin for drift.
func (p *peer) extend(sent time.Duration) {
	p.machine.Deadline = sent + p.config.Lease - p.config.Lease/8
}

type link struct {
	env
	peer *peer
}

func (p *peer) link(e env) member.Env { return link{e, p} }

func (l link) After(d time.Duration, m member.Message) {
	life := l.peer.config.Self.Life
	l.env.After(d, onLink{m, life, life})
}

func (l link) Send(id protocol.ID, m member.Message) {
	if to, ok := l.peer.machine.Peer(id); ok {
		l.env.Send(id, onLink{m, l.peer.config.Self.Life, to.Life})
	}
}

func (p *peer) Receive(env env, from protocol.ID, m message) {
	if p.dropped {
		return
	}
	life := p.config.Self.Life
	switch m := m.(type) {
	case cue:
		env.Send(p.service(), renewal{life, env.Now()})
		env.After(p.config.Lease/4, renewDue)
	case renewal:
		if m.life == life {
			p.extend(m.sent)
		}
	case refusal:
		if m.life != life {
			return
		}
		lab.Note(env, "dropped from the group")
		if p.dropped = !p.rejoins; p.dropped {
			return
		}
		p.begin(env)
	case proposal:
		p.machine.Propose(p.link(env), m.Proposal)
	case onLink:
		if sender, known := p.machine.Peer(from); m.to == life && (from == env.Self() || m.Kind == member.Reported || known && sender.Life == m.from) {
			p.machine.Receive(p.link(env), from, m.Message)
		}
	}
	p.drain(env)
}

func (p *peer) drain(env env) {
	for len(p.unsent) > 0 && p.transmit(env, p.unsent[0]) {
		p.unsent = p.unsent[1:]
	}
	for p.app != nil && p.machine.Readable() {
		switch in := p.machine.Next(p.link(env)); in.Kind {
		case member.Delivered:
			p.app.deliver(env, in.From.ID, cue(in.Data))
		case member.StateWanted:
			p.machine.GiveState(p.link(env), p.app.(recordable).record())
		}
	}
	for e := range p.machine.Events.Drain {
		switch e.Kind {
		case member.Granted:
			for _, t := range p.locks {
				if t.number == e.Ticket {
					t.token = e.Token
				}
			}
		case member.Recorded:
			p.app.(recordable).recorded(env, e.Snapshot.Parts)
		case member.Installed:
			lab.Note(env, "view %d", p.machine.View().Number)
		case member.Unreachable:
			env.Send(p.service(), complaint{e.Peer})
		}
	}
}

func (p *peer) transmit(env env, o outgoing) bool {
	switch {
	case o.to < 0:
		return p.machine.Multicast(p.link(env), []byte(o.text))
	case p.machine.Changing():
		return false
	case slices.ContainsFunc(p.machine.View().Members, func(m member.Peer) bool { return m.ID == o.to }):
		if !p.machine.Send(p.link(env), o.to, []byte(o.text)) {
			return false
		}
		p.app.(recordable).sent(o.to)
	}
	return true // or else its addressee has been dropped
}

func (p *peer) multicast(env env, text cue) { p.send(env, -1, text) }

func (p *peer) send(env env, to protocol.ID, text cue) {
	if !p.dropped {
		p.unsent = append(p.unsent, outgoing{to, text})
		p.drain(env)
	}
}

func (p *peer) snapshot(env env) {
	if p.tickets++; !p.dropped && p.machine.Snapshot(p.tickets) {
		p.drain(env)
	}
}

func (p *peer) acquire(env env, name string) {
	p.tickets++
	p.locks[name] = &ticket{number: p.tickets}
	p.machine.Acquire(p.link(env), p.tickets, name, false)
	p.drain(env)
}

func (p *peer) release(env env, name string) {
	if t := p.locks[name]; t != nil {
		delete(p.locks, name)
		p.machine.Release(p.link(env), t.number, name)
		p.drain(env)
	}
}

func (p *peer) token(name string) uint64 {
	if t := p.locks[name]; t != nil {
		return t.token
	}
	return 0
}

// dropped reports whether a scenario's machine is a member that has left its group for good.
func dropped(m protocol.Machine[message]) bool {
	p, ok := m.(*peer)
	return ok && p.dropped
}
