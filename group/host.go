package group

import (
	"errors"
	"sync"

	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/mesh"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
)

func linkTo(p member.Peer) mesh.Peer { return mesh.Peer{ID: int(p.ID), Life: p.Life, Addr: p.Addr} }

// effects is the Group as its host sees it.
type effects Group

// Receive takes the machine's timers and its messages to itself.
func (e *effects) Receive(env member.Env, from protocol.ID, m member.Message) {
	e.machine.Deadline = (*Group)(e).deadline()
	e.machine.Receive(env, from, m)
}

// Send is the one way out for a message.
func (e *effects) Send(to protocol.ID, m member.Message) {
	var (
		peer  member.Peer
		known bool
	)
	if e.machine != nil {
		peer, known = e.machine.Peer(to)
	} else { // it is greeting a fixed list as it starts
		peer, known = member.Peer{ID: to, Addr: e.config.Peers[to]}, true
	}
	if !known {
		return
	}
	e.frame = encode(e.config.stamp(e.frame[:0], &m, peer.Addr), &m)
	e.links.Send(linkTo(peer), e.frame, m.Expendable())
	e.sent.Add(1)
	if cap(e.frame) > window {
		e.frame = nil
	}
}

func (e *effects) AfterStep(member.Env) {
	g := (*Group)(e)
	g.takeEvents()
	if g.machine.Readable() {
		select {
		case g.readable <- struct{}{}:
		default:
		}
	}
}

func (g *Group) takeEvents() {
	for e := range g.machine.Events.Drain {
		switch e.Kind {
		case member.Granted, member.Busy, member.Extended, member.Lapsed, member.Challenged:
			g.holds[e.Ticket].handle(e)
		case member.Recorded:
			g.snapshots[e.Ticket] <- e.Snapshot
			delete(g.snapshots, e.Ticket)
		case member.Proposed:
			var ids []int
			for _, p := range g.machine.Peers() {
				ids = append(ids, int(p.ID))
			}
			g.links.Keep(ids)
		case member.Installed:
			g.view = viewOf(*e.View)
			g.announceProgress()
		case member.Credited:
			g.announceProgress()
		case member.Unreachable:
			go g.report(e.Peer)
		case member.Timed:
			g.clock.Show(g.machine.Clock())
		case member.Replaced:
			g.failInStep(errReplaced)
		case member.StateTooBig:
			g.failInStep(grant.Errorf(grant.ErrOverLimit, "the group's state is over %d MiB, which is too much to hand to a new member", member.MaxState>>20))
		}
	}
}

var errReplaced = grant.Errorf(grant.ErrLost, "the peers know a process at this address that started later; stop that one, or see whether this machine's clock was set back")

func (g *Group) announceProgress() {
	if g.progress != nil {
		close(g.progress)
		g.progress = nil
	}
}

// arrivals is the Group as its links see it.
type arrivals Group

var batches = sync.Pool{New: func() any { return new([]member.Message) }}

// Receive is the one way in for a message. A batch is one step, so that one
// acknowledgement covers it.
func (a *arrivals) Receive(from mesh.Peer, frames [][]byte) error {
	pooled := batches.Get().(*[]member.Message)
	batch := append((*pooled)[:0], make([]member.Message, len(frames))...)
	defer func() {
		clear(batch)
		*pooled = batch
		batches.Put(pooled)
	}()
	for i, frame := range frames {
		_, message := cutStamp(frame)
		if err := decode(message, &batch[i]); err != nil {
			a.config.Logger.Warn("takt: dropped a connection", "group", a.config.Name, "peer", from.Addr, "cause", err)
			return err
		}
	}
	id := protocol.ID(from.ID)
	a.host.Do(func(env member.Env) {
		if latest, _ := a.machine.Peer(id); latest.Life > from.Life {
			return
		}
		a.machine.Deadline = (*Group)(a).deadline()
		for i := range batch {
			a.config.recordReceipt(frames[i], &batch[i])
			a.machine.Receive(env, id, batch[i])
		}
	})
	return nil
}

func (a *arrivals) Met(p mesh.Peer) {
	a.host.Do(func(env member.Env) { a.machine.Greet(env, protocol.ID(p.ID)) })
}

// Refused ends the membership of a newcomer. Those who were there first wait on.
func (a *arrivals) Refused(p mesh.Peer, why error) {
	g := (*Group)(a)
	switch {
	case errors.Is(why, mesh.ErrReplaced):
		g.fail(errReplaced)
	case p.Life <= g.self.Life && g.View().Number == 0:
		g.fail(invalid("the peer at %s refused this member: %v", p.Addr, why))
	default:
		if last, _ := g.refusals.Swap(p.Addr, why.Error()); last != why.Error() {
			g.config.Logger.Warn("takt: refused a peer", "group", g.config.Name, "peer", p.Addr, "cause", why)
		}
	}
}
