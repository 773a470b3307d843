package member_test

import (
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/sim"
)

// The peers of a fixed list agree on a view, and then one is granted a lock.
func Example() {
	list := []string{"a:7420", "b:7420", "c:7420"}
	w := sim.New[member.Message](1, sim.Network{MaxDelay: time.Millisecond})
	machines := make([]*member.Machine, len(list))
	for _, addr := range list {
		w.Add(addr, func(env member.Env) protocol.Machine[member.Message] {
			self := member.Peer{ID: env.Self(), Life: 1}
			machines[self.ID] = member.New(env, member.Config{Self: self, List: list, Lease: time.Second})
			return machines[self.ID]
		})
	}
	w.AfterStep = func(id protocol.ID) {
		for event := range machines[id].Events.Drain {
			if event.Kind == member.Granted {
				fmt.Println(w.Name(id), "holds the lock, in a view of", len(machines[id].Peers()))
			}
		}
	}
	w.Do(1, 0, func(env member.Env) { machines[1].Acquire(env, 1, "printer", false) })
	_ = w.Run(5 * time.Second)
	// Output: b:7420 holds the lock, in a view of 3
}
