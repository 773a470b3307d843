package draw_test

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"testing"

	"github.com/chromedp/chromedp/kb"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/internal/browser"
	"github.com/takt/takt/trace"
	"github.com/takt/takt/trace/draw"
)

// page is one browser for all the checks, since starting it is most of their cost.
type page struct {
	*browser.Tab
	t *testing.T
}

func TestInChromium(t *testing.T) {
	p := page{browser.New(t), t}
	p.checkLesson()
	p.checkSteps()
	p.checkSearchAndZoom()
	p.checkLargeDiagram()
	p.checkTextStaysText()
	p.checkStills()
}

func (p page) show(name string, paint func(io.Writer) error) {
	p.t.Helper()
	path := filepath.Join(p.t.TempDir(), name)
	if err := os.WriteFile(path, []byte(drawn(p.t, paint)), 0o600); err != nil {
		p.t.Fatal(err)
	}
	p.Open("file://" + filepath.ToSlash(path))
}

func (p page) want(selector string, n int) {
	p.t.Helper()
	if got := p.Count(selector); got != n {
		p.t.Errorf("%d of %s, want %d", got, selector, n)
	}
}

func (p page) checkLesson() {
	d := lesson()
	x := d.Execution
	p.show("lesson.html", d.HTML)
	p.Screenshot("lesson")
	p.Await("#finding", "p2 never enters")
	p.want("#picture .event", len(x.Events))
	p.want("#picture .label", len(x.Messages))
	for _, one := range []string{".critical", ".down", ".partition", ".cut.consistent", ".ring"} {
		p.want("#picture "+one, 1)
	}
	// The script works out causality by itself, from the arrows.
	for _, chosen := range []int{0, 8, 5} {
		p.Click(fmt.Sprintf(`[data-event="%d"] .dot`, chosen))
		p.Await("#detail", x.ID(chosen)+x.Events[chosen].Text)
		classes := browser.Eval[[]string](p.Tab, `[...document.querySelectorAll("[data-event]")].map(e => e.classList[1])`)
		for i := range x.Events {
			want := map[clock.Order]string{clock.Before: "past", clock.After: "future", clock.Equal: "chosen", clock.Concurrent: "concurrent"}[x.Compare(i, chosen)]
			if classes[i] != want {
				p.t.Errorf("with %s chosen, %s is %s, want %s", x.ID(chosen), x.ID(i), classes[i], want)
			}
		}
	}
	p.Screenshot("chosen")
	p.Type(kb.Escape)
	p.want("#picture .past", 0)
}

func (p page) checkSteps() {
	events := len(lesson().Execution.Events)
	p.Click("#first")
	p.want(".event.ahead", events)
	p.Type(kb.ArrowRight + kb.ArrowRight + kb.ArrowRight + kb.ArrowRight)
	p.Click("#back")
	p.want(".event.ahead", events-3)
	p.Screenshot("step")
	p.Type(kb.End + kb.ArrowLeft + kb.ArrowLeft)
	p.Click("#play")
	p.Await("#position", fmt.Sprintf("%d of %[1]d", events))
	p.Await("#play", "Play")
}

func (p page) checkSearchAndZoom() {
	p.Click("#search")
	p.Type("request 12")
	p.want(".match", 3)
	p.Type(kb.Enter + kb.Enter)
	p.Await("#detail", "receive REQUEST 12 from p2")
	width := func() float64 {
		return browser.Eval[float64](p.Tab, `document.querySelector("#picture .dot").getBoundingClientRect().width`)
	}
	before := width()
	p.Click("#in")
	if after := width(); after < 1.4*before {
		p.t.Errorf("zooming in took a dot from %v to %v pixels", before, after)
	}
	p.Click("#fit")
	p.want("#picture .event", len(lesson().Execution.Events))
}

// What keeps a large diagram responsive is that a frame has few elements.
func (p page) checkLargeDiagram() {
	const events, violation = 20_000, 15_000
	d := chatter(events)
	d.Findings = []draw.Finding{{Text: "Something is wrong here.", Events: []int{violation}}}
	empty := &draw.Diagram{Title: "Empty", Execution: trace.NewBuilder().Execution()}
	p.show("large.html", func(w io.Writer) error { return draw.Page(w, d, empty, lesson()) })
	p.want(fmt.Sprintf(`[data-event="%d"] .ring`, violation), 1)
	p.Screenshot("large")
	for i, button := range []string{"#out", "#out", "#out", "#fit"} {
		p.Click(button)
		if n := p.Count("#picture *"); n > 5000 {
			p.t.Errorf("a frame has %d elements", n)
		}
		p.Screenshot(fmt.Sprint("large-out", i))
	}
	browser.Eval[bool](p.Tab, `document.getElementById("sheets").focus(), true`)
	p.Type(kb.ArrowDown)
	p.Await("#position", "0 of 0")
	p.Type(kb.ArrowDown)
	p.Await("#title", "Ricart-Agrawala")
}

func (p page) checkTextStaysText() {
	d, g := saying(markup)
	p.show("markup.html", d.HTML)
	p.Click(`[data-event="5"] .dot`)
	for _, place := range []string{"#title", "#caption", "#finding", "#detail .text"} {
		p.Await(place, markup)
	}
	p.want("#planted", 0)
	p.show("graph.html", g.HTML)
	p.Await("li", markup)
	p.want("#planted", 0)
}

func (p page) checkStills() {
	d := lesson()
	p.show("lesson.svg", d.SVG)
	p.want(".event", len(d.Execution.Events))
	p.Screenshot("svg")
	g := &draw.Graph{Title: "r1(x) w2(x) w1(x) r3(x)", Caption: "Not conflict serializable.", Nodes: []string{"T1", "T2", "T3"}, Edges: []draw.Edge{
		{From: 0, To: 1, Label: "r1(x) w2(x)", Flagged: true},
		{From: 1, To: 0, Label: "w2(x) w1(x)", Flagged: true},
		{From: 0, To: 2, Label: "w1(x) r3(x)"},
		{From: 1, To: 2, Label: "w2(x) r3(x)"},
	}}
	p.show("graph.html", g.HTML)
	p.want(".node.flagged", 2)
	p.Screenshot("graph")
}
