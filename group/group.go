// Package group gives a handful of processes locks, leaders, ordered messages and
// consistent snapshots directly among themselves, with no disk and no server on the path.
//
// A group runs in numbered views, each an agreed list of members. They come from one of
// two sources:
//
//   - The service ([Config.Client]). A member is a lease, and one that dies or is cut off
//     is dropped, so the group carries on through crashes and partitions.
//   - A fixed list ([Config.Peers]), with no server at all. Locks and messages wait for a
//     dead peer to come back, while elections go on with a majority.
package group

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/mesh"
	"github.com/takt/takt/internal/timekeeper"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
)

// Member is one process in a group.
type Member struct {
	// ID is unique within the group. A process that joins again gets a new one.
	ID   string `json:"id"`
	Addr string `json:"addr"`
}

func memberOf(p member.Peer) Member {
	return Member{ID: fmt.Sprintf("%d@%s", p.Life, p.Addr), Addr: p.Addr}
}

// View is an agreed list of members. With the service, the oldest comes first.
type View struct {
	Number  uint64   `json:"number"`
	Members []Member `json:"members"`
}

func viewOf(v member.View) View {
	view := View{Number: v.Number}
	for _, p := range v.Members {
		view.Members = append(view.Members, memberOf(p))
	}
	return view
}

// Group is this process's membership of a group. It is safe for concurrent use.
type Group struct {
	config  Config
	self    member.Peer
	host    *host.Host[member.Message]
	links   *mesh.Mesh
	service *service // nil on a fixed list

	life    context.Context // ends with the membership; its cause is Err
	end     context.CancelCauseFunc
	closed  chan struct{}
	leading atomic.Int32 // Lead functions that are running

	readable chan struct{} // holds a value when the reader may have work
	reader   reader
	refusals sync.Map // the last that was logged for each address
	sent     atomic.Uint64
	clock    clock

	// The rest belongs to the host's steps.
	machine   *member.Machine
	view      View
	tickets   member.Ticket
	holds     map[member.Ticket]*hold
	snapshots map[member.Ticket]chan *member.Snapshot
	progress  chan struct{} // if anyone waits: closed at the next view or credit
	frame     []byte
}

// Join makes this process a member. ctx bounds the joining only.
//
// With the service it returns once the other members have taken this one in. On a
// fixed list it does not wait for peers that are not up yet; locks and messages do,
// and so does [Group.Wait]. It fails with [takt.ErrInvalid] if those who were there
// first have other settings.
func Join(ctx context.Context, config Config) (*Group, error) {
	if err := config.complete(); err != nil {
		return nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if err != nil {
		return nil, fmt.Errorf("%w; each member needs an address of its own", err)
	}
	g := &Group{
		config: config, closed: make(chan struct{}), readable: make(chan struct{}, 1),
		holds: map[member.Ticket]*hold{}, snapshots: map[member.Ticket]chan *member.Snapshot{},
	}
	g.clock.Face = timekeeper.NewFace()
	g.life, g.end = context.WithCancelCause(context.Background())
	if config.Client == nil {
		id := slices.Index(config.Peers, config.Advertise)
		g.self = member.Peer{ID: protocol.ID(id), Life: uint64(time.Now().UnixMicro()), Addr: config.Advertise}
	} else if err := g.enrol(ctx, listener.Addr()); err != nil {
		return nil, errors.Join(err, listener.Close())
	}
	g.start(listener)

	if g.service != nil {
		go g.followService()
		err = g.Wait(ctx, 1)
	} else {
		const patience = time.Second // for a refusal; a later one ends the group
		trying, cancel := context.WithTimeout(ctx, patience)
		defer cancel()
		g.links.Tried(trying)
		err = g.Err()
	}
	if err != nil {
		_ = g.Close() // it never fails
		return nil, err
	}
	return g, nil
}

func (g *Group) start(listener net.Listener) {
	c := &g.config
	g.host = host.New(g.self.ID, (*effects)(g), (*effects)(g))
	g.links = mesh.New(listener, mesh.Config{
		Self: linkTo(g.self), Settings: c.settings(), TLS: c.TLS, Restarts: g.service == nil, Handler: (*arrivals)(g),
	})
	g.host.Do(func(env member.Env) {
		g.machine = member.New(env, member.Config{
			Self: g.self, List: c.Peers, Locks: c.Locks, Fair: c.Fair, Election: c.Election, Order: c.Order, Window: window,
			Lease: c.TTL, Wall: time.Duration(time.Now().UnixNano()), Priority: c.Priority, Averaging: c.Time == Averaging,
			GivesState: c.State != nil, TakesState: c.Restore != nil,
		})
	})
	g.links.Serve()
	context.AfterFunc(g.life, g.leave)
}

// do runs op as a step, unless the membership has ended.
func (g *Group) do(op func(env member.Env)) error {
	ran := false
	g.host.Do(func(env member.Env) {
		if ran = g.life.Err() == nil; ran {
			g.machine.Deadline = g.deadline()
			op(env)
		}
	})
	if !ran {
		return g.Err()
	}
	return nil
}

// retry runs op as a step, and again at each new view or credit, until it is done.
func (g *Group) retry(ctx context.Context, op func(env member.Env) (done bool)) error {
	for ctx.Err() == nil {
		var progress chan struct{}
		err := g.do(func(env member.Env) {
			if op(env) {
				return
			}
			if g.progress == nil {
				g.progress = make(chan struct{})
			}
			progress = g.progress
		})
		if progress == nil {
			return err
		}
		select {
		case <-progress:
		case <-g.life.Done():
		case <-ctx.Done():
		}
	}
	return g.gaveUp(ctx)
}

// gaveUp is the error of a wait whose context has ended. It names the likely cause.
func (g *Group) gaveUp(ctx context.Context) error {
	if down := g.Unreachable(); len(down) > 0 && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("%w; no link to %s", ctx.Err(), strings.Join(down, ", "))
	}
	return ctx.Err()
}

// Unreachable describes each peer to which there is no link, and why.
func (g *Group) Unreachable() []string { return g.links.Down() }

// Self is this member.
func (g *Group) Self() Member { return memberOf(g.self) }

// View is the latest view. Its Number is 0 until a fixed list has first been complete.
// To learn of views at their place among the messages, use [Config.OnView].
func (g *Group) View() (v View) {
	g.host.Do(func(member.Env) { v = View{g.view.Number, slices.Clone(g.view.Members)} })
	return v
}

// Members lists the members of the latest view.
func (g *Group) Members() []Member { return g.View().Members }

// Wait waits for a view with at least n members.
func (g *Group) Wait(ctx context.Context, n int) error {
	if limit := len(g.config.Peers); n > maxMembers || limit > 0 && n > limit {
		return invalid("the group can never have %d members", n)
	}
	return g.retry(ctx, func(member.Env) bool { return len(g.view.Members) >= max(n, 1) })
}

// Sent counts the messages, of all the protocols, that this member has sent to others.
func (g *Group) Sent() uint64 { return g.sent.Load() }

// Context ends when the membership does. [context.Cause] gives the same as [Group.Err].
func (g *Group) Context() context.Context { return g.life }

// Err is nil while this process is a member. Afterwards it is [takt.ErrClosed], or a
// [takt.ErrLost] if the others may have gone on without it. It has then missed messages,
// so it does not come back by itself: Join again.
func (g *Group) Err() error { return context.Cause(g.life) }

// Close ends this member's locks and leaves the group, which goes on without it. Functions
// that run under [Group.Lead] get up to half a TTL to return, and messages that have been
// sent get up to two seconds to reach the others. It is safe to repeat.
func (g *Group) Close() error {
	g.fail(grant.ErrClosed)
	<-g.closed
	return nil
}

// fail ends the membership, and with it every lock and every wait.
func (g *Group) fail(cause error) { g.host.Do(func(member.Env) { g.failInStep(cause) }) }

func (g *Group) failInStep(cause error) {
	g.end(cause)
	g.clock.Close()
	for _, h := range g.holds {
		h.end(g.Err())
	}
}

// leave runs once the membership has ended. Only at its end may the others have the locks.
func (g *Group) leave() {
	defer close(g.closed)
	lost := errors.Is(g.Err(), grant.ErrLost)
	g.poll(g.config.TTL/2, func() bool { return g.leading.Load() == 0 && (!lost || !g.holding()) })
	if !lost {
		g.poll(time.Second, g.machine.Spread)
		g.drain()
	}
	g.host.Do(g.machine.Leave)
	if g.service == nil {
		g.drain()
	} else {
		g.service.resign()
	}
	g.host.Stop()
	g.links.Close()
}

func (g *Group) drain() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	g.links.Drain(ctx)
}

// poll waits up to limit for a condition, which it tests in a step.
func (g *Group) poll(limit time.Duration, condition func() bool) {
	for began, met := time.Now(), false; time.Since(began) < limit; time.Sleep(time.Millisecond) {
		if g.host.Do(func(member.Env) { met = condition() }); met {
			return
		}
	}
}
