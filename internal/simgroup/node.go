package simgroup

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/takt/takt/protocol/member"
)

// Node is one life of a member, and its application.
type Node struct {
	member.Peer
	Machine *member.Machine
	// CutOff keeps it from the service, and Stalled keeps its application from reading.
	CutOff, Stalled bool
	// Log is the multicasts that make up its state.
	Log []string

	group   *Group
	expires time.Duration // when the service drops it
	evicted bool

	requests  map[member.Ticket]*Request
	snapshots int                 // unfinished
	view      string              // that it is reading
	views     map[string]bool     // that it has installed
	delivered map[string][]string // multicasts, by view
	seen      map[string]bool
	causes    []string // of its next multicast
	channels  channels
}

// channels counts an application's direct messages, to and from each peer.
type channels struct{ sent, received map[member.Peer]int }

// state is what an application gives. In messages it is an index into history.states.
type state struct {
	log []string
	channels
}

// Request is a lock or a leadership that a node awaits or holds.
type Request struct {
	Ticket member.Ticket
	Name   string
	Lead   bool
	Token  uint64 // 0 until it is granted

	until time.Duration // the end of a mandate
	hold  time.Duration
}

func newNode(g *Group, self member.Peer, m *member.Machine) *Node {
	return &Node{
		Peer: self, Machine: m, group: g, requests: map[member.Ticket]*Request{},
		delivered: map[string][]string{}, seen: map[string]bool{}, views: map[string]bool{},
		channels: channels{map[member.Peer]int{}, map[member.Peer]int{}},
	}
}

// Alive reports whether this life is running and trusts its lease.
func (n *Node) Alive() bool {
	g := n.group
	return g.Nodes[n.ID] == n && g.Up(n.ID) && (g.config.Fixed || g.Env(n.ID).Now() < n.Machine.Deadline)
}

// Do runs op as a step of this life, after d.
func (n *Node) Do(d time.Duration, op func(member.Env)) {
	if n.group.Nodes[n.ID] == n {
		n.group.Do(n.ID, d, op)
	}
}

// Forever is the hold of a request that is kept until Release.
const Forever time.Duration = -1

func (n *Node) request(name string, lead bool, hold time.Duration) *Request {
	n.group.tickets++
	r := &Request{Ticket: n.group.tickets, Name: name, Lead: lead, hold: hold}
	n.requests[r.Ticket] = r
	return r
}

// Lock asks for a lock, to be released after hold.
func (n *Node) Lock(env member.Env, name string, try bool, hold time.Duration) *Request {
	r := n.request(name, false, hold)
	n.Machine.Acquire(env, r.Ticket, name, try)
	return r
}

// Lead campaigns, to resign after hold.
func (n *Node) Lead(env member.Env, name string, priority int, preempt bool, hold time.Duration) *Request {
	r := n.request(name, true, hold)
	n.Machine.Campaign(env, r.Ticket, name, priority, preempt)
	return r
}

// Release ends a request, granted or not.
func (n *Node) Release(env member.Env, r *Request) {
	delete(n.requests, r.Ticket)
	if r.Lead {
		n.Machine.Resign(env, r.Ticket, r.Name)
	} else {
		n.Machine.Release(env, r.Ticket, r.Name)
	}
}

// Multicast sends a new message, and returns its text, or "" if the group makes it wait.
func (n *Node) Multicast(env member.Env) string {
	h := &n.group.history
	text := fmt.Sprint("m", len(h.causes))
	if !n.Machine.Multicast(env, []byte(text)) {
		return ""
	}
	h.causes[text], n.causes = n.causes, []string{text}
	return text
}

// Send sends the next number to a member of the view, unless the group makes it wait.
func (n *Node) Send(env member.Env, to member.Peer) {
	if n.Machine.Send(env, to.ID, []byte(strconv.Itoa(n.channels.sent[to]+1))) {
		n.channels.sent[to]++
	}
}

// Snapshot begins a snapshot.
func (n *Node) Snapshot() {
	if n.group.tickets++; n.Machine.Snapshot(n.group.tickets) {
		n.snapshots++
	}
}

func (n *Node) afterStep(env member.Env) {
	if !n.group.Up(n.ID) {
		return
	}
	for !n.Stalled && n.Machine.Readable() {
		n.read(env, n.Machine.Next(env))
	}
	for e := range n.Machine.Events.Drain {
		n.handle(env, e)
		if n.group.OnEvent != nil {
			n.group.OnEvent(n, e)
		}
	}
}

func (n *Node) handle(env member.Env, e member.Event) {
	g, r := n.group, n.requests[e.Ticket]
	switch e.Kind {
	case member.Granted:
		g.checkGrant(n, r, e.Token)
		r.Token, r.until = e.Token, e.Until
		if r.hold != Forever {
			n.Do(r.hold, func(env member.Env) { n.Release(env, r) })
		}
	case member.Extended:
		r.until = e.Until
	case member.Busy, member.Lapsed, member.Challenged:
		if r != nil {
			n.Release(env, r)
		}
	case member.Recorded:
		n.snapshots--
		g.checkSnapshot(e.Snapshot)
	case member.Unreachable:
		if !n.CutOff && n.Alive() {
			g.Nodes[e.Peer.ID].evicted = true
		}
	case member.Replaced, member.StateTooBig:
		g.Failf("%d got event %d", n.ID, e.Kind)
	case member.Installed:
		n.views[fmt.Sprint(*e.View)] = true
	case member.Proposed, member.Credited:
	}
}

func (n *Node) read(env member.Env, in member.Input) {
	h := &n.group.history
	switch in.Kind {
	case member.Entered:
		n.view = fmt.Sprint(in.View)
	case member.Restored:
		n.Log = slices.Clone(h.state(in.Data).log)
	case member.StateWanted:
		h.states = append(h.states, state{slices.Clip(n.Log), channels{maps.Clone(n.channels.sent), maps.Clone(n.channels.received)}})
		n.Machine.GiveState(env, []byte(strconv.Itoa(len(h.states)-1)))
	case member.Delivered:
		if text := string(in.Data); !in.Direct {
			n.group.checkDelivery(n, in.From, text)
		} else if n.channels.received[in.From]++; text != strconv.Itoa(n.channels.received[in.From]) {
			n.group.Failf("%d got %s from %d as message %d", n.ID, text, in.From.ID, n.channels.received[in.From])
		}
	case member.Nothing:
	}
}
