package simgroup

import (
	"maps"
	"slices"
	"strconv"

	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/protocol/multicast"
)

// history is what the checks remember.
type history struct {
	lives  []*Node
	tokens map[resource]uint64
	causes map[string][]string // of each multicast
	viewOf map[string]string   // where each was delivered
	order  map[string][]string // the longest sequence delivered in each view
	states []state
}

type resource struct {
	name string
	lead bool
}

func newHistory() history {
	return history{tokens: map[resource]uint64{}, causes: map[string][]string{}, viewOf: map[string]string{}, order: map[string][]string{}}
}

func (h *history) state(data []byte) state {
	i, _ := strconv.Atoi(string(data)) // it came from Itoa
	return h.states[i]
}

func (g *Group) totalOrder() bool {
	return g.config.Member.Order == multicast.Total || g.config.Member.Order == ""
}

// Holds reports whether the node may act on a request.
func (n *Node) Holds(r *Request) bool {
	return n.requests[r.Ticket] == r && r.Token != 0 && n.Alive() && (r.until == 0 || n.group.Env(n.ID).Now() < r.until)
}

func (g *Group) checkGrant(n *Node, r *Request, token uint64) {
	if !n.Alive() {
		g.Failf("%d was granted %s after its lease had ended", n.ID, r.Name)
	}
	for _, other := range g.Nodes {
		for _, held := range other.requests {
			if held.Name == r.Name && held.Lead == r.Lead && other.Holds(held) {
				g.Failf("%d was granted %s, which %d holds", n.ID, r.Name, other.ID)
			}
		}
	}
	key := resource{r.Name, r.Lead}
	if last := g.history.tokens[key]; token <= last || token >= 1<<53 {
		g.Failf("%d was granted %s with token %d, after %d", n.ID, r.Name, token, last)
	}
	g.history.tokens[key] = token
}

func (g *Group) checkDelivery(n *Node, from member.Peer, text string) {
	h := &g.history
	if view, delivered := h.viewOf[text]; n.seen[text] || delivered && view != n.view {
		g.Failf("%d delivered %s twice, or in another view than the others", n.ID, text)
	}
	for _, cause := range h.causes[text] {
		if view, delivered := h.viewOf[cause]; delivered && view == n.view && !n.seen[cause] {
			g.Failf("%d delivered %s before its cause %s", n.ID, text, cause)
		}
	}
	if i := len(n.delivered[n.view]); i == len(h.order[n.view]) {
		h.order[n.view] = append(h.order[n.view], text)
	} else if g.totalOrder() && h.order[n.view][i] != text {
		g.Failf("%d delivered %s where another delivered %s", n.ID, text, h.order[n.view][i])
	}
	if g.config.Member.Order != multicast.FIFO && from != n.Peer {
		n.causes = append(n.causes, text)
	}
	h.viewOf[text], n.seen[text] = n.view, true
	n.delivered[n.view], n.Log = append(n.delivered[n.view], text), append(n.Log, text)
}

// checkSnapshot checks that each direct message that was sent before the snapshot was
// either received before it or is in flight, and that no other was.
func (g *Group) checkSnapshot(s *member.Snapshot) {
	for _, to := range s.View.Members {
		part := s.Parts[to.ID]
		for _, from := range s.View.Members {
			accounted := g.history.state(part.State).received[from]
			for _, m := range part.InFlight {
				if m.From == from.ID && m.Payload[0] != 'm' {
					accounted++
				}
			}
			if sent := g.history.state(s.Parts[from.ID].State).sent[to]; sent != accounted {
				g.Failf("a snapshot has %d messages sent from %d to %d, and %d received or in flight", sent, from.ID, to.ID, accounted)
			}
		}
	}
}

// checkAgreement checks, once the group is at rest, that the survivors have delivered
// the same messages, and all that they sent each other.
func (g *Group) checkAgreement() error {
	alive := g.Alive()
	for _, a := range alive {
		for _, b := range alive {
			if a.channels.sent[b.Peer] != b.channels.received[a.Peer] {
				g.Failf("%d sent %d messages to %d, which got %d", a.ID, a.channels.sent[b.Peer], b.ID, b.channels.received[a.Peer])
			}
			if a.ID < b.ID {
				g.compare(a, b)
			}
		}
	}
	return g.Err()
}

func (g *Group) compare(a, b *Node) {
	same := func(x, y []string) bool {
		return slices.Equal(x, y) || !g.totalOrder() && slices.Equal(slices.Sorted(slices.Values(x)), slices.Sorted(slices.Values(y)))
	}
	if g.config.Member.TakesState {
		if !same(a.Log, b.Log) {
			g.Failf("%d has the state %v, and %d has %v", a.ID, a.Log, b.ID, b.Log)
		}
		return
	}
	for _, view := range slices.Sorted(maps.Keys(g.history.order)) {
		if a.views[view] && b.views[view] && !same(a.delivered[view], b.delivered[view]) {
			g.Failf("in view %s, %d delivered %v and %d delivered %v", view, a.ID, a.delivered[view], b.ID, b.delivered[view])
		}
	}
}
