package draw

import (
	"bytes"
	_ "embed"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/takt/takt/trace"
)

//go:embed picture.css
var pictureCSS string

// canvas gathers SVG elements.
type canvas struct{ bytes.Buffer }

func (c *canvas) printf(format string, args ...any) { fmt.Fprintf(c, format+"\n", args...) }

func (c *canvas) text(class, text string, x, y int) {
	c.printf(`<text class="%s" x="%d" y="%d">%s</text>`, class, x, y, escape(text))
}

func (c *canvas) cross(x, y int) {
	c.printf(`<path class="cross" d="M%d %dl12 12m0-12l-12 12"/>`, x-6, y-6)
}

func (c *canvas) pill(label string, x, y, width int) {
	c.printf(`<rect class="pill" x="%d" y="%d" width="%d" height="%d" rx="9"/>`, x-width/2, y-labelHeight/2, width, labelHeight)
	c.text("label", label, x, y+4)
}

type point struct{ x, y float64 }

func pt(x, y int) point { return point{float64(x), float64(y)} }

// towards returns the point at a distance from p in the direction of q.
func (p point) towards(q point, distance float64) point {
	share := distance / math.Hypot(q.x-p.x, q.y-p.y)
	return point{p.x + (q.x-p.x)*share, p.y + (q.y-p.y)*share}
}

func (p point) String() string { return fmt.Sprintf("%.1f %.1f", p.x, p.y) }

// arrow draws a curve that is pulled towards via, and has a head whose tip is at to.
func (c *canvas) arrow(from, via, to point) {
	base := to.towards(via, 10)
	dx, dy := (to.y-base.y)*.4, (base.x-to.x)*.4
	c.printf(`<path class="shaft" d="M%vQ%v %v"/><path class="head" d="M%vL%v %vz"/>`,
		from, via, base, to, point{base.x + dx, base.y + dy}, point{base.x - dx, base.y - dy})
}

// framed returns an SVG document with headings above the canvas's contents.
func (c *canvas) framed(width, height int, title, caption string, findings []string) []byte {
	const margin = 24
	var head, doc canvas
	y, full := 8, max(width, 520, textWidth(title, 21)+2*margin)
	if title != "" {
		y += 30
		head.text("title", title, margin, y)
	}
	for i, text := range append([]string{caption}, findings...) {
		class := "finding"
		if i == 0 {
			class = "subtitle"
		}
		for _, line := range wrap(text, min(full-2*margin, 1100)/7, 4) {
			y += 21
			head.text(class, line, margin, y)
		}
	}
	doc.printf(`<svg xmlns="http://www.w3.org/2000/svg" role="img" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">`, full, y+height)
	doc.printf(`<title>%s</title><style>%s</style><rect class="paper" width="100%%" height="100%%"/>`, escape(title), pictureCSS)
	doc.printf(`%s<g transform="translate(%d %d)">%s</g></svg>`, head.Bytes(), (full-width)/2, y, c.Bytes())
	return doc.Bytes()
}

// SVG writes the diagram as an image, if it has at most [MaxStillEvents] events.
func (d *Diagram) SVG(w io.Writer) error {
	if err := d.checkStill(); err != nil {
		return err
	}
	_, err := w.Write(d.svg(d.layOut()))
	return err
}

func (d *Diagram) svg(s *scene) []byte {
	const findingsShown = 5
	var findings []string
	var events, messages []int
	for _, f := range d.Findings[:min(len(d.Findings), findingsShown)] {
		findings, events, messages = append(findings, f.Text), append(events, f.Events...), append(messages, f.Messages...)
	}
	if more := len(d.Findings) - findingsShown; more > 0 {
		findings = append(findings, fmt.Sprintf("and %d more", more))
	}
	gutter := 0
	for _, l := range s.Lanes {
		gutter = max(gutter, textWidth(l.Short, 15)+36)
	}
	var c canvas
	c.printf(`<g transform="translate(%d)">`, gutter)
	for _, l := range s.Lanes {
		c.text("host", l.Short, -12, l.Y+5)
		c.printf(`<path class="lane" d="M0 %dH%d"/>`, l.Y, s.Width)
	}
	for _, sh := range s.Shapes {
		c.shape(sh)
	}
	for i, a := range s.Arrows {
		c.message(s, a, slices.Contains(messages, i))
	}
	for i, a := range s.Arrows {
		if a.Box != nil {
			c.printf(`<g class="%s">`, a.class(slices.Contains(messages, i)))
			c.pill(a.Label, a.Box[0], a.Box[1], a.Box[2])
			c.printf(`</g>`)
		}
	}
	for i, dot := range s.Dots {
		c.event(dot, d.Execution.ID(i)+" "+d.Execution.Events[i].Text, slices.Contains(events, i))
	}
	legendWidth := c.legend(s.Legend, s.Height+12)
	c.printf(`</g>`)
	return c.framed(gutter+max(s.Width, legendWidth)+24, s.Height+min(legendWidth, 32), d.Title, d.Caption, findings)
}

func (c *canvas) shape(sh shape) {
	switch p := sh.Points; sh.Kind {
	case "rect":
		c.printf(`<rect class="%s" x="%d" y="%d" width="%d" height="%d" rx="5"/>`, sh.Class, p[0], p[1], p[2]-p[0], p[3]-p[1])
	case "line":
		c.printf(`<polyline class="%s" points="%s"/>`, sh.Class, strings.Trim(fmt.Sprint(p), "[]"))
	case "text":
		c.text(sh.Class, sh.Text, p[0], p[1])
	}
}

func (a arrow) class(flagged bool) string {
	class := fmt.Sprintf("message c%d", a.Colour)
	if a.Receive == trace.None {
		class += " unarrived"
	}
	if flagged {
		class += " flagged"
	}
	return class
}

func (c *canvas) message(s *scene, a arrow, flagged bool) {
	from, to := pt(s.Dots[a.Send].X, laneY(s.Dots[a.Send].Host)), pt(a.End[0], a.End[1])
	via := point{(from.x + to.x) / 2, (from.y + to.y) / 2}
	if from.y == to.y { // to itself
		via.y -= laneGap * .7
	}
	c.printf(`<g class="%s">`, a.class(flagged))
	if a.Lost {
		c.printf(`<path class="shaft" d="M%vL%v"/>`, from, to)
		c.cross(a.End[0], a.End[1])
	} else {
		c.arrow(from, via, to.towards(via, 6))
	}
	c.printf(`</g>`)
}

func (c *canvas) event(d dot, tip string, flagged bool) {
	y := laneY(d.Host)
	c.printf(`<g class="event"><title>%s</title>`, escape(tip))
	if flagged {
		c.printf(`<circle class="ring" cx="%d" cy="%d" r="11"/>`, d.X, y)
	}
	if d.Crash {
		c.cross(d.X, y)
	} else {
		c.printf(`<circle class="dot" cx="%d" cy="%d" r="5.5"/>`, d.X, y)
	}
	for i, line := range d.Caption {
		c.text("caption", line, d.X, y-15-13*(len(d.Caption)-1-i))
	}
	if d.Clock != "" {
		c.text("clock", d.Clock, d.X, y+23)
	}
	c.printf(`</g>`)
}

// legend draws the keys in a row, and returns its width.
func (c *canvas) legend(keys []legend, y int) (x int) {
	for _, key := range keys {
		if key.Class == "lost" {
			c.cross(x+16, y-4)
		} else {
			c.shape(shape{Kind: "rect", Class: key.Class, Points: []int{x, y - 11, x + 24, y + 3}})
		}
		c.text("key", key.Text, x+30, y)
		x += textWidth(key.Text, 12) + 52
	}
	return x
}
