package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/takt/takt/clock"
)

// Execution is one run of a distributed system, whose clocks are known to be
// sound. Hosts and events are referred to by their indexes. Do not change one.
type Execution struct {
	Name     string
	Hosts    []string
	Events   []Event // causes come before their effects
	Messages []Message

	byHost [][]int // each host's events, in its own order
}

// Event is one step of one host.
type Event struct {
	Host   int
	Seq    int // its place among the host's events, from 1
	Text   string
	Time   time.Time // what the host's wall clock said; zero if unknown
	Fields []Field   // what the pattern's other named groups matched
	File   string    // with Line, where it was read from
	Line   int

	clock vector
}

// Field is a named part of an event's entry in a log.
type Field struct{ Name, Value string }

// Message is a transfer of knowledge from one event to another.
type Message struct {
	From, To int // hosts
	Send     int // an event
	Receive  int // an event, or None
	Label    string
	Lost     bool // it will never arrive; otherwise one with no Receive is on its way
	Inferred bool // the log does not name it, but the clocks prove it
}

// None stands for an event that did not happen.
const None = -1

// vector is a clock without its zeros, sorted by host. A log has one for each
// event, and this takes a small part of the memory of a [clock.Vector].
type vector []entry

type entry struct{ host, count int32 }

func (v vector) at(host int) int {
	low, high := 0, len(v)
	for low < high {
		if mid := (low + high) / 2; int(v[mid].host) < host {
			low = mid + 1
		} else {
			high = mid
		}
	}
	if low < len(v) && int(v[low].host) == host {
		return int(v[low].count)
	}
	return 0
}

// past is the number of events that the clock knows of, its own included.
func (v vector) past() int {
	sum := 0
	for _, e := range v {
		sum += int(e.count)
	}
	return sum
}

// with returns a new vector, the entry-wise maximum of v and w.
func (v vector) with(w vector) vector {
	merged := make(vector, 0, max(len(v), len(w)))
	for len(v) > 0 && len(w) > 0 {
		switch {
		case v[0].host < w[0].host:
			merged, v = append(merged, v[0]), v[1:]
		case v[0].host > w[0].host:
			merged, w = append(merged, w[0]), w[1:]
		default:
			merged = append(merged, entry{v[0].host, max(v[0].count, w[0].count)})
			v, w = v[1:], w[1:]
		}
	}
	return append(append(merged, v...), w...)
}

// Clock returns an event's vector clock.
func (x *Execution) Clock(event int) clock.Vector {
	v := clock.Vector{}
	for _, e := range x.Events[event].clock {
		v[x.Hosts[e.host]] = uint64(e.count)
	}
	return v
}

// Knows returns one entry of an event's clock: how many of the host's events
// are in its past, counting the event itself.
func (x *Execution) Knows(event, host int) int { return x.Events[event].clock.at(host) }

// Timeline returns a host's events in order. Do not change the result.
func (x *Execution) Timeline(host int) []int { return x.byHost[host] }

// previous returns the event before this one on its host, or None.
func (x *Execution) previous(event int) int {
	e := &x.Events[event]
	if e.Seq == 1 {
		return None
	}
	return x.byHost[e.Host][e.Seq-2]
}

// ID names an event as HOST:N, the Nth event of that host.
func (x *Execution) ID(event int) string {
	e := &x.Events[event]
	return x.Hosts[e.Host] + ":" + strconv.Itoa(e.Seq)
}

// Find returns the event that [Execution.ID] calls id.
func (x *Execution) Find(id string) (int, error) {
	host, seq, err := x.place(id)
	if err != nil {
		return None, err
	}
	if seq == 0 {
		return None, fmt.Errorf("there is no event %q: a host's events are numbered from 1", id)
	}
	return x.byHost[host][seq-1], nil
}

// place resolves HOST:N, where N may be 0.
func (x *Execution) place(id string) (host, seq int, err error) {
	name, seq, ok := splitID(id)
	if !ok {
		return 0, 0, fmt.Errorf("%q does not name an event: write HOST:N for the Nth event of a host", id)
	}
	if host = slices.Index(x.Hosts, name); host < 0 {
		return 0, 0, fmt.Errorf("there is no host %q: the hosts include %q", name, x.Hosts[:min(len(x.Hosts), 10)])
	}
	if n := len(x.byHost[host]); seq > n {
		return 0, 0, fmt.Errorf("there is no event %q: that host's last is number %d", id, n)
	}
	return host, seq, nil
}

func splitID(id string) (host string, seq int, ok bool) {
	colon := strings.LastIndexByte(id, ':')
	seq, err := strconv.Atoi(id[colon+1:])
	return id[:max(colon, 0)], seq, colon >= 0 && err == nil && seq >= 0
}
