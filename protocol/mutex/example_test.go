package mutex_test

import (
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/mutex"
	"github.com/takt/takt/sim"
)

// Two processes ask for one lock, and each leaves a second after it has entered.
func Example() {
	config := mutex.Config{Algorithm: mutex.RicartAgrawala, Members: []protocol.ID{0, 1}}
	w := sim.New[mutex.Message](1, sim.Network{MaxDelay: time.Millisecond})
	machines := make([]mutex.Mutex, len(config.Members))
	for _, id := range config.Members {
		w.Add(fmt.Sprint("p", id), func(env mutex.Env) protocol.Machine[mutex.Message] {
			machines[id] = mutex.New(env, config)
			return machines[id]
		})
		w.Do(id, time.Duration(id)*10*time.Millisecond, func(env mutex.Env) { machines[id].Acquire(env, "printer") })
	}
	w.AfterStep = func(id protocol.ID) {
		for entry := range machines[id].Events().Drain {
			fmt.Println(w.Name(id), "enters at", w.Now().Round(time.Second))
			w.Do(id, time.Second, func(env mutex.Env) { machines[id].Release(env, entry.Name) })
		}
	}
	_ = w.Run(time.Minute)
	// Output:
	// p0 enters at 0s
	// p1 enters at 1s
}
