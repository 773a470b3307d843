package timesync_test

import (
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/timesync"
	"github.com/takt/takt/sim"
)

// A follower of three sources outvotes the one that is a minute fast.
func Example() {
	type machine = protocol.Machine[timesync.Message]
	w := sim.New[timesync.Message](1, sim.Network{MinDelay: time.Millisecond, MaxDelay: time.Millisecond})
	var sources []protocol.ID
	for _, offset := range []time.Duration{time.Hour, time.Hour + time.Minute, time.Hour} {
		sources = append(sources, w.Add("source", func(timesync.Env) machine { return &timesync.Source{Offset: offset} }))
	}
	var f *timesync.Follower
	w.Add("follower", func(env timesync.Env) machine {
		f = timesync.NewFollower(env, timesync.Config{}, sources...)
		return f
	})
	_ = w.Run(time.Second)

	for round := range f.Rounds.Drain {
		for _, p := range round.Peers {
			fmt.Println(p.ID, p.Verdict)
		}
	}
	r := f.Clock.Read(w.Now())
	fmt.Println(r.Time.Round(time.Millisecond), "±", r.Bound().Round(100*time.Microsecond))
	// Output:
	// 0 agrees
	// 1 liar
	// 2 agrees
	// 1h0m1s ± 1.2ms
}
