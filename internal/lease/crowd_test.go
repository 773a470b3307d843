package lease

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol"
)

const crowdTTL = 10 * time.Second

// crowded is three servers, of which the first coordinates 10,000 clients, and one of those.
type crowded struct {
	switchboard
	t       *testing.T
	client  *Machine[int]
	streams map[uint64]protocol.ID // those that still carry anything
}

func (c *crowded) Send(to protocol.ID, m Message) {
	if m.Dial {
		c.streams[m.Stream] = to
		c.greet(m.Stream)
	} else if _, open := c.streams[m.Stream]; open && to == 0 && (m.Request.GetRenew() != nil || m.Request.GetReported() != nil) {
		renewed := &api.Renewed{ValidNs: api.Trusted(crowdTTL), PaceNs: int64(crowdTTL / 4), Crowd: 10_000}
		c.inbox = append(c.inbox, Message{Stream: m.Stream, Reply: &api.Reply{Id: m.Request.Id, Kind: &api.Reply_Renewed{Renewed: renewed}}})
	}
}

func (c *crowded) greet(stream uint64) {
	greeting := &api.Greeting{Epoch: 1, Coordinating: c.streams[stream] == 0}
	c.inbox = append(c.inbox, Message{Stream: stream, Reply: &api.Reply{Kind: &api.Reply_Greeting{Greeting: greeting}}})
}

func (c *crowded) restart(server protocol.ID) {
	for stream, to := range c.streams {
		if to == server {
			delete(c.streams, stream)
			c.inbox = append(c.inbox, Message{Stream: stream, Hangup: true})
		}
	}
}

// run fails if the lease ends meanwhile.
func (c *crowded) run(d time.Duration) {
	for end := c.now + d; c.now < end; c.now += time.Millisecond {
		for at, timer := range c.timer {
			if at <= c.now {
				delete(c.timer, at)
				c.inbox = append(c.inbox, timer)
			}
		}
		for ; len(c.inbox) > 0; c.inbox = c.inbox[1:] {
			c.client.Receive(c, 0, c.inbox[0])
		}
		for event := range c.client.Events.Drain {
			if event.Kind == Ended {
				c.t.Fatalf("the lease ended at %v: %v", c.now, event.Why)
			}
		}
	}
}

func inACrowd(t *testing.T, story func(*crowded)) {
	for seed := range uint64(20) {
		c := &crowded{switchboard: switchboard{timer: map[time.Duration]Message{}}, t: t, streams: map[uint64]protocol.ID{}}
		c.client = New[int](c, Config{Servers: 3, TTL: crowdTTL, Rand: rand.New(rand.NewPCG(seed, 1))})
		c.run(time.Second + time.Duration(seed)*crowdTTL/80)
		story(c)
	}
}

func TestInACrowdASilentStreamCostsNoLease(t *testing.T) {
	inACrowd(t, func(c *crowded) {
		clear(c.streams)
		c.run(2 * crowdTTL)
	})
}

func TestInACrowdAStandbyIsSoonDialledAgain(t *testing.T) {
	inACrowd(t, func(c *crowded) {
		c.restart(1)
		c.restart(2)
		c.run(crowdTTL/2 + time.Second)
		if len(c.client.Standbys()) == 0 {
			t.Fatal("nobody would tell the client of a new coordinator")
		}
	})
}
