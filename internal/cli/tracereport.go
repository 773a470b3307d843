package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/trace"
	"github.com/takt/takt/trace/draw"
)

// How many findings of each kind are listed. All are counted.
const (
	findingsKept    = 1000 // in JSON and on the page
	findingsPrinted = 5
)

type traceReport struct {
	Executions []executionReport `json:"executions"`
	Files      []fileReport      `json:"files"`
	Warnings   []string          `json:"warnings"`
}

type fileReport struct {
	Name           string `json:"name"`
	Pattern        string `json:"pattern"`
	Events         int    `json:"events"`
	Unmatched      int    `json:"unmatched_lines"`
	FirstUnmatched int    `json:"first_unmatched_line,omitempty"`
}

type executionReport struct {
	Name            string          `json:"name"`
	Events          int             `json:"events"`
	Hosts           int             `json:"hosts"`
	Messages        int             `json:"messages"`
	ConcurrentPairs int64           `json:"concurrent_pairs"`
	Overtaken       int             `json:"causal_order_violations"`
	Inverted        int             `json:"wall_clock_violations"`
	Findings        []traceFinding  `json:"findings"`
	Relation        *relationReport `json:"relation,omitempty"`
	Cuts            []cutReport     `json:"cuts,omitempty"`

	number       int
	named, timed bool // whether any message is named, and any event has a time
}

type traceFinding struct {
	Kind   string   `json:"kind"` // causal_order or wall_clock
	Text   string   `json:"text"`
	Events []string `json:"events"`
	File   string   `json:"file"`
	Line   int      `json:"line"`
}

type relationReport struct {
	Events []string `json:"events"`
	Order  string   `json:"order"`           // of the first to the second
	Chain  []string `json:"chain,omitempty"` // from the earlier to the later
}

type cutReport struct {
	Cut        string      `json:"cut"`
	Consistent bool        `json:"consistent"`
	Orphans    [][2]string `json:"orphans"` // each is a sending and its receipt
	InFlight   [][2]string `json:"in_flight"`
}

// analysis is a report, and what a picture should show of it.
type analysis struct {
	executionReport
	x      *trace.Execution
	marked []draw.Finding
	cuts   []draw.Cut
}

func analyse(x *trace.Execution, relate, cuts []string) (*analysis, error) {
	a := &analysis{x: x, executionReport: executionReport{
		Name: x.Name, Events: len(x.Events), Hosts: len(x.Hosts), Messages: len(x.Messages),
		ConcurrentPairs: x.ConcurrentPairs(), Findings: []traceFinding{},
		named: slices.ContainsFunc(x.Messages, func(m trace.Message) bool { return !m.Inferred }),
		timed: slices.ContainsFunc(x.Events, func(e trace.Event) bool { return !e.Time.IsZero() }),
	}}
	for _, text := range cuts {
		if err := a.judgeCut(text); err != nil {
			return nil, err
		}
	}
	if len(relate) == 2 {
		if err := a.relate(relate); err != nil {
			return nil, err
		}
	}
	a.findOvertakings()
	a.findInversions()
	return a, nil
}

func (a *analysis) ids(events ...int) (ids []string) {
	for _, event := range events {
		ids = append(ids, a.x.ID(event))
	}
	return ids
}

func (a *analysis) relate(ids []string) error {
	var events [2]int
	for i, id := range ids {
		var err error
		if events[i], err = a.x.Find(id); err != nil {
			return err
		}
	}
	order := a.x.Compare(events[0], events[1])
	a.Relation = &relationReport{Events: a.ids(events[:]...), Order: order.String()}
	if order == clock.After {
		slices.Reverse(events[:])
	}
	a.Relation.Chain = a.ids(a.x.Chain(events[0], events[1])...)
	return nil
}

func (a *analysis) judgeCut(text string) error {
	cut, err := a.x.ParseCut(text)
	if err != nil {
		return err
	}
	ends := func(messages []int) [][2]string {
		pairs := [][2]string{}
		for _, m := range messages {
			pairs = append(pairs, [2]string(a.ids(a.x.Messages[m].Send, a.x.Messages[m].Receive)))
		}
		return pairs
	}
	inFlight, orphans := a.x.Crossings(cut)
	report := cutReport{text, len(orphans) == 0, ends(orphans), ends(inFlight)}
	a.Cuts, a.cuts = append(a.Cuts, report), append(a.cuts, draw.Cut{At: cut})
	if !report.Consistent {
		a.marked = append(a.marked, draw.Finding{Text: report.String(), Messages: orphans})
	}
	return nil
}

func (a *analysis) findOvertakings() {
	found := a.x.Overtakings()
	a.Overtaken = len(found)
	describe := func(m trace.Message) string { return cmp.Or(m.Label, "the message") + " from " + a.x.ID(m.Send) }
	for _, o := range found[:min(len(found), findingsKept)] {
		late, early := a.x.Messages[o.Late], a.x.Messages[o.Early]
		text := fmt.Sprintf("%s received %s after %s, though it was sent causally before", a.x.Hosts[late.To], describe(late), describe(early))
		a.add("causal_order", text, []int{early.Receive, late.Receive}, o.Early, o.Late)
	}
}

func (a *analysis) findInversions() {
	found := a.x.Inversions()
	a.Inverted = len(found)
	slices.SortStableFunc(found, func(p, q trace.Inversion) int { return cmp.Compare(q.By, p.By) })
	for _, i := range found[:min(len(found), findingsKept)] {
		text := fmt.Sprintf("%s is stamped %v earlier than its cause %s", a.x.ID(i.Effect), i.By, a.x.ID(i.Cause))
		a.add("wall_clock", text, []int{i.Cause, i.Effect})
	}
}

// add lists a finding, at the line of the last of its events.
func (a *analysis) add(kind, text string, events []int, messages ...int) {
	at := a.x.Events[events[len(events)-1]]
	a.Findings = append(a.Findings, traceFinding{kind, text, a.ids(events...), at.File, at.Line})
	a.marked = append(a.marked, draw.Finding{Text: text, Events: events, Messages: messages})
}

func (a *analysis) diagram(title string) *draw.Diagram {
	return &draw.Diagram{Title: title, Caption: a.counts(), Execution: a.x, Cuts: a.cuts, Findings: a.marked}
}

func counted[N int | int64](n N, noun string) string {
	return humanize.Comma(int64(n)) + " " + english.PluralWord(int(min(n, 2)), noun, "")
}

func (r executionReport) counts() string {
	return fmt.Sprintf("%s on %s, %s, %s", counted(r.Events, "event"), counted(r.Hosts, "host"), counted(r.Messages, "message"), counted(r.ConcurrentPairs, "concurrent pair"))
}

func (r executionReport) print(w io.Writer, heading bool) {
	indent := ""
	line := func(format string, args ...any) { fmt.Fprintln(w, indent+trace.OneLine(fmt.Sprintf(format, args...))) }
	if heading {
		line("%s", strings.TrimSuffix(fmt.Sprintf("execution %d: %s", r.number, r.Name), ": "))
		indent = "  "
	}
	list := func(kind string, total int) {
		shown := 0
		for _, f := range r.Findings {
			if f.Kind == kind && shown < findingsPrinted {
				line("  %s:%d: %s", f.File, f.Line, f.Text)
				shown++
			}
		}
		if total > shown {
			line("  and %s more", humanize.Comma(int64(total-shown)))
		}
	}
	line("%s", r.counts())
	if r.named {
		line("%s delivered against causal order", counted(r.Overtaken, "message"))
		list("causal_order", r.Overtaken)
	} else if r.Messages > 0 {
		line("delivery order not checked: the log does not name its messages (see --message)")
	}
	if r.timed {
		line("%s against causality", counted(r.Inverted, "wall-clock stamp"))
		list("wall_clock", r.Inverted)
	}
	if r.Relation != nil {
		line("%v", r.Relation)
	}
	for _, cut := range r.Cuts {
		line("%v", cut)
	}
}

func (r *relationReport) String() string {
	switch a, b := r.Events[0], r.Events[1]; {
	case len(r.Chain) > 0:
		return fmt.Sprintf("%s happened %s %s: %s", a, r.Order, b, strings.Join(r.Chain, " → "))
	case a == b:
		return a + " is the same event twice"
	default:
		return a + " and " + b + " are concurrent"
	}
}

func (c cutReport) String() string {
	if c.Consistent {
		return fmt.Sprintf("the cut %s is consistent, with %s in flight", c.Cut, counted(len(c.InFlight), "message"))
	}
	return fmt.Sprintf("the cut %s is inconsistent: %s is in it and receives what %s, outside it, sent", c.Cut, c.Orphans[0][1], c.Orphans[0][0])
}
