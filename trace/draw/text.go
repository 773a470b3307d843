package draw

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/takt/takt/trace"
)

// maxTextHosts is the most hosts that fit side by side in a terminal.
const maxTextHosts = 64

// Text writes the diagram for a terminal, if it has at most [MaxStillEvents]
// events and 64 hosts. Time runs down, an event a line, and a message is drawn
// on the line where it arrives.
func (d *Diagram) Text(w io.Writer) error {
	x := d.Execution
	if err := d.checkStill(); err != nil {
		return err
	}
	if len(x.Hosts) > maxTextHosts {
		return fmt.Errorf("%w: %d hosts, and a terminal takes %d; draw it as SVG or HTML", ErrTooLarge, len(x.Hosts), maxTextHosts)
	}
	t := terminal{Diagram: d, column: 5}
	t.heading()
	t.cuts(trace.None)
	for i := range x.Events {
		t.partitions(i)
		t.event(i)
		t.cuts(i)
	}
	t.partitions(len(x.Events))
	for n, f := range d.Findings {
		t.line(fmt.Sprintf("!%d %s", n+1, f.Text))
	}
	_, err := t.out.WriteTo(w)
	return err
}

type terminal struct {
	*Diagram
	column int // the width of a host's
	out    bytes.Buffer
}

func (t *terminal) line(text string) {
	t.out.WriteString(strings.TrimRight(trace.OneLine(text), " ") + "\n")
}

func (t *terminal) heading() {
	for _, text := range []string{t.Title, t.Caption} {
		if text != "" {
			t.line(text)
		}
	}
	hosts := t.Execution.Hosts
	for _, name := range hosts {
		t.column = max(t.column, min(cells.StringWidth(name)+2, 80/len(hosts)))
	}
	var names string
	for _, name := range hosts {
		name = trace.OneLine(name)
		if over := cells.StringWidth(name) - t.column + 1; over > 0 { // names tend to differ at their ends
			name = cells.TruncateLeft(name, over+1, "…")
		}
		names += cells.FillRight(name, t.column)
	}
	t.line(names)
}

// lanes returns a row that shows each host's state once the given event is over.
func (t *terminal) lanes(event int) []rune {
	x := t.Execution
	row := []rune(strings.Repeat("│"+strings.Repeat(" ", t.column-1), len(x.Hosts)))
	for _, k := range spanKinds {
		for _, s := range t.Spans {
			if s.Kind == k.kind && s.From <= event && (s.To == trace.None || event < s.To) {
				row[x.Events[s.From].Host*t.column] = k.bar
			}
		}
	}
	return row
}

// shaft draws from one host's lane to the cell beside another's, and returns that cell.
func (t *terminal) shaft(row []rune, from, to int) *rune {
	start, end, step, head := from*t.column, to*t.column-1, 1, '▶'
	if to <= from {
		end, step, head = to*t.column+1, -1, '◀'
	}
	for i := start + step; from != to && i != end; i += step {
		if i%t.column != 0 || row[i] == '│' {
			row[i] = '─'
		}
	}
	if from != to && row[start] == '│' {
		row[start] = map[int]rune{1: '├', -1: '┤'}[step]
	}
	row[end] = head
	return &row[end]
}

func (t *terminal) event(i int) {
	x := t.Execution
	e := x.Events[i]
	row, mark, notes := t.lanes(i), '●', ""
	for _, m := range x.Messages {
		if m.Receive == i {
			t.shaft(row, m.From, m.To)
			if m.Label == "" {
				notes += " (from " + x.ID(m.Send) + ")"
			}
		}
	}
	if slices.ContainsFunc(t.Spans, func(s Span) bool { return s.Kind == Down && s.From == i }) {
		mark = '✕'
	}
	for n, f := range t.Findings {
		if slices.Contains(f.Events, i) || slices.ContainsFunc(f.Messages, func(m int) bool { return x.Messages[m].Receive == i }) {
			notes += fmt.Sprintf("  !%d", n+1)
		}
	}
	row[e.Host*t.column] = mark
	t.line(string(row) + strings.TrimLeft(clockLabel(x, i)+"  ", " ") + shorten(e.Text, 100) + notes)

	for _, m := range x.Messages {
		if m.Send == i && m.Receive == trace.None {
			row, fate := t.lanes(i), " is still on its way"
			if head := t.shaft(row, m.From, m.To); m.Lost {
				*head, fate = '✕', " is lost"
			}
			t.line(string(row) + shorten(m.Label, 100) + " to " + x.Hosts[m.To] + fate)
		}
	}
}

// partitions announces those that begin or end after so many events.
func (t *terminal) partitions(events int) {
	rule := strings.Repeat("╍", max(0, t.column*len(t.Execution.Hosts)-1)) + " "
	for _, p := range t.Partitions {
		if p.From == events {
			t.line(rule + t.partitionLabel(p))
		}
		if p.To == events {
			t.line(rule + "the partition heals")
		}
	}
}

// cuts marks the lanes that a cut crosses just after the given event.
func (t *terminal) cuts(event int) {
	for _, c := range t.Cuts {
		row, crosses := t.lanes(event), false
		for host, count := range c.At {
			last := trace.None
			if count > 0 {
				last = t.Execution.Timeline(host)[count-1]
			}
			if last == event {
				row[host*t.column], row[host*t.column+1], crosses = '╪', '═', true
			}
		}
		if crosses {
			label, _ := t.judge(c)
			t.line(string(row) + label)
		}
	}
}
