package server

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/coordinator"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol"
)

// node runs the coordinator's machine in real time.
type node struct {
	server   *Server
	host     *host.Host[coordinator.Message]
	ops      chan operation // holds the one that is in flight
	reign    atomic.Pointer[reign]
	visitors []visitor

	// These belong to the host's steps.
	machine   *coordinator.Machine
	clients   map[protocol.ID]outlet
	lastID    protocol.ID
	nominated context.Context // ends when the nomination changes
	renominee context.CancelFunc
}

type operation struct {
	ctx context.Context
	op  journal.Op
}

// outlet takes the machine's messages for one stream or call, without blocking.
type outlet func(coordinator.Message)

// reign is who coordinates, as far as this server knows. Its context ends when that changes.
type reign struct {
	context.Context
	end         context.CancelFunc
	coordinator *api.Takeover
	here        bool
}

func newNode(s *Server) *node {
	n := &node{server: s, ops: make(chan operation, 1), clients: map[protocol.ID]outlet{}}
	n.nominated, n.renominee = context.WithCancel(context.Background())
	n.setReign(nil, false)
	var sites []string
	n.visitors, sites = newVisitors(s.config.Sites)
	limits := coordinator.Limits{Leases: s.config.MaxLeases, Requests: s.config.MaxLocks, StoreBytes: s.config.MaxStoreBytes}
	n.host = host.New(0, n, n)
	n.host.Do(func(env coordinator.Env) {
		n.machine = coordinator.New(env, coordinator.Config{
			Address: s.config.Advertise, MaxTTL: s.config.MaxTTL, Limits: limits,
			Sites: sites, RecoverAfter: s.config.RecoverAfter,
			Wall: func() int64 { return time.Now().UnixMicro() },
		})
	})
	return n
}

func (n *node) Receive(env coordinator.Env, from protocol.ID, m coordinator.Message) {
	n.machine.Receive(env, from, m)
}

func (n *node) Send(to protocol.ID, m coordinator.Message) {
	if to == coordinator.Engine {
		n.ops <- operation{n.nominated, *m.Op}
	} else if m.Errand != nil {
		n.visitors[coordinator.SiteIndex(to)].errands.Put(m.Errand)
	} else if out := n.clients[to]; out != nil {
		out(m)
	}
}

func (n *node) AfterStep(coordinator.Env) {
	latest, here, last := n.machine.Coordinator(), n.machine.Coordinating(), n.reign.Load()
	if latest != last.coordinator || here != last.here {
		n.setReign(latest, here)
		last.end()
		switch log := n.server.config.Logger; {
		case here:
			log.Info("coordinating", "epoch", latest.Epoch)
		case last.here:
			log.Info("no longer coordinating", "epoch", last.coordinator.Epoch)
		case latest.Address != "" && latest.Address != n.server.config.Advertise:
			log.Info("standing by", "coordinator", latest.Address, "epoch", latest.Epoch)
		}
	}
	if err := n.machine.Err(); err != nil {
		n.server.end(err)
	}
}

func (n *node) setReign(coordinator *api.Takeover, here bool) {
	ctx, end := context.WithCancel(context.Background())
	n.reign.Store(&reign{ctx, end, coordinator, here})
}

// nominate also abandons the operation in flight, which the change may have left hanging.
func (n *node) nominate(nominated bool) {
	n.host.Do(func(env coordinator.Env) {
		n.renominee()
		n.nominated, n.renominee = context.WithCancel(context.Background())
		n.machine.Nominate(env, nominated)
	})
}

// work performs the machine's operations until ctx ends.
func (n *node) work(ctx context.Context) {
	for {
		select {
		case o := <-n.ops:
			n.host.Deliver(coordinator.Engine, coordinator.Message{Result: n.server.engine.Perform(o.ctx, o.op)})
		case <-ctx.Done():
			return
		}
	}
}

// attach gives a stream or a call its ID, and begins it. The caller must detach it.
func (n *node) attach(out outlet, begin func(coordinator.Env, protocol.ID)) (id protocol.ID, ok bool) {
	ok = n.host.Do(func(env coordinator.Env) {
		n.lastID++
		id, n.clients[n.lastID] = n.lastID, out
		begin(env, id)
	})
	return id, ok
}

func (n *node) detach(id protocol.ID) {
	n.host.Do(func(env coordinator.Env) {
		delete(n.clients, id)
		n.machine.Closed(env, id)
	})
}

// stop leaves the tables as a crash would, so that the waiters keep their places.
func (n *node) stop() {
	n.host.Stop()
	n.renominee()
	n.reign.Load().end()
	for _, out := range n.clients {
		out(coordinator.Message{Hangup: true})
	}
}
