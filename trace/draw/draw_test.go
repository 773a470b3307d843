package draw_test

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"
	"time"
	"unicode"

	"pgregory.net/rapid"

	"github.com/takt/takt/trace"
	"github.com/takt/takt/trace/draw"
)

// lesson is Ricart-Agrawala among three, with all that a diagram can show.
func lesson() *draw.Diagram {
	b := trace.NewBuilder("p0", "p1", "p2")
	var now time.Duration
	at := func() time.Duration { now += time.Millisecond; return now }
	multicast := func(from int, label string, to ...int) (messages []int) {
		at()
		for _, host := range to {
			messages = append(messages, b.Send(from, host, now, label))
		}
		return messages
	}
	x := b.Execution()
	first, second := multicast(0, "REQUEST 8", 1, 2), multicast(2, "REQUEST 12", 0, 1)
	b.Deliver(first[0], at())
	b.Deliver(second[0], at())
	b.Deliver(first[1], at())
	b.Deliver(b.Send(1, 0, at(), "OK"), at())
	b.Deliver(second[1], at())
	b.Deliver(b.Send(2, 0, at(), "OK"), at())
	enter := b.Event(0, at(), "enter")
	b.Deliver(b.Send(1, 2, at(), "OK"), at())
	crash := b.Event(1, at(), "crash")
	exit := b.Event(0, at(), "exit")
	split := len(x.Events)
	lost := b.Send(0, 2, at(), "OK")
	b.Drop(lost)
	stuck := b.Event(2, at(), "still waiting for p0")
	return &draw.Diagram{
		Title: "Ricart-Agrawala", Caption: "The lower stamp wins, and a lost OK blocks the other for ever.", Execution: x,
		Spans: []draw.Span{
			{Kind: draw.Waiting, From: 0, To: enter},
			{Kind: draw.Waiting, From: 1, To: trace.None},
			{Kind: draw.Critical, From: enter, To: exit, Label: "printer"},
			{Kind: draw.Down, From: crash, To: trace.None},
		},
		Partitions: []draw.Partition{{From: split, To: trace.None, Sides: [][]int{{0}}}},
		Cuts:       []draw.Cut{{At: trace.Cut{2, 1, 2}}},
		Findings:   []draw.Finding{{Text: "Liveness: p2 never enters.", Events: []int{stuck}, Messages: []int{lost}}},
	}
}

// chatter is a random execution among eight hosts.
func chatter(events int) *draw.Diagram {
	random := rand.New(rand.NewPCG(1, 2))
	b := trace.NewBuilder(strings.Fields("n0 n1 n2 n3 n4 n5 n6 n7")...)
	var flying []int
	for i := range events {
		if at := time.Duration(i) * time.Millisecond; len(flying) > random.IntN(8) {
			b.Deliver(flying[0], at)
			flying = flying[1:]
		} else {
			from := random.IntN(8)
			flying = append(flying, b.Send(from, (from+1+random.IntN(7))%8, at, fmt.Sprint([]string{"PUT", "GET", "ACK"}[i%3], " ", i)))
		}
	}
	return &draw.Diagram{Title: "Chatter", Execution: b.Execution()}
}

// saying puts the text in every place that takes any.
func saying(text string) (*draw.Diagram, *draw.Graph) {
	b := trace.NewBuilder(text, "b")
	b.Deliver(b.Send(0, 1, 0, text), 1)
	b.Deliver(b.Send(1, 1, 0, text), 1)
	b.Drop(b.Send(1, 0, 1, text))
	last := b.Event(0, 2, text)
	return &draw.Diagram{
			Title: text, Caption: text, Execution: b.Execution(),
			Spans:      []draw.Span{{Kind: draw.Leading, From: 0, To: last, Label: text}},
			Partitions: []draw.Partition{{From: 1, To: 2, Sides: [][]int{{0}}}},
			Cuts:       []draw.Cut{{At: trace.Cut{0, 1}, Label: text}},
			Findings:   []draw.Finding{{Text: text, Events: []int{last}}},
		}, &draw.Graph{
			Title: text, Caption: text, Nodes: []string{text, "b"}, Notes: []string{text},
			Edges: []draw.Edge{{From: 0, To: 1, Label: text}, {From: 1, To: 0}, {From: 1, To: 1}},
		}
}

const markup = `</script></style></text><img id=planted src=x>&amp;"'<!--`

func drawn(t rapid.TB, paint func(io.Writer) error) string {
	t.Helper()
	var out bytes.Buffer
	if err := paint(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestAnyTextStaysText(t *testing.T) {
	pieces := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{markup, "\x1b[2J", "\xff", "\uffff", "\u202e", "日本語", " ", "\n", "e\u0301"}))
	rapid.Check(t, func(t *rapid.T) {
		d, g := saying(strings.Join(rapid.SliceOfN(pieces, 0, 8).Draw(t, "text"), ""))
		for _, image := range []string{drawn(t, d.SVG), drawn(t, g.SVG)} {
			if strings.Contains(image, "<img") || strings.Contains(image, `d="MNaN`) {
				t.Fatal(image)
			}
			if err := xml.Unmarshal([]byte(image), new(struct{})); err != nil {
				t.Fatal(err)
			}
		}
		if text := drawn(t, d.Text) + drawn(t, g.Text); strings.ContainsFunc(text, func(r rune) bool { return r != '\n' && unicode.IsControl(r) }) {
			t.Fatalf("%q", text)
		}
	})
}

func TestTextShowsEverything(t *testing.T) {
	text := drawn(t, lesson().Text)
	for _, want := range []string{"█", "✕", "consistent cut", "partition: p0 | p1, p2", "OK to p2 is lost", "still waiting for p0  !1", "!1 Liveness"} {
		if !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

func TestTooLargeWritesNothing(t *testing.T) {
	d, g := chatter(draw.MaxStillEvents+1), &draw.Graph{Nodes: make([]string, draw.MaxGraphNodes+1)}
	many := make([]*draw.Diagram, draw.MaxPageEvents/draw.MaxStillEvents)
	for i := range many {
		many[i] = d
	}
	for i, paint := range []func(io.Writer) error{d.SVG, d.Text, g.SVG, g.HTML, func(w io.Writer) error { return draw.Page(w, many...) }} {
		var out bytes.Buffer
		if err := paint(&out); !errors.Is(err, draw.ErrTooLarge) || out.Len() > 0 {
			t.Errorf("picture %d: %v, with %d bytes written", i, err, out.Len())
		}
	}
}
