package draw

import "github.com/takt/takt/trace"

func (s *scene) add(kind, class string, points ...int) {
	s.Shapes = append(s.Shapes, shape{Kind: kind, Class: class, Points: points})
}

func (s *scene) addText(class, text string, x, y int) {
	s.Shapes = append(s.Shapes, shape{"text", class, []int{x, y}, text})
}

func (s *scene) addSpans(d *Diagram) {
	for _, k := range spanKinds {
		before := len(s.Shapes)
		for _, span := range d.Spans {
			if span.Kind != k.kind {
				continue
			}
			from, right := s.Dots[span.From], s.Width
			if span.To != trace.None {
				right = s.Dots[span.To].X
			}
			y := laneY(from.Host)
			s.add("rect", "span "+string(k.kind), from.X, y-9, right, y+9)
			if span.Label != "" {
				s.addText("span-label", shorten(span.Label, labelCells), from.X+13, y+4)
			}
		}
		if len(s.Shapes) > before {
			s.Legend = append(s.Legend, legend{"span " + string(k.kind), k.meaning})
		}
	}
}

// between returns a place after so many events and before the next.
func (s *scene) between(events int) int {
	if events == trace.None {
		return s.Width
	}
	if events == len(s.Dots) {
		return s.Width - sideMargin
	}
	return s.Dots[events].X - eventGap/2
}

func (s *scene) addPartitions(d *Diagram) {
	for _, p := range d.Partitions {
		left, right := s.between(p.From), s.between(p.To)
		if p.From == p.To { // nothing happened during it
			left -= eventGap / 4
		}
		s.add("rect", "partition", left, 22, right, s.Height-8)
		sides := d.sides(p)
		for host := 1; host < len(sides); host++ {
			if y := laneY(host) - laneGap/2; sides[host] != sides[host-1] {
				s.add("line", "rift", left, y, right, y)
			}
		}
		s.addText("partition-label", shorten(d.partitionLabel(p), max(12, (right-left-12)/6)), left+8, 38)
	}
	if len(d.Partitions) > 0 {
		s.Legend = append(s.Legend, legend{"partition", "partition"})
	}
}

// addCuts draws each cut as straight as the events on either side of it allow.
func (s *scene) addCuts(d *Diagram) {
	x := d.Execution
	for n, c := range d.Cuts {
		straight := sideMargin / 2
		for host, count := range c.At {
			if count > 0 {
				straight = max(straight, s.Dots[x.Timeline(host)[count-1]].X+eventGap/2)
			}
		}
		var points []int
		for host, count := range c.At {
			at := straight
			if line := x.Timeline(host); count < len(line) {
				at = min(at, s.Dots[line[count]].X-eventGap/2)
			}
			points = append(points, at, laneY(host)-30, at, laneY(host)+30)
		}
		label, consistent := d.judge(c)
		class := "inconsistent"
		if consistent {
			class = "consistent"
		}
		points[1] = 20 + n%2*16
		s.add("line", "cut "+class, points...)
		label = shorten(label, 3*labelCells)
		s.addText("cut-label "+class, label, max(4, points[0]-textWidth(label, 12)/2), points[1]-5)
		s.Width = max(s.Width, points[0]+textWidth(label, 12))
	}
}
