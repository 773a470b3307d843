// Package member is one member of a peer group: the machines of packages mutex,
// election, multicast and snapshot, made to outlive crashes by views.
//
// A view is an agreed list of members. Within one, the algorithms run as if nobody
// could crash. When the list changes, the members stop them, tell each other what
// they hold and have received, and start new ones from that (view.go).
//
// The lists come from a membership service, through [Machine.Propose], or the peers
// of a fixed list work them out among themselves (roster.go). Links must be reliable
// and FIFO for as long as both ends live.
package member

import (
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/protocol/multicast"
	"github.com/takt/takt/protocol/mutex"
)

// Peer is one life of a process.
type Peer struct {
	ID   protocol.ID
	Life uint64 // rises when the process restarts; 0 in a roster until it is known
	Left bool   // in a roster: it has said goodbye
	Addr string // for the host
}

// Config describes a member.
type Config struct {
	Self Peer
	// List has the address of each peer of a fixed list, by ID. It is nil if a service
	// supplies the views.
	List []string

	// These must be the same at every member.
	Locks     mutex.Algorithm
	Fair      bool
	Election  election.Algorithm
	Order     multicast.Order
	Averaging bool // the group keeps time by averaging, not by Berkeley
	Window    int  // how many bytes a member may have sent to another that it has not read

	// Lease is the time scale of failures. On a fixed list it is how long a vote
	// lasts, and must be the same everywhere. With a service, it is how long a member
	// may be out of reach before it is reported.
	Lease time.Duration
	// Wall is the time since 1970.
	Wall time.Duration
	// Priority ranks this member in the election of the centralized lock's coordinator.
	Priority int
	// GivesState and TakesState say whether the application can hand its state to a
	// member that joins, and whether it needs one to begin with.
	GivesState, TakesState bool
}

// Env is the environment of a [Machine].
type Env = protocol.Env[Message]

// Ticket names a request for a lock, a leadership or a snapshot. The caller chooses
// it, and never uses one twice.
type Ticket uint64

// Event is a result.
type Event struct {
	Kind     EventKind
	Ticket   Ticket
	Token    uint64
	Until    time.Duration // when a mandate on a fixed list ends; otherwise 0
	Peer     Peer
	View     *View
	Snapshot *Snapshot
}

// EventKind is the sort of an [Event].
type EventKind uint8

// The kinds of event.
const (
	Granted     EventKind = iota + 1 // Ticket holds its lock or leads, with Token
	Busy                             // Ticket's try has failed
	Extended                         // Ticket's mandate now lasts Until
	Lapsed                           // Ticket's mandate has run out; it must still Resign
	Challenged                       // a candidate of higher priority asks Ticket to Resign
	Recorded                         // Ticket's Snapshot is complete
	Proposed                         // Peers has changed
	Installed                        // View is the new view
	Credited                         // a member has read, so a send that was refused may now succeed
	Unreachable                      // the service should drop Peer
	Replaced                         // a later life has this one's place on the list
	StateTooBig                      // the state that this member needs is over MaxState
	Timed                            // Clock has changed
)

// Machine is one life of one member.
type Machine struct {
	Events protocol.Output[Event]
	// Deadline is when the service may drop this member. The host keeps it up to date.
	// A fixed list drops nobody.
	Deadline time.Duration

	config   Config
	started  time.Duration
	left     bool
	contacts map[protocol.ID]*contact // of the latest proposal or roster, with this member

	roster  []Peer
	admitAt time.Duration // no view is agreed before this

	proposal Proposal
	changing bool      // the view is suspended, and the proposal not yet installed
	prepared *view     // what we have last sent Ready for, until it is installed
	early    []arrival // messages of the prepared view
	view     *view     // nil until the first is installed
	ceiling  ceiling

	queues   map[string]*queue
	retrying bool // a timer is set for entries that are held back
	offices  map[string]*office
	inbox    inbox

	time        *timekeeping // nil until it is started
	clockWanted bool         // it starts with the first proposal
}

// contact is what a member keeps about one life of a peer.
type contact struct {
	Peer
	window  multicast.Window
	silence int     // ticks since it was heard
	report  *Report // for the current proposal
	ready   bool    // likewise
}

type arrival struct {
	from    protocol.ID
	message Message
}

// New starts a member.
func New(env Env, c Config) *Machine {
	m := &Machine{
		config: c, started: env.Now(),
		contacts: map[protocol.ID]*contact{}, queues: map[string]*queue{}, offices: map[string]*office{},
	}
	m.inbox.stateless = c.TakesState
	if m.fixed() {
		m.startRoster(env)
	} else {
		env.After(m.tickPeriod(), Message{Kind: tick})
	}
	return m
}

func (m *Machine) fixed() bool { return m.config.List != nil }

func (m *Machine) self() protocol.ID { return m.config.Self.ID }

// Peer is the life that messages to id are meant for, if there is one.
func (m *Machine) Peer(id protocol.ID) (Peer, bool) {
	if c := m.contacts[id]; c != nil {
		return c.Peer, true
	}
	return Peer{}, false
}

// meet makes peers the contacts, and keeps what is known about those that already are.
func (m *Machine) meet(peers []Peer) {
	known := m.contacts
	m.contacts = make(map[protocol.ID]*contact, len(peers))
	for _, p := range peers {
		c := known[p.ID]
		if c == nil || c.Life != p.Life {
			c = &contact{window: multicast.Window{Size: m.config.Window}}
		}
		c.Peer, c.report, c.ready = p, nil, false
		m.contacts[p.ID] = c
	}
}

// Receive implements [protocol.Machine].
func (m *Machine) Receive(env Env, from protocol.ID, msg Message) {
	if m.left {
		return
	}
	if msg.Kind == Reported && !m.fixed() {
		m.Propose(env, msg.Report.Proposal) // the sender may have heard from the service first
	}
	c := m.contacts[from]
	if c != nil {
		c.silence = 0
	} else if from != m.self() {
		return
	}
	switch msg.Kind {
	case Lock, Cast, Coordinate, State:
		m.receiveInView(env, from, msg)
	case Elect:
		m.onElect(env, from, msg.Ballot)
	case Time, Daemon:
		m.onTime(env, from, msg)
	case Roster:
		m.onRoster(env, from, msg.Roster)
	case Reported:
		m.onReport(env, c, msg.Report)
	case Ready:
		m.onReady(env, c, msg.View)
	case Credit:
		if c != nil && msg.Life == m.config.Self.Life {
			m.takeCredit(c, msg.Bytes)
		}
	case Ping:
	case tick:
		m.onTick(env)
	case retry:
		m.retryEntries(env)
	case admit:
		m.agree(env)
	}
}

func (m *Machine) receiveInView(env Env, from protocol.ID, msg Message) {
	v := m.view
	switch {
	case m.prepared != nil && msg.View == m.prepared.version:
		m.early = append(m.early, arrival{from, msg})
	case v == nil || msg.View != v.version:
	case msg.Kind == Cast:
		v.cast.Receive(v.castEnv(env), from, msg.Cast)
		m.takeDeliveries()
	case m.changing:
	case msg.Kind == Lock:
		m.onLock(env, from, msg)
	case msg.Kind == Coordinate:
		m.onCoordinate(env, from, msg.Ballot.Message)
	case msg.Kind == State:
		m.onState(msg.Cast.Payload.Data, msg.Bytes)
	}
}

func (m *Machine) tellOthers(env Env, peers []Peer, msg Message) {
	for _, p := range peers {
		if p.ID != m.self() && !p.Left {
			env.Send(p.ID, msg)
		}
	}
}
