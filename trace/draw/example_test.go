package draw_test

import (
	"log"
	"os"

	"github.com/takt/takt/trace"
	"github.com/takt/takt/trace/draw"
)

func Example() {
	const client, server = 0, 1
	b := trace.NewBuilder("client", "server")
	b.Deliver(b.Send(client, server, 0, "REQUEST"), 1)
	b.Deliver(b.Send(server, client, 1, "GRANT"), 2)
	enter := b.Event(client, 2, "enter")
	crash := b.Event(server, 3, "crash")
	exit := b.Event(client, 4, "exit")
	b.Drop(b.Send(client, server, 4, "RELEASE"))

	d := draw.Diagram{Execution: b.Execution(), Spans: []draw.Span{
		{Kind: draw.Critical, From: enter, To: exit},
		{Kind: draw.Down, From: crash, To: trace.None},
	}}
	if err := d.Text(os.Stdout); err != nil { // or d.HTML, or d.SVG
		log.Fatal(err)
	}
	// Output:
	// client  server
	// ●       │       [1 0]  send REQUEST to server
	// ├──────▶●       [1 1]  receive REQUEST from client
	// │       ●       [1 2]  send GRANT to client
	// ●◀──────┤       [2 2]  receive GRANT from server
	// ●       │       [3 2]  enter
	// █       ✕       [1 3]  crash
	// ●               [4 2]  exit
	// ●               [5 2]  send RELEASE to server
	// ├──────✕        RELEASE to server is lost
}

func ExampleGraph() {
	g := draw.Graph{Nodes: []string{"T1", "T2", "T3"}, Edges: []draw.Edge{
		{From: 0, To: 1, Label: "r1(x) w2(x)", Flagged: true},
		{From: 1, To: 0, Label: "w2(x) w1(x)", Flagged: true},
		{From: 0, To: 2, Label: "w1(x) r3(x)"},
	}}
	if err := g.Text(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	//   T1 ══▶ T2  r1(x) w2(x)
	//   T2 ══▶ T1  w2(x) w1(x)
	//   T1 ──▶ T3  w1(x) r3(x)
}
