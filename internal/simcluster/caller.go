package simcluster

import (
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol"
)

// Caller is a client that makes unary calls, as one that uses curl does.
type Caller struct {
	ID protocol.ID

	cluster *Cluster
	calls   map[uint64]*call
}

type call struct {
	connection
	then func(Env, *api.Reply)
}

// AddCaller starts a caller.
func (c *Cluster) AddCaller(name string) *Caller {
	caller := &Caller{cluster: c, calls: map[uint64]*call{}}
	caller.ID = c.Add(name, func(Env) protocol.Machine[Message] { return caller })
	c.Callers = append(c.Callers, caller)
	return caller
}

// CallOnce asks one server. then gets nil if that hangs up, or says nothing for timeout,
// and is also told when the request was sent, by the caller's clock.
func (c *Caller) CallOnce(s *Server, request *api.Request, timeout time.Duration, then func(reply *api.Reply, sent time.Duration)) {
	c.cluster.Do(c.ID, 0, func(env Env) {
		c.cluster.streams++
		sent := env.Now()
		call := &call{connection{peer: s.ID, stream: c.cluster.streams}, func(_ Env, reply *api.Reply) { then(reply, sent) }}
		c.calls[call.stream] = call
		call.send(env, Message{Call: true, Request: request})
		after(env, timeout, func(env Env) { c.finish(env, call, nil) })
	})
}

// Call asks servers at random until one answers.
func (c *Caller) Call(request *api.Request, then func(reply *api.Reply, sent time.Duration)) {
	cluster := c.cluster
	timeout := time.Duration(request.GetPlainLock().GetWaitNs()) + opTimeout
	c.CallOnce(cluster.Servers[cluster.Rand.IntN(len(cluster.Servers))], request, timeout, func(reply *api.Reply, sent time.Duration) {
		if reply != nil {
			then(reply, sent)
		} else {
			cluster.After(10*time.Millisecond, func() { c.Call(request, then) })
		}
	})
}

// Receive implements [protocol.Machine].
func (c *Caller) Receive(env Env, _ protocol.ID, m Message) {
	if m.timer != nil {
		m.timer(env)
	} else if call := c.calls[m.Stream]; call != nil {
		c.finish(env, call, m.Reply)
	}
}

func (c *Caller) finish(env Env, call *call, reply *api.Reply) {
	if c.calls[call.stream] != nil {
		delete(c.calls, call.stream)
		if reply == nil {
			call.send(env, Message{Hangup: true})
		}
		call.then(env, reply)
	}
}

// PlainHold is a lock that a Caller has asked for, on a lease of its own.
type PlainHold struct {
	tenure
	Token uint64
	Why   *api.Failure // it was refused, or its last renewal was

	caller *Caller
	lease  uint64
	call   *api.Request
}

// Lock asks for a lock, and calls then, if set, with the outcome.
func (c *Caller) Lock(stake *api.Stake, ttl, wait time.Duration, then func(*PlainHold)) *PlainHold {
	cluster := c.cluster
	h := &PlainHold{caller: c}
	h.call = &api.Request{Id: cluster.Rand.Uint64(), Kind: &api.Request_PlainLock{PlainLock: &api.PlainLock{
		Lease: &api.Lease{Id: cluster.Rand.Uint64(), TtlNs: int64(ttl)}, Opens: true, Stake: stake, WaitNs: int64(wait),
	}}}
	cluster.judge.asked(&h.tenure, &term{process: c.ID}, stake)
	c.Call(h.call, func(reply *api.Reply, sent time.Duration) {
		if granted := reply.GetGranted(); granted != nil {
			h.Token, h.lease, h.term.deadline = granted.Token, granted.Lease, sent+time.Duration(granted.ValidNs)
			cluster.judge.granted(&h.tenure, h.Token, granted.SinceUnixUs)
		} else {
			h.Why, h.over = reply.GetFailure(), true
		}
		if then != nil {
			then(h)
		}
	})
	return h
}

// Renew extends the lease. Unlike the Go client, the caller believes a renewal however late.
func (h *PlainHold) Renew() {
	h.caller.Call(&api.Request{Kind: &api.Request_PlainRenew{PlainRenew: h.lease}}, func(reply *api.Reply, sent time.Duration) {
		if h.Why = reply.GetFailure(); h.Why == nil {
			h.term.deadline = max(h.term.deadline, sent+time.Duration(reply.GetRenewed().ValidNs))
			h.caller.cluster.judge.checkExclusion(&h.tenure)
		}
	})
}

// Unlock gives the lock back, and calls then once that is confirmed.
func (h *PlainHold) Unlock(then func()) {
	h.over = true
	unlock := &api.Request{Kind: &api.Request_PlainUnlock{PlainUnlock: &api.PlainGrant{Lease: h.lease, Token: h.Token}}}
	h.caller.Call(unlock, func(*api.Reply, time.Duration) { then() })
}
