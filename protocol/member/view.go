package member

import (
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/protocol/multicast"
	"github.com/takt/takt/protocol/mutex"
)

// A view change takes two rounds among the proposed members.
//
//  1. Each suspends its view, and sends the others a Report.
//  2. With every report in, it knows all about the next view, and sends Ready.
//
// With every Ready in, it installs the view. The second round is there so that nobody
// acts on what a survivor might not know. A new proposal starts the change afresh.
// If a member had installed the abandoned one by then, its report says so, and the
// others, who were all Ready, pass through that view too.

// Proposal is a list of members for the next view.
type Proposal struct {
	// Version rises from one proposal to the next, and names the same Peers everywhere.
	Version uint64
	// Peers is sorted by ID. A member that is missing from it has stopped trusting its
	// locks, and is in no later proposal.
	Peers []Peer
	// Wall is the time since 1970 at which it was made.
	Wall time.Duration
}

// Report is what one member brings to the next view.
type Report struct {
	Proposal Proposal
	Base     uint64 // the version of the view that it has suspended, or 0
	Number   uint64 // and that view's number
	Floor    uint64 // no token that it knows of can be higher
	Held     []string
	Relayed  []multicast.Message[Payload] // multicasts of Base that the receiver may lack
	Priority int
	Gives    bool // it has the application's state, and can hand it over
	Needs    bool // it has not
}

// View is an agreed list of members.
type View struct {
	Number  uint64 // counts the group's views
	Members []Peer
}

// view is a View and the machines that run in it.
type view struct {
	View
	version    uint64
	contacts   []*contact // in the order of Members, as are ids
	ids        []protocol.ID
	floor      uint64
	held       map[string]protocol.ID
	priorities map[protocol.ID]int
	donor      protocol.ID // who gives its state to the needy, or election.Nobody
	needy      []protocol.ID

	installed   time.Duration
	ration      uint64 // the highest token that may be issued, when last worked out
	cast        *multicast.Machine[Payload]
	election    *election.Machine // of the coordinator
	coordinator protocol.ID
	mutex       mutex.Mutex // nil until the coordinator is known, and once suspended
	earlyLocks  []arrival

	wrapCast func(multicast.Message[Payload]) Message
	wrapLock func(mutex.Message) Message
}

func (v *view) castEnv(env Env) protocol.Env[multicast.Message[Payload]] {
	return protocol.Child(env, v.wrapCast)
}

func (v *view) lockEnv(env Env) mutex.Env { return protocol.Child(env, v.wrapLock) }

func (v *view) contact(id protocol.ID) *contact {
	if i := slices.Index(v.ids, id); i >= 0 {
		return v.contacts[i]
	}
	return nil
}

// ackDelay lets one acknowledgement cover many multicasts.
const ackDelay = 2 * time.Millisecond

// View is the latest view that has been installed. Its Number is 0 until there is one.
func (m *Machine) View() View {
	if m.view == nil {
		return View{}
	}
	return m.view.View
}

// Changing reports whether locks and messages are waiting for the next view.
func (m *Machine) Changing() bool { return m.view == nil || m.changing }

// Peers lists the members of the latest proposal, or the whole of a fixed list.
func (m *Machine) Peers() []Peer {
	if m.fixed() {
		return m.roster
	}
	return m.proposal.Peers
}

// Propose takes in the service's list of members. It ignores one that is out of date,
// and one without this member, whose Deadline has then passed.
func (m *Machine) Propose(env Env, p Proposal) {
	if m.left || p.Version <= m.proposal.Version || !slices.Contains(p.Peers, m.config.Self) {
		return
	}
	m.meet(p.Peers)
	m.report(env, p)
	m.electAmong(env, idsOf(p.Peers))
	m.keepTimeAmong(env, idsOf(p.Peers))
}

func (m *Machine) report(env Env, p Proposal) {
	m.proposal = p
	m.Events.Emit(Event{Kind: Proposed})
	m.suspend()
	own := Report{
		Proposal: p,
		Floor:    max(m.ceiling.at(env.Now()), wallToken(p.Wall)),
		Priority: m.config.Priority,
		Gives:    m.config.GivesState && !m.inbox.stateless,
		Needs:    m.inbox.stateless,
	}
	for _, name := range slices.Sorted(maps.Keys(m.queues)) {
		if m.queues[name].held {
			own.Held = append(own.Held, name)
		}
	}
	for _, peer := range p.Peers {
		r := own
		if v := m.view; v != nil {
			r.Base, r.Number = v.version, v.Number
			if slices.Contains(v.Members, peer) {
				r.Relayed = v.cast.Lacks(peer.ID)
			}
		}
		if peer.ID == m.self() {
			m.contacts[peer.ID].report = &r
		} else {
			env.Send(peer.ID, Message{Kind: Reported, Report: &r})
		}
	}
	m.agree(env)
}

func (m *Machine) suspend() {
	m.changing = true
	if m.view != nil {
		m.view.cast.Suspend()
		m.view.mutex = nil // and with it every permission and token that it had kept
	}
}

func (m *Machine) onReport(env Env, from *contact, r *Report) {
	if from == nil || !m.changing || r.Proposal.Version != m.proposal.Version {
		return
	}
	if m.prepared != nil && r.Base == m.prepared.version {
		m.install(env)
	}
	if m.view != nil && r.Base == m.view.version {
		m.view.cast.Absorb(r.Relayed)
	}
	from.report = r
	m.agree(env)
}

func (m *Machine) onReady(env Env, from *contact, version uint64) {
	if from != nil && version == m.proposal.Version {
		from.ready = true
		m.agree(env)
	}
}

// agree takes the view change as far as the messages so far allow.
func (m *Machine) agree(env Env) {
	peers := m.proposal.Peers
	if !m.changing || env.Now() < m.admitAt || slices.ContainsFunc(peers, func(p Peer) bool { return m.contacts[p.ID].report == nil }) {
		return
	}
	if own := m.contacts[m.self()]; !own.ready {
		own.ready = true
		m.prepared, m.early = m.nextView(), nil
		m.ceiling = ceiling{m.prepared.floor, env.Now()}
		m.tellOthers(env, peers, Message{Kind: Ready, View: m.proposal.Version})
	}
	if m.prepared != nil && !slices.ContainsFunc(peers, func(p Peer) bool { return !m.contacts[p.ID].ready }) {
		m.install(env)
	}
}

// nextView sums up the reports, alike at every member.
func (m *Machine) nextView() *view {
	version := m.proposal.Version
	v := &view{
		View: View{Members: m.proposal.Peers}, version: version, ids: idsOf(m.proposal.Peers),
		held: map[string]protocol.ID{}, priorities: map[protocol.ID]int{}, donor: election.Nobody, coordinator: election.Nobody,
		wrapCast: func(c multicast.Message[Payload]) Message { return Message{Kind: Cast, View: version, Cast: c} },
		wrapLock: func(l mutex.Message) Message { return Message{Kind: Lock, View: version, Lock: l} },
	}
	for _, id := range v.ids {
		c := m.contacts[id]
		r := c.report
		v.contacts = append(v.contacts, c)
		v.Number, v.floor, v.priorities[id] = max(v.Number, r.Number+1), max(v.floor, r.Floor), r.Priority
		for _, name := range r.Held {
			v.held[name] = id
		}
		if r.Needs {
			v.needy = append(v.needy, id)
		} else if r.Gives && v.donor == election.Nobody {
			v.donor = id
		}
	}
	return v
}

// install moves to the prepared view. If a later one has been proposed, that is only
// to pass through it.
func (m *Machine) install(env Env) {
	if m.view != nil {
		m.view.cast.Flush()
		m.takeDeliveries()
	}
	v, early := m.prepared, m.early
	m.view, m.prepared, m.early = v, nil, nil
	v.installed = env.Now()
	v.cast = multicast.New[Payload](m.self(), multicast.Config{Order: m.config.Order, Members: v.ids, AckDelay: ackDelay})
	m.changing = v.version != m.proposal.Version
	m.Events.Emit(Event{Kind: Installed, View: &v.View})
	m.enqueueView(env)
	if m.changing {
		m.suspend()
	} else {
		m.resumeLocks(env)
	}
	for _, a := range early {
		m.receiveInView(env, a.from, a.message)
	}
}

func idsOf(peers []Peer) []protocol.ID {
	ids := make([]protocol.ID, len(peers))
	for i, p := range peers {
		ids[i] = p.ID
	}
	return ids
}
