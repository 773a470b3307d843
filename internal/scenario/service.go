package scenario

import (
	"errors"
	"fmt"
	"time"

	"github.com/takt/takt/internal/lease"
	"github.com/takt/takt/internal/simcluster"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/trace/draw"
)

var serviceScenario = Scenario{
	Name: "service", About: "the real coordinator and clients share a lock while the coordinator crashes",
	Nodes: Size{"clients", 3, 3, 1, 50}, Rounds: Size{"grants to each client", 3, 3, 1, 1000},
	Variants: Variants{"mixed": "the clients use every kind of lock and leadership, at random"},
	Tolerant: "connections that retransmit; without it, each lost message breaks one",
	build:    service, slowest: 50 * time.Millisecond,
}

func service(s Settings) lab.Model {
	type (
		system = lab.System[simcluster.Message, protocol.Machine[simcluster.Message]]
		state  = lab.State[protocol.Machine[simcluster.Message]]
	)
	const servers, ttl, firstServer = 3, 2 * time.Second, 1
	names := append(append([]string{"etcd"}, lab.Numbered("server", servers+1)[1:]...), lab.Numbered("client", s.Nodes+1)[1:]...)
	s.Links.Drop = true
	return &system{
		Names: names, Links: s.Links, Sturdy: []protocol.ID{0}, Replicated: lab.IDs(servers + 1)[firstServer+1:],
		Script: []lab.Fault{{Kind: lab.Crash, Who: []protocol.ID{firstServer}, At: 300 * time.Millisecond, For: time.Second}},
		Window: 2 * ttl, Patience: time.Minute,
		Assemble: func(seed uint64, own *system, mark func(protocol.ID, draw.SpanKind, string)) *sim.World[simcluster.Message] {
			c := simcluster.New(seed, simcluster.Config{Servers: servers})
			c.Transfer(c.Servers[0], 0)
			c.Elect(100 * time.Millisecond)
			var grants []*int
			for _, name := range names[1+servers:] {
				if s.with("mixed") {
					grants = append(grants, &c.AddWorker(name, ttl, true).Grants)
				} else {
					grants = append(grants, takeTurns(c, c.AddClient(name, ttl), s.Rounds, mark))
				}
			}
			own.Properties = append(own.Properties,
				lab.Always("one holder at a time, in the order of arrival, with rising tokens", func(*state) error { return c.Err() }),
				lab.Eventually("every client is served, and some server coordinates", func(st *state) error {
					for i, client := range c.Clients {
						if st.Up[client.ID] && *grants[i] < s.Rounds {
							return st.Blamef(client.ID, "waits for grant %d", *grants[i]+1)
						}
					}
					if c.Coordinator() == nil {
						return errors.New("no server coordinates")
					}
					return nil
				}))
			own.Measure = func(*state) []lab.Figure {
				figures := []lab.Figure{number("grants", c.Grants())}
				if server := c.Coordinator(); server != nil {
					figures = append(figures, number("epoch at the end", int(server.Machine.Coordinator().Epoch)))
				}
				return figures
			}
			return c.World
		},
	}
}

// takeTurns makes a client hold one lock some number of times, and returns the count so far.
func takeTurns(c *simcluster.Cluster, client *simcluster.Client, turns int, mark func(protocol.ID, draw.SpanKind, string)) *int {
	const longest = 200 * time.Millisecond
	served := 0
	ask := func(lease.Env) {
		mark(client.ID, draw.Waiting, "want")
		hold, over := client.Lock(lockName), false
		end := func(text string) {
			if !over {
				over = true
				mark(client.ID, "", text)
				hold.Release()
				client.OnBoot()
			}
		}
		hold.OnEvent = func(e lease.Event[*simcluster.Hold]) {
			if e.Kind == lease.Refused || e.Kind == lease.Lost {
				end("give up: the lease has ended")
				return
			}
			mark(client.ID, draw.Critical, fmt.Sprint("enter with token ", hold.Token))
			client.Do(c.Between(0, longest), func(lease.Env) { served++; end("leave") })
		}
	}
	client.OnBoot = func() {
		if served < turns {
			client.Do(c.Between(0, longest), ask)
		}
	}
	client.OnBoot()
	return &served
}
