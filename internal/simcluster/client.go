package simcluster

import (
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/lease"
	"github.com/takt/takt/protocol"
)

// Client hosts the machine of the Go client. Its methods may be called from anywhere,
// and take effect as its next step.
type Client struct {
	ID      protocol.ID
	Machine *lease.Machine[*Hold]
	// OnBoot, if set, runs after each restart.
	OnBoot func()

	cluster *Cluster
	term    *term
	streams map[uint64]*stream // by the number that the world knows them by
	numbers map[uint64]uint64  // the world's number of each of the machine's
}

type stream struct {
	connection
	number uint64 // the machine's
}

// Hold is a request of a Client, or a subscription.
type Hold struct {
	tenure
	Token uint64
	Why   *api.Failure // it was refused or lost
	// OnEvent, if set, is told of each change.
	OnEvent func(lease.Event[*Hold])

	client  *Client
	request lease.Request[*Hold]
}

// keepAlive stands in for TCP's and gRPC's, which find out that a connection is dead.
const keepAlive = time.Second

// AddClient starts a client, which may foresee the names that it will lock.
func (c *Cluster) AddClient(name string, ttl time.Duration, foreseen ...string) *Client {
	client := &Client{cluster: c}
	config := lease.Config{Servers: len(c.Servers), TTL: ttl, Host: name, Rand: c.Rand}
	if foreseen != nil {
		config.Foreseen = &api.Stake{Names: foreseen}
	}
	c.Clients = append(c.Clients, client)
	client.ID = c.Add(name, func(env Env) protocol.Machine[Message] {
		if client.term != nil {
			client.term.over = true
		}
		client.term, client.streams, client.numbers = &term{process: env.Self()}, map[uint64]*stream{}, map[uint64]uint64{}
		client.Machine = lease.New[*Hold](clientEnv{env, client}, config)
		after(env, keepAlive, client.ping)
		if client.OnBoot != nil {
			client.OnBoot()
		}
		return client
	})
	return client
}

func (c *Client) ping(env Env) {
	for _, number := range slices.Sorted(maps.Keys(c.streams)) {
		c.streams[number].send(env, Message{})
	}
	after(env, keepAlive, c.ping)
}

// Do runs op as a step of the client after d, unless it crashes first.
func (c *Client) Do(d time.Duration, op func(lease.Env)) {
	c.cluster.Do(c.ID, d, func(env Env) {
		op(clientEnv{env, c})
		c.drain()
	})
}

// Lock asks for an exclusive lock.
func (c *Client) Lock(name string) *Hold { return c.Acquire(&api.Stake{Names: []string{name}}, 0) }

// Acquire asks for any lock.
func (c *Client) Acquire(stake *api.Stake, grace time.Duration) *Hold {
	h := &Hold{client: c}
	h.request = lease.Request[*Hold]{Owner: h, Stake: stake, Grace: grace}
	c.Do(0, func(env lease.Env) {
		c.Machine.Acquire(env, &h.request)
		c.drain() // the lease may just have been found lost
		c.cluster.judge.asked(&h.tenure, c.term, stake)
	})
	return h
}

// Observe subscribes to the holders of a name.
func (c *Client) Observe(space api.Space, name string, onChange func(*api.Holders)) {
	h := &Hold{OnEvent: func(e lease.Event[*Hold]) { onChange(e.Holders) }}
	c.Do(0, func(env lease.Env) { c.Machine.Observe(env, h, &api.Observe{Space: space, Name: name}) })
}

// Close frees everything.
func (c *Client) Close() {
	c.Do(0, func(env lease.Env) {
		c.term.over = true
		c.Machine.Close(env)
	})
}

// Release unlocks, or stops waiting.
func (h *Hold) Release() { h.client.Do(0, h.release) }

func (h *Hold) release(env lease.Env) {
	h.over = true
	h.client.Machine.Release(env, &h.request)
}

// Downgrade makes the lock shared.
func (h *Hold) Downgrade() {
	h.client.Do(0, func(env lease.Env) {
		h.shared = true
		h.client.Machine.Downgrade(env, &h.request)
	})
}

// Receive implements [protocol.Machine].
func (c *Client) Receive(outer Env, from protocol.ID, m Message) {
	defer c.drain()
	if m.timer != nil {
		m.timer(outer)
		return
	}
	st := c.streams[m.Stream]
	if st == nil {
		return
	}
	switch next, broken := st.accept(m); {
	case broken:
		c.hangUp(outer, st)
		c.Machine.Receive(clientEnv{outer, c}, from, lease.Message{Stream: st.number, Hangup: true})
	case next && m.Reply != nil:
		c.Machine.Receive(clientEnv{outer, c}, from, lease.Message{Stream: st.number, Reply: m.Reply})
		if m.Reply.GetQueued() != nil {
			for r := range c.Machine.Requests {
				if r.Ticket() != 0 {
					c.cluster.judge.queued(&r.Owner.tenure)
				}
			}
		}
	}
}

func (c *Client) hangUp(env Env, st *stream) {
	st.send(env, Message{Hangup: true})
	delete(c.streams, st.stream)
}

func (c *Client) drain() {
	for event := range c.Machine.Events.Drain {
		h := event.Owner
		switch event.Kind {
		case lease.Renewed:
			c.term.deadline = c.Machine.Deadline()
		case lease.Ended:
			c.term = &term{process: c.ID} // the old one's holders may go on until its deadline
		case lease.Granted:
			h.Token = event.Token
			c.cluster.judge.granted(&h.tenure, event.Token, h.request.Since())
		case lease.Refused, lease.Lost:
			// A holder with a grace may work on until it releases.
			h.Why, h.over = event.Why, h.over || h.Token == 0 || h.request.Grace == 0
		}
		if h != nil && h.OnEvent != nil {
			h.OnEvent(event)
		}
	}
}

type clientEnv struct {
	Env
	client *Client
}

func (e clientEnv) After(d time.Duration, m lease.Message) {
	after(e.Env, d, func(Env) { e.client.Machine.Receive(e, e.Self(), m) })
}

func (e clientEnv) Send(to protocol.ID, m lease.Message) {
	c, cluster := e.client, e.client.cluster
	if m.Dial {
		server := cluster.Servers[to]
		if m.Relay {
			server = cluster.coordinatorKnownTo(server)
		}
		cluster.streams++
		c.numbers[m.Stream] = cluster.streams
		c.streams[cluster.streams] = &stream{connection{peer: server.ID, stream: cluster.streams}, m.Stream}
	}
	switch st := c.streams[c.numbers[m.Stream]]; {
	case st == nil:
	case m.Hangup:
		c.hangUp(e.Env, st)
	default:
		st.send(e.Env, Message{Dial: m.Dial, Request: m.Request})
	}
}

// coordinatorKnownTo is where s would relay a stream to. The simulator skips the hop.
func (c *Cluster) coordinatorKnownTo(s *Server) *Server {
	for _, other := range c.Servers {
		if c.Name(other.ID) == s.Machine.Coordinator().GetAddress() {
			return other
		}
	}
	return s
}
