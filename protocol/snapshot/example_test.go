package snapshot_test

import (
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/snapshot"
	"github.com/takt/takt/sim"
)

// One process gathers the balances of two.
func Example() {
	type message = snapshot.Message[int, int]
	members, balances := []protocol.ID{0, 1}, []int{70, 30}
	w := sim.New[message](1, sim.Network{MaxDelay: time.Millisecond})
	machines := make([]*snapshot.Machine[int, int], len(members))
	for _, id := range members {
		machines[id] = snapshot.New[int, int](id, members, false)
		w.Add(fmt.Sprint("p", id), func(protocol.Env[message]) protocol.Machine[message] { return machines[id] })
	}
	w.AfterStep = func(id protocol.ID) {
		for due := range machines[id].Due.Drain {
			machines[id].Record(w.Env(id), due, balances[id])
		}
	}
	w.Do(0, 0, func(env protocol.Env[message]) { machines[0].Start(env) })
	_ = w.Run(time.Second)

	for done := range machines[0].Done.Drain {
		fmt.Println(done.Parts[0].State, done.Parts[1].State)
	}
	// Output: 70 30
}
