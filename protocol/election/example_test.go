package election_test

import (
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/sim"
)

// The best process has crashed, so the second best wins.
func Example() {
	config := election.Config{Algorithm: election.Bully, Members: []protocol.ID{0, 1, 2}, Timeout: 10 * time.Millisecond}
	w := sim.New[election.Message](1, sim.Network{MaxDelay: time.Millisecond})
	machines := make([]*election.Machine, len(config.Members))
	for _, id := range config.Members {
		machines[id] = election.New(id, config)
		w.Add(fmt.Sprint("p", id), func(election.Env) protocol.Machine[election.Message] { return machines[id] })
	}
	w.Crash(2)
	w.Do(0, 0, machines[0].Start)
	_ = w.Run(time.Second)

	fmt.Println(machines[0].Leader(), machines[1].Leader())
	// Output: 1 1
}
