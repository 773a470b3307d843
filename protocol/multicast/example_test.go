package multicast_test

import (
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/multicast"
	"github.com/takt/takt/sim"
)

// Two members send at once, and both deliver in the same order.
func Example() {
	type message = multicast.Message[string]
	config := multicast.Config{Order: multicast.Total, Members: []protocol.ID{0, 1}}
	w := sim.New[message](1, sim.Network{MinDelay: time.Millisecond, MaxDelay: time.Millisecond})
	var machines []*multicast.Machine[string]
	for id, update := range []string{"deposit", "interest"} {
		m := multicast.New[string](protocol.ID(id), config)
		machines = append(machines, m)
		w.Add(fmt.Sprint("p", id), func(protocol.Env[message]) protocol.Machine[message] { return m })
		w.Do(protocol.ID(id), 0, func(env protocol.Env[message]) { m.Multicast(env, update) })
	}
	_ = w.Run(time.Second)

	for id, m := range machines {
		for delivery := range m.Deliveries.Drain {
			fmt.Println(id, delivery.Payload)
		}
	}
	// Output:
	// 0 deposit
	// 0 interest
	// 1 deposit
	// 1 interest
}
