package trace

import (
	"cmp"
	"fmt"
	"slices"
	"sort"
	"strings"
	"time"

	"github.com/takt/takt/clock"
)

// Compare tells how event a is related to event b.
func (x *Execution) Compare(a, b int) clock.Order {
	switch {
	case a == b:
		return clock.Equal
	case x.inPast(a, b):
		return clock.Before
	case x.inPast(b, a):
		return clock.After
	}
	return clock.Concurrent
}

// inPast reports whether a is b or happened before it.
func (x *Execution) inPast(a, b int) bool {
	return x.Knows(b, x.Events[a].Host) >= x.Events[a].Seq
}

// ConcurrentPairs counts the unordered pairs of events of which neither
// happened before the other. It compares none: the entries of a clock add up
// to the size of its event's past, and every other pair is concurrent.
func (x *Execution) ConcurrentPairs() int64 {
	n := int64(len(x.Events))
	pairs := n * (n - 1) / 2
	for i := range x.Events {
		pairs -= int64(x.Events[i].clock.past() - 1)
	}
	return pairs
}

// Chain returns events that lead from a to b: the two, and between them both
// ends of each message on the way. It is empty unless a happened before b.
func (x *Execution) Chain(a, b int) []int {
	if x.Compare(a, b) != clock.Before {
		return nil
	}
	arrivals := x.arrivals()
	chain := []int{b}
	for at := b; x.Events[at].Host != x.Events[a].Host; {
		m := x.Messages[x.bearer(arrivals, a, x.Events[at].Host)]
		chain, at = append(chain, m.Receive, m.Send), m.Send
	}
	chain = append(chain, a)
	slices.Reverse(chain)
	return slices.Compact(chain)
}

// arrivals returns the messages that arrived, in the order of their receipts.
func (x *Execution) arrivals() []int {
	var arrived []int
	for i, m := range x.Messages {
		if m.Receive != None {
			arrived = append(arrived, i)
		}
	}
	slices.SortFunc(arrived, func(a, b int) int { return cmp.Compare(x.Messages[a].Receive, x.Messages[b].Receive) })
	return arrived
}

// bearer returns the message that first told a host of another host's event.
// There must be one.
func (x *Execution) bearer(arrivals []int, news, host int) int {
	line := x.byHost[host]
	learnt := line[sort.Search(len(line), func(i int) bool { return x.inPast(news, line[i]) })]
	i := sort.Search(len(arrivals), func(i int) bool { return x.Messages[arrivals[i]].Receive >= learnt })
	for !x.inPast(news, x.Messages[arrivals[i]].Send) {
		i++
	}
	return arrivals[i]
}

// Overtaking is a delivery against causal order: the sending of Late happened
// before the sending of Early, yet one host received Early first.
type Overtaking struct{ Late, Early int } // messages

// Overtakings finds the messages that were delivered against causal order.
// Such a message changes no clock, so it is found only if the log names it:
// see [Format].
func (x *Execution) Overtakings() []Overtaking {
	var found []Overtaking
	arrivals := x.arrivals()
	for _, late := range arrivals {
		m := x.Messages[late]
		if before := x.previous(m.Receive); m.From == m.To || before == None || !x.inPast(m.Send, before) {
			continue
		}
		if early := x.bearer(arrivals, m.Send, m.To); x.Messages[early].Send != m.Send { // else a duplicate
			found = append(found, Overtaking{late, early})
		}
	}
	return found
}

// Inversion is an effect whose wall-clock stamp is earlier than its cause's.
type Inversion struct {
	Cause, Effect int // events
	By            time.Duration
}

// Inversions finds the wall-clock stamps that contradict causality. It compares
// each event with its immediate causes, looking through those that have no
// stamp, so a skewed clock shows at its messages and not at all that follows.
func (x *Execution) Inversions() []Inversion {
	var found []Inversion
	arrivals := x.arrivals()
	stamped := make([]int, len(x.Events)) // the event itself if it has a stamp, else its latest cause that has
	for i := range x.Events {
		cause := None
		consider := func(e int) {
			if e = stamped[e]; e != None && (cause == None || x.Events[e].Time.After(x.Events[cause].Time)) {
				cause = e
			}
		}
		if before := x.previous(i); before != None {
			consider(before)
		}
		for ; len(arrivals) > 0 && x.Messages[arrivals[0]].Receive == i; arrivals = arrivals[1:] {
			consider(x.Messages[arrivals[0]].Send)
		}
		stamped[i] = cause
		if at := x.Events[i].Time; !at.IsZero() {
			stamped[i] = i
			if cause != None && at.Before(x.Events[cause].Time) {
				found = append(found, Inversion{cause, i, x.Events[cause].Time.Sub(at)})
			}
		}
	}
	return found
}

// Cut is a global state: for each host, how many of its events have happened.
type Cut []int

// A host's name may hold commas, so an entry ends only at one that follows a number.
var cutEntry = lazily(`^\s*"?(.+?)"?\s*[:=]\s*(\d+)\s*(?:[,\s]|$)`)

// ParseCut reads a cut written as the last event of each host, "a:2,b:3", or as
// a vector clock. A host that is left out has no event in the cut.
func (x *Execution) ParseCut(text string) (Cut, error) {
	cut, seen := make(Cut, len(x.Hosts)), map[int]bool{}
	for rest := strings.Trim(text, "{} "); rest != ""; {
		m := cutEntry().FindStringSubmatch(rest)
		if m == nil {
			return nil, fmt.Errorf("%q is not a cut: give each host's last event, as in a:2,b:3", text)
		}
		host, seq, err := x.place(m[1] + ":" + m[2])
		if err != nil {
			return nil, err
		}
		if seen[host] {
			return nil, fmt.Errorf("the cut %q names host %q twice", text, m[1])
		}
		cut[host], seen[host], rest = seq, true, rest[len(m[0]):]
	}
	return cut, nil
}

// Crossings returns the messages that cross a cut. Those in flight were sent
// inside it and not received there. Orphans were received inside it but sent
// outside, and the cut is consistent if there are none.
func (x *Execution) Crossings(cut Cut) (inFlight, orphans []int) {
	inside := func(event int) bool {
		return event != None && x.Events[event].Seq <= cut[x.Events[event].Host]
	}
	for i, m := range x.Messages {
		switch sent, received := inside(m.Send), inside(m.Receive); {
		case sent && !received && !m.Lost:
			inFlight = append(inFlight, i)
		case received && !sent:
			orphans = append(orphans, i)
		}
	}
	return inFlight, orphans
}
