package draw

import (
	"bytes"
	"fmt"
	"html/template"
	"io"
	"math"

	"github.com/takt/takt/trace"
)

// Graph is a small directed graph, such as the conflicts of a schedule.
type Graph struct {
	Title   string
	Caption string // a sentence under the title
	Nodes   []string
	Edges   []Edge   // at most one from a node to another
	Notes   []string // lines under the picture, on the page and in text
}

// Edge leads from one node to another, given as indexes.
type Edge struct {
	From, To int
	Label    string
	Flagged  bool // drawn in red, with its nodes: it is part of a cycle, say
}

// MaxGraphNodes is the most nodes in a picture of a graph. Text has no limit.
const MaxGraphNodes = 100

// SVG writes the graph as an image, with its nodes in a circle.
func (g *Graph) SVG(w io.Writer) error {
	image, err := g.svg(g.Title, g.Caption)
	if err == nil {
		_, err = w.Write(image)
	}
	return err
}

// HTML writes the graph as a page that needs no other file.
func (g *Graph) HTML(w io.Writer) error {
	image, err := g.svg("", "")
	if err != nil {
		return err
	}
	return pages().ExecuteTemplate(w, "graph.html", struct {
		*Graph
		Image template.HTML
	}{g, template.HTML(image)}) //nolint:gosec // the canvas has escaped all text
}

// Text writes the graph for a terminal, an edge a line.
func (g *Graph) Text(w io.Writer) error {
	var out bytes.Buffer
	line := func(text string) {
		if text != "" {
			out.WriteString(trace.OneLine(text) + "\n")
		}
	}
	line(g.Title)
	line(g.Caption)
	width := 0
	for _, name := range g.Nodes {
		width = max(width, cells.StringWidth(name))
	}
	linked := make([]bool, len(g.Nodes))
	for _, e := range g.Edges {
		shaft := "──▶"
		if e.Flagged {
			shaft = "══▶"
		}
		line(fmt.Sprintf("  %s %s %s  %s", cells.FillRight(g.Nodes[e.From], width), shaft, cells.FillRight(g.Nodes[e.To], width), e.Label))
		linked[e.From], linked[e.To] = true, true
	}
	for i, name := range g.Nodes {
		if !linked[i] {
			line("  " + name)
		}
	}
	for _, note := range g.Notes {
		line(note)
	}
	_, err := out.WriteTo(w)
	return err
}

func (g *Graph) svg(title, caption string) ([]byte, error) {
	if len(g.Nodes) > MaxGraphNodes {
		return nil, fmt.Errorf("%w: %d nodes, and a picture takes %d", ErrTooLarge, len(g.Nodes), MaxGraphNodes)
	}
	size, widest := 26.0, 0 // a node's radius; the widest label
	for _, name := range g.Nodes {
		size = max(size, float64(textWidth(shorten(name, labelCells), 16)/2+10))
	}
	flagged, joined := make([]bool, len(g.Nodes)), map[[2]int]bool{}
	for _, e := range g.Edges {
		widest, joined[[2]int{e.From, e.To}] = max(widest, textWidth(shorten(e.Label, 2*labelCells), 11)), true
		if e.Flagged {
			flagged[e.From], flagged[e.To] = true, true
		}
	}
	centres, width, height := circle(len(g.Nodes), 2*size+float64(max(widest, 90))+80, size+60)

	var c, labels canvas
	var placed []box
	for _, e := range g.Edges {
		from, to := centres[e.From], centres[e.To]
		via := point{(from.x + to.x) / 2, (from.y + to.y) / 2}
		switch {
		case e.From == e.To:
			from.x, to.x, via.y = from.x-size/2, to.x+size/2, via.y-3*size
		case joined[[2]int{e.To, e.From}]: // each bows to its own left
			via = via.towards(point{via.x + to.y - from.y, via.y + from.x - to.x}, 84)
		}
		from, to = from.towards(via, size), to.towards(via, size+2)
		class := arrow{}.class(e.Flagged)
		c.printf(`<g class="%s">`, class)
		c.arrow(from, via, to)
		c.printf(`</g>`)
		if label := shorten(e.Label, 2*labelCells); label != "" {
			b := clearest(placed, from, via, to, textWidth(label, 11)+14)
			placed = append(placed, b)
			labels.printf(`<g class="%s">`, class)
			labels.pill(label, b.x, b.y, b.width)
			labels.printf(`</g>`)
		}
	}
	c.Write(labels.Bytes())
	for i, p := range centres {
		class := "node"
		if flagged[i] {
			class += " flagged"
		}
		c.printf(`<circle class="%s" cx="%.1f" cy="%.1f" r="%.0f"/>`, class, p.x, p.y, size)
		c.text("node-name", shorten(g.Nodes[i], labelCells), int(p.x), int(p.y)+6)
	}
	return c.framed(width, height, title, caption, nil), nil
}

// circle spaces n points clockwise from the upper left, and returns the size of
// a picture that holds them with a margin.
func circle(n int, spacing, margin float64) (points []point, width, height int) {
	step := 2 * math.Pi / float64(max(n, 2))
	radius := spacing / 2 / math.Sin(step/2)
	low, high := point{radius, radius}, point{-radius, -radius}
	for i := range n {
		p := point{radius * math.Sin((float64(i)-.5)*step), -radius * math.Cos((float64(i)-.5)*step)}
		points = append(points, p)
		low, high = point{min(low.x, p.x), min(low.y, p.y)}, point{max(high.x, p.x), max(high.y, p.y)}
	}
	for i, p := range points {
		points[i] = point{p.x - low.x + 2*margin, p.y - low.y + margin}
	}
	return points, int(max(0, high.x-low.x) + 4*margin), int(max(0, high.y-low.y) + 2*margin)
}

// box is a label's centre and width.
type box struct{ x, y, width int }

// clearest returns the place on a curve, nearest its middle, where a label covers no other.
func clearest(placed []box, from, via, to point, width int) (b box) {
	for _, t := range []float64{.5, .38, .62, .28, .72, .2, .8} {
		along := func(p, q, r float64) int { return int((1-t)*(1-t)*p + 2*t*(1-t)*q + t*t*r) }
		b = box{along(from.x, via.x, to.x), along(from.y, via.y, to.y), width}
		covers := false
		for _, o := range placed {
			covers = covers || 2*max(b.x-o.x, o.x-b.x) < b.width+o.width+8 && max(b.y-o.y, o.y-b.y) < labelHeight+4
		}
		if !covers {
			break
		}
	}
	return b
}
