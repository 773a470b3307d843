// Package draw makes pictures: space-time diagrams of executions, and graphs
// such as a schedule's conflicts. Each can be written as one self-contained
// HTML page, as SVG, or as text for a terminal. Whatever text a picture is
// given stays text in all three.
package draw

import (
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/takt/takt/trace"
)

// Diagram is an execution and what to point out in it. Events are drawn in the
// execution's order. Events, messages and hosts are the execution's indexes.
type Diagram struct {
	Title      string
	Caption    string // a sentence under the title
	Execution  *trace.Execution
	Spans      []Span
	Partitions []Partition
	Cuts       []Cut
	Findings   []Finding // the page opens at the first
}

// Span is a state that one host is in, from one of its events to another.
type Span struct {
	Kind     SpanKind
	From, To int    // To is trace.None if it lasts to the end
	Label    string // such as the lock's name; it may be empty
}

// SpanKind is the sort of a Span.
type SpanKind string

// The kinds of Span.
const (
	Waiting  SpanKind = "waiting"
	Critical SpanKind = "critical"
	Leading  SpanKind = "leading"
	Paused   SpanKind = "paused"
	Down     SpanKind = "down" // from a crash to a restart
)

// spanKinds lists the kinds in the order in which they are painted.
var spanKinds = []struct {
	kind    SpanKind
	meaning string
	bar     rune // in a terminal
}{
	{Waiting, "waiting", '╎'},
	{Leading, "leader", '║'},
	{Critical, "critical section", '█'},
	{Paused, "paused", '░'},
	{Down, "crashed", ' '},
}

// Partition is a time during which some hosts cannot reach others.
type Partition struct {
	// From and To are how many events there had been when it began and ended.
	// To is trace.None if it never heals.
	From, To int
	Sides    [][]int // hosts; those left out form one more side
	Label    string  // by default it lists the sides
}

// Cut is a line through the diagram, drawn as consistent or not.
type Cut struct {
	At    trace.Cut
	Label string
}

// Finding is a violated property, or anything else that the reader must see.
type Finding struct {
	Text     string
	Events   []int
	Messages []int
}

// The most events that are drawn.
const (
	MaxPageEvents  = 500_000 // in all the diagrams of one page
	MaxStillEvents = 2_000   // as SVG or as text
)

// ErrTooLarge is wrapped by the error for a picture that is past its limit.
// Nothing has been written.
var ErrTooLarge = errors.New("too large to draw")

func (d *Diagram) checkStill() error {
	if n := len(d.Execution.Events); n > MaxStillEvents {
		return fmt.Errorf("%w: %d events, and a still picture takes %d; an HTML page takes %d", ErrTooLarge, n, MaxStillEvents, MaxPageEvents)
	}
	return nil
}

func (d *Diagram) partitionLabel(p Partition) string {
	if p.Label != "" {
		return p.Label
	}
	sides := make([][]string, len(p.Sides)+1)
	for host, side := range d.sides(p) {
		sides[side] = append(sides[side], d.Execution.Hosts[host])
	}
	var parts []string
	for _, names := range sides {
		if len(names) > 0 {
			parts = append(parts, strings.Join(names, ", "))
		}
	}
	return "partition: " + strings.Join(parts, " | ")
}

// sides returns each host's side.
func (d *Diagram) sides(p Partition) []int {
	sides := make([]int, len(d.Execution.Hosts))
	for host := range sides {
		sides[host] = len(p.Sides)
	}
	for side, hosts := range p.Sides {
		for _, host := range hosts {
			sides[host] = side
		}
	}
	return sides
}

func (d *Diagram) judge(c Cut) (label string, consistent bool) {
	_, orphans := d.Execution.Crossings(c.At)
	label = "consistent cut"
	if len(orphans) > 0 {
		label = "inconsistent cut"
	}
	if c.Label != "" {
		label = c.Label + ": " + label
	}
	return label, len(orphans) == 0
}

// maxClockHosts is the most hosts whose clock fits under an event.
const maxClockHosts = 8

// clockLabel is an event's clock in the order of the hosts, if that is short.
func clockLabel(x *trace.Execution, event int) string {
	if len(x.Hosts) > maxClockHosts {
		return ""
	}
	counts := make([]int, len(x.Hosts))
	for host := range counts {
		counts[host] = x.Knows(event, host)
	}
	return fmt.Sprint(counts)
}

// timeLabel shows a time that cannot be a date as time since the start.
func timeLabel(t time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.Year() == 0:
		return t.Format("15:04:05.999999999")
	case t.Year() == trace.Epoch.Year():
		return t.Sub(trace.Epoch).String()
	}
	return t.Format("2006-01-02 15:04:05.999999999")
}
