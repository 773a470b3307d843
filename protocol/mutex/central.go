package mutex

import (
	"slices"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/protocol"
)

// central asks one coordinator, which grants each lock in the order of arrival.
type central struct {
	process
	coordinator protocol.ID
	requests    map[string]request
	queues      map[string][]ticket // at the coordinator; the first of each holds the lock
}

// ticket names a request of another process.
type ticket struct {
	from protocol.ID
	time clock.Lamport
}

func newCentral(p process, c Config) *central {
	m := &central{process: p, coordinator: c.Coordinator, requests: map[string]request{}, queues: map[string][]ticket{}}
	for name, holder := range c.Held {
		if holder == m.self {
			m.requests[name] = request{state: Held}
		}
		if m.coordinator == m.self {
			m.queues[name] = []ticket{{from: holder}}
		}
	}
	return m
}

func (c *central) Acquire(env Env, name string) { c.want(env, name, Request) }
func (c *central) Try(env Env, name string)     { c.want(env, name, Try) }

func (c *central) want(env Env, name string, ask Kind) {
	c.requests[name] = request{Wanted, c.clock.Tick()}
	env.Send(c.coordinator, Message{Kind: ask, Name: name, Time: c.clock})
}

func (c *central) Release(env Env, name string) {
	if c.State(name) != Released {
		delete(c.requests, name)
		env.Send(c.coordinator, Message{Kind: Release, Name: name})
	}
}

func (c *central) Receive(env Env, from protocol.ID, m Message) {
	switch {
	case m.Kind == Request || m.Kind == Try:
		c.enqueue(env, from, m)
	case m.Kind == Release:
		c.dequeue(env, from, m.Name)
	case !c.requests[m.Name].answeredBy(m):
	case m.Kind == OK:
		c.requests[m.Name] = request{state: Held}
		c.events.Emit(Event{Name: m.Name, Token: m.Fence})
	case m.Kind == Busy:
		delete(c.requests, m.Name)
		c.events.Emit(Event{Name: m.Name, Busy: true})
	}
}

func (c *central) enqueue(env Env, from protocol.ID, m Message) {
	queue := c.queues[m.Name]
	if m.Kind == Try && len(queue) > 0 {
		env.Send(from, Message{Kind: Busy, Name: m.Name, Time: m.Time})
		return
	}
	c.queues[m.Name] = append(queue, ticket{from, m.Time})
	if len(queue) == 0 {
		c.grant(env, m.Name)
	}
}

func (c *central) dequeue(env Env, from protocol.ID, name string) {
	queue := c.queues[name]
	switch i := slices.IndexFunc(queue, func(t ticket) bool { return t.from == from }); {
	case i < 0:
	case len(queue) == 1:
		delete(c.queues, name)
	default:
		c.queues[name] = slices.Delete(queue, i, i+1)
		if i == 0 {
			c.grant(env, name)
		}
	}
}

func (c *central) grant(env Env, name string) {
	first := c.queues[name][0]
	c.token++
	env.Send(first.from, Message{Kind: OK, Name: name, Time: first.time, Fence: c.token})
}

func (c *central) State(name string) State { return c.requests[name].state }

func (c *central) Awaited(name string) []protocol.ID {
	if c.State(name) != Wanted {
		return nil
	}
	return []protocol.ID{c.coordinator}
}
