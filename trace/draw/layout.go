package draw

import (
	"slices"
	"strings"
	"unicode"

	"github.com/takt/takt/trace"
)

// Distances, in pixels. Time runs to the right, and each host has a lane.
const (
	topMargin    = 84  // above the first lane
	bottomMargin = 52  // below the last
	sideMargin   = 44  // before the first event and after the last
	laneGap      = 116 // from one lane to the next
	eventGap     = 36  // the least between events on a lane
	flight       = 64  // the least from a send to its receipt
	captionCells = 18
	labelCells   = 24
	labelHeight  = 18
	colours      = 7 // classes c0 to c6 of picture.css
)

// scene is a diagram laid out. The SVG and the page's script both paint it;
// page.js repeats these types.
type scene struct {
	Width  int      `json:"width"`
	Height int      `json:"height"`
	Lanes  []lane   `json:"lanes"`
	Dots   []dot    `json:"dots"` // one for each event; X never falls
	Arrows []arrow  `json:"arrows"`
	Shapes []shape  `json:"shapes"` // behind the rest
	Legend []legend `json:"legend"`
}

type lane struct {
	Name  string `json:"name"`
	Short string `json:"short"`
	Y     int    `json:"y"`
}

type dot struct {
	X       int      `json:"x"`
	Host    int      `json:"host"`
	Caption []string `json:"caption,omitempty"`
	Clock   string   `json:"clock,omitempty"`
	Crash   bool     `json:"crash,omitempty"`
}

type arrow struct {
	Send    int    `json:"send"`
	Receive int    `json:"receive"`
	End     [2]int `json:"end"`
	Lost    bool   `json:"lost,omitempty"`
	Colour  int    `json:"colour,omitempty"`
	Label   string `json:"label,omitempty"`
	Box     []int  `json:"box,omitempty"` // the label's centre and width, if there is room for it
}

// shape is a rectangle given by two corners, a line through points, or text at a point.
type shape struct {
	Kind   string `json:"kind"`
	Class  string `json:"class"`
	Points []int  `json:"points"` // x, y, x, y...
	Text   string `json:"text,omitempty"`
}

type legend struct {
	Class string `json:"class"`
	Text  string `json:"text"`
}

func laneY(host int) int { return topMargin + host*laneGap }

func (d *Diagram) layOut() *scene {
	x := d.Execution
	s := &scene{
		Height: laneY(max(len(x.Hosts), 1)-1) + bottomMargin,
		Lanes:  []lane{}, Dots: make([]dot, len(x.Events)), Arrows: make([]arrow, len(x.Messages)), Shapes: []shape{}, Legend: []legend{},
	}
	for host, name := range x.Hosts {
		s.Lanes = append(s.Lanes, lane{name, shorten(name, labelCells), laneY(host)})
	}
	s.describeDots(d)
	s.placeDots(d)
	s.spread()
	s.placeArrows(x)
	s.addPartitions(d)
	s.addSpans(d)
	s.addCuts(d)
	return s
}

func (s *scene) describeDots(d *Diagram) {
	x := d.Execution
	told := make([]bool, len(x.Events)) // by the label on an arrow
	for _, m := range x.Messages {
		if m.Label != "" {
			told[m.Send] = told[m.Send] || strings.HasPrefix(x.Events[m.Send].Text, trace.SendText(m.Label, ""))
			if m.Receive != trace.None {
				told[m.Receive] = strings.HasPrefix(x.Events[m.Receive].Text, trace.ReceiveText(m.Label, ""))
			}
		}
	}
	// Long clocks would push the events apart, and nobody would read them.
	clocks := len(x.Events) > 0 && len(clockLabel(x, len(x.Events)-1)) <= labelCells
	for i, e := range x.Events {
		s.Dots[i] = dot{Host: e.Host}
		if clocks {
			s.Dots[i].Clock = clockLabel(x, i)
		}
		if !told[i] {
			s.Dots[i].Caption = wrap(e.Text, captionCells, 2)
		}
	}
	for _, span := range d.Spans {
		if span.Kind == Down {
			s.Dots[span.From].Crash = true
		}
	}
}

// reach is how far a dot's words extend to either side.
func (d dot) reach() int {
	width := max(eventGap, textWidth(d.Clock, 10)+8)
	for _, line := range d.Caption {
		width = max(width, textWidth(line, 12)+10)
	}
	return width / 2
}

// placeDots puts each event as far left as its words and its causes allow, but
// not left of an earlier event: what overlaps in the picture did so in the run.
func (s *scene) placeDots(d *Diagram) {
	x := d.Execution
	lead := make([]int, len(x.Events)+1) // the least distance from the event before
	trail := make([]int, len(x.Events))  // room needed on the lane after the event
	for _, span := range d.Spans {
		trail[span.From] = max(trail[span.From], textWidth(shorten(span.Label, labelCells), 11)+20)
		lead[span.From] = eventGap / 2
		if span.To != trace.None {
			lead[span.To] = eventGap / 2
		}
	}
	for _, p := range d.Partitions {
		lead[p.From] = eventGap
		if p.To != trace.None {
			lead[p.To] = eventGap
		}
	}
	senders := make([][]int, len(x.Events))
	for _, m := range x.Messages {
		if m.Receive != trace.None {
			senders[m.Receive] = append(senders[m.Receive], m.Send)
		}
	}
	free := make([]int, len(x.Hosts)) // where each lane's words end
	at, right := sideMargin, 4*sideMargin
	for i := range s.Dots {
		dot := &s.Dots[i]
		reach := dot.reach()
		at = max(at+lead[i], free[dot.Host]+reach)
		for _, send := range senders[i] {
			at = max(at, s.Dots[send].X+flight)
		}
		dot.X, free[dot.Host] = at, at+max(reach, trail[i])
		right = max(right, free[dot.Host])
	}
	s.Width = right + sideMargin
}

// spread stretches a short run towards the shape of a slide, which parts its arrows.
func (s *scene) spread() {
	width := min(2*s.Width, s.Height*5/2, 1200)
	if width <= s.Width {
		return
	}
	for i := range s.Dots {
		s.Dots[i].X = s.Dots[i].X * width / s.Width
	}
	s.Width = width
}

func (s *scene) placeArrows(x *trace.Execution) {
	kinds := map[string]int{}
	taken := map[int][][2]int{} // by height, the stretches that labels fill
	unarrived := map[[2]int]int{}
	for i, m := range x.Messages {
		a := arrow{Send: m.Send, Receive: m.Receive, Lost: m.Lost, Label: shorten(m.Label, labelCells)}
		start := [2]int{s.Dots[m.Send].X, laneY(m.From)}
		if m.Receive != trace.None {
			a.End = [2]int{s.Dots[m.Receive].X, laneY(m.To)}
		} else { // it stops short of the lane that it was meant for
			link := [2]int{m.Send, m.To}
			a.End = [2]int{start[0] + flight + eventGap*unarrived[link], laneY(m.To) - 26}
			if m.To < m.From {
				a.End[1] = laneY(m.To) + 30
			}
			unarrived[link]++
			s.Width = max(s.Width, a.End[0]+sideMargin)
		}
		if a.Label != "" {
			a.Colour = s.colourOf(a.Label, kinds)
			a.Box = placeLabel(taken, m, start, a.End, textWidth(a.Label, 11)+12)
		}
		s.Arrows[i] = a
	}
	if slices.ContainsFunc(s.Arrows, func(a arrow) bool { return a.Lost }) {
		s.Legend = append(s.Legend, legend{"lost", "lost message"})
	}
}

// colourOf gives one colour to all labels that start with the same word.
func (s *scene) colourOf(label string, kinds map[string]int) int {
	if end := strings.IndexFunc(label, func(r rune) bool { return !unicode.IsLetter(r) && r != '_' }); end >= 0 {
		label = label[:end]
	}
	if _, ok := kinds[label]; !ok {
		kinds[label] = len(kinds) % colours
	}
	return kinds[label]
}

// placeLabel finds a place on an arrow that no other label covers. Labels sit
// in three rows between each pair of lanes, clear of the events' own words.
func placeLabel(taken map[int][][2]int, m trace.Message, start, end [2]int, width int) []int {
	const recent = 32 // labels further back in a row have been left behind
	try := func(x, y int) bool {
		row := taken[y]
		stretch := [2]int{x - width/2 - 2, x + width/2 + 2}
		for _, other := range row[max(0, len(row)-recent):] {
			if stretch[0] < other[1] && other[0] < stretch[1] {
				return false
			}
		}
		taken[y] = append(row, stretch)
		return true
	}
	if m.From == m.To {
		if x, y := (start[0]+end[0])/2, start[1]-laneGap/2+labelHeight-2; try(x, y) {
			return []int{x, y, width}
		}
		return nil
	}
	gaps := max(m.From, m.To) - min(m.From, m.To)
	for n := range min(gaps, 4) { // from the receiver back, where the arrows of a multicast have parted
		above := m.To - 1 - n
		if m.To < m.From {
			above = m.To + n
		}
		for _, row := range []int{0, -1, 1} {
			y := laneY(above) + laneGap/2 - 3 + row*(labelHeight+1)
			x := start[0] + (end[0]-start[0])*(y-start[1])/(end[1]-start[1])
			if clearOfEnd := m.Receive != trace.None || max(y-end[1], end[1]-y) > labelHeight; clearOfEnd && try(x, y) {
				return []int{x, y, width}
			}
		}
	}
	return nil
}
