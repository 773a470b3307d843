package lab

import (
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/trace"
	"github.com/takt/takt/trace/draw"
)

// picture builds the diagram of a run as it goes.
type picture struct {
	*trace.Builder
	diagram  draw.Diagram
	now      func() time.Duration
	spans    map[protocol.ID]int // each process's open span
	messages map[int]int         // from sim.Event.Number
}

func newPicture(names []string) *picture {
	p := &picture{Builder: trace.NewBuilder(names...), spans: map[protocol.ID]int{}, messages: map[int]int{}}
	p.diagram.Execution = p.Execution()
	return p
}

func watch[M any](p *picture, w *sim.World[M]) {
	p.now = w.Now
	w.Observe = func(e sim.Event[M]) {
		if r, ok := any(e.Message).(Routine); ok && e.Kind == sim.Sent && r.Routine() {
			return
		}
		message, seen := p.messages[e.Number]
		switch {
		case e.Kind == sim.Sent && int(e.To) < len(p.Execution().Hosts):
			p.messages[e.Number] = p.Send(int(e.From), int(e.To), e.At, fmt.Sprint(e.Message))
		case e.Kind == sim.Delivered && seen:
			p.Deliver(message, e.At)
		case e.Kind == sim.Dropped && seen:
			p.Drop(message)
		case e.Kind == sim.Crashed:
			p.crash(e.To)
		case e.Kind == sim.Restarted:
			p.restart(e.To)
		case e.Kind == sim.Paused:
			p.note(e.To, note{text: "pause", marks: true, span: draw.Paused})
		case e.Kind == sim.Resumed:
			p.note(e.To, note{text: "resume", marks: true})
		}
	}
}

func (p *picture) crash(id protocol.ID) {
	p.note(id, note{text: "crash", marks: true, span: draw.Down})
}

func (p *picture) restart(id protocol.ID) { p.note(id, note{text: "restart", marks: true}) }

func (p *picture) note(id protocol.ID, n note) {
	d := &p.diagram
	if n.cut != "" {
		i := slices.IndexFunc(d.Cuts, func(c draw.Cut) bool { return c.Label == n.cut })
		if i < 0 {
			i, d.Cuts = len(d.Cuts), append(d.Cuts, draw.Cut{Label: n.cut, At: slices.Repeat(trace.Cut{trace.None}, len(d.Execution.Hosts))})
		}
		d.Cuts[i].At[id] = len(d.Execution.Timeline(int(id))) + 1
		if n.before {
			d.Cuts[i].At[id] = max(0, d.Cuts[i].At[id]-2)
		}
	}
	event := p.Event(int(id), p.now(), n.text)
	if !n.marks {
		return
	}
	if open, ok := p.spans[id]; ok {
		d.Spans[open].To = event
		delete(p.spans, id)
	}
	if n.span != "" {
		p.spans[id] = len(d.Spans)
		d.Spans = append(d.Spans, draw.Span{Kind: n.span, From: event, To: trace.None})
	}
}

func (p *picture) partition(side []protocol.ID) {
	hosts := make([]int, len(side))
	for i, id := range side {
		hosts[i] = int(id)
	}
	p.diagram.Partitions = append(p.diagram.Partitions, draw.Partition{From: len(p.Execution().Events), To: trace.None, Sides: [][]int{hosts}})
}

func (p *picture) heal() {
	for i := range p.diagram.Partitions {
		if open := &p.diagram.Partitions[i]; open.To == trace.None {
			open.To = len(p.Execution().Events)
		}
	}
}

// find points out a violation: at those who are blamed, or else at the last event.
func (p *picture) find(o *Outcome, err error) {
	x := p.Execution()
	f := draw.Finding{Text: fmt.Sprintf("%s: %s", o.Kind, o.Detail)}
	if b, ok := errors.AsType[*blamed](err); ok {
		for _, id := range b.ids {
			if own := x.Timeline(int(id)); len(own) > 0 {
				f.Events = append(f.Events, own[len(own)-1])
			}
		}
	} else if len(x.Events) > 0 {
		f.Events = []int{len(x.Events) - 1}
	}
	if o.Optional {
		f.Text += " (not promised)"
		p.diagram.Findings = append(p.diagram.Findings, f)
	} else {
		p.diagram.Findings = slices.Insert(p.diagram.Findings, 0, f)
	}
}

// finish leaves out the cuts that some process never reached.
func (p *picture) finish() *draw.Diagram {
	p.diagram.Cuts = slices.DeleteFunc(p.diagram.Cuts, func(c draw.Cut) bool { return slices.Contains(c.At, trace.None) })
	return &p.diagram
}

// panicError words a recovered value. Called by the deferred function, it finds
// the line that panicked.
func panicError(value any) error {
	stack := make([]uintptr, 16)
	frames := runtime.CallersFrames(stack[:runtime.Callers(3, stack)])
	for {
		frame, more := frames.Next()
		if !more || !strings.HasPrefix(frame.Function, "runtime.") && !strings.HasPrefix(frame.Function, "internal/") {
			return fmt.Errorf("panic: %v, at %s:%d", value, frame.File, frame.Line)
		}
	}
}
