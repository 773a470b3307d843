package sim_test

import (
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
)

// caller repeats its question to process 1 until it is answered.
type caller struct{ answered bool }

func (c *caller) Receive(env protocol.Env[string], _ protocol.ID, m string) {
	switch {
	case m == "ping":
		env.Send(0, "pong")
	case m == "pong":
		c.answered = true
	case !c.answered:
		env.Send(1, "ping")
		env.After(time.Second, "retry")
	}
}

func Example() {
	w := sim.New[string](1, sim.Network{MinDelay: 10 * time.Millisecond})
	client := &caller{}
	w.Add("client", func(env protocol.Env[string]) protocol.Machine[string] {
		env.After(0, "retry")
		return client
	})
	server := w.Add("server", func(protocol.Env[string]) protocol.Machine[string] { return &caller{} })

	w.Crash(server)
	w.After(2500*time.Millisecond, func() { w.Restart(server) })
	if w.RunUntil(time.Minute, func() bool { return client.answered }) {
		fmt.Println("answered at", w.Now(), "after", w.Stats().Messages, "messages")
	}
	// Output: answered at 3.02s after 5 messages
}
