package group

import (
	"context"
	"errors"
	"math"
	"strings"
	"sync/atomic"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/protocol/member"
)

// Lock waits until this member holds name. ctx bounds the wait only. A group's locks
// are exclusive and not re-entrant, and their only option is [takt.Grace]. Nothing
// looks for deadlocks, so take several in the order of their names.
func (g *Group) Lock(ctx context.Context, name string, options ...takt.LockOption) (*takt.Lock, error) {
	return g.acquire(ctx, &hold{name: name}, options)
}

// TryLock is Lock that fails with [takt.ErrBusy] if another holds the lock or is about to.
// It still waits for the other members to answer.
func (g *Group) TryLock(ctx context.Context, name string, options ...takt.LockOption) (*takt.Lock, error) {
	return g.acquire(ctx, &hold{name: name, try: true}, options)
}

// Campaign is one round of [Group.Lead]: it waits until this member leads, and returns
// the leadership as a lock whose token is the term. Unlock resigns.
func (g *Group) Campaign(ctx context.Context, name string, options ...takt.LockOption) (*takt.Lock, error) {
	return g.acquire(ctx, &hold{name: name, leads: true, grace: g.config.TTL / 3}, options)
}

// Lead runs fn whenever this member leads the election name, as [takt.Client.Lead] does.
// It takes the options [takt.Priority], [takt.Preempt] and [takt.Grace]. It also returns
// when the membership ends.
func (g *Group) Lead(ctx context.Context, name string, fn func(ctx context.Context, term uint64) error, options ...takt.LockOption) error {
	errOver := errors.New("the membership is over") // and no campaign can win again
	err := grant.Lead(ctx, func(ctx context.Context) (*grant.Lock, error) {
		l, err := g.Campaign(ctx, name, options...)
		if err != nil && g.Err() != nil {
			return nil, errOver
		}
		return (*grant.Lock)(l), err
	}, func(ctx context.Context, term uint64) error {
		g.leading.Add(1)
		defer g.leading.Add(-1)
		if err := g.Err(); err != nil {
			return err
		}
		return fn(ctx, term)
	})
	if errors.Is(err, errOver) {
		return g.Err()
	}
	return err
}

// hold is one request for a lock or a leadership and, once granted, the issuer of its Lock.
type hold struct {
	lock       grant.Lock
	group      *Group
	name       string
	try, leads bool
	grace      time.Duration
	mandate    atomic.Int64 // when a leadership on a fixed list ends

	// These belong to the host's steps, until done is closed.
	ticket  member.Ticket
	decided bool
	refusal error
	done    chan struct{} // nil if the request was decided in its first step
	timer   *time.Timer
}

func (g *Group) acquire(ctx context.Context, h *hold, options []takt.LockOption) (*takt.Lock, error) {
	h.group = g
	o := grant.Collect(options)
	if err := h.apply(o); err != nil {
		return nil, err
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	if g.links.Congested() {
		return nil, grant.Errorf(grant.ErrOverLimit, "too much is waiting to be sent to a peer: %s", strings.Join(g.Unreachable(), ", "))
	}
	err := g.do(func(env member.Env) {
		g.tickets++
		h.ticket, g.holds[g.tickets] = g.tickets, h
		if !h.leads {
			g.machine.Acquire(env, h.ticket, h.name, h.try)
		} else if !g.machine.Campaign(env, h.ticket, h.name, o.Priority, o.Preempt) {
			h.refuse(grant.Errorf(grant.ErrOverLimit, "the group has held %d elections with different names, which is its limit", member.MaxElections))
		}
		if g.takeEvents(); !h.decided {
			h.done = make(chan struct{})
		}
	})
	if err != nil {
		return nil, err
	}
	if h.done != nil {
		select {
		case <-h.done:
		case <-ctx.Done():
			h.Release() // which also gives back a grant that crossed the cancellation
			return nil, g.gaveUp(ctx)
		}
	}
	if h.refusal != nil {
		h.Release()
		return nil, h.refusal
	}
	return (*takt.Lock)(&h.lock), nil
}

func (h *hold) apply(o grant.Options) error {
	ttl := h.group.config.TTL
	switch {
	case o.Shared || o.Limit != nil || o.Every != 0 || o.MaxHold != 0 || o.Value != "" || len(o.Inside) > 0:
		return invalid("only the service has shared, limited, periodic, time-limited and nested locks, and leaders with values")
	case !h.leads && (o.Priority != 0 || o.Preempt):
		return invalid("priority and pre-emption are for leaders")
	case o.Priority < math.MinInt32 || o.Priority > math.MaxInt32:
		return invalid("a priority of %d does not fit in 32 bits", o.Priority)
	case o.Grace != nil && (*o.Grace < 0 || *o.Grace > ttl/2):
		return invalid("a grace of %v; it must be between 0 and half the TTL of %v", *o.Grace, ttl)
	case o.Grace != nil:
		h.grace = *o.Grace
	}
	return checkName(h.name)
}

func (h *hold) handle(e member.Event) {
	switch {
	case h == nil: // released in the step that brought the event
	case e.Kind == member.Granted && !h.decided:
		h.mandate.Store(int64(e.Until))
		h.lock.Init(h, e.Token, h.grace)
		h.decide()
		if e.Until != 0 || h.grace > 0 && h.group.service != nil {
			h.watch()
		}
	case e.Kind == member.Extended:
		h.mandate.Store(int64(e.Until))
	case e.Kind == member.Busy:
		h.refuse(grant.ErrBusy)
	case e.Kind == member.Lapsed:
		h.end(grant.ErrExpired)
	case e.Kind == member.Challenged:
		h.end(grant.ErrUnseated)
	}
}

// watch ends the lock's context a grace before its deadline.
func (h *hold) watch() {
	if h.lock.Err() != nil {
		return
	}
	// Go's timers stand still while the computer sleeps, so none is set for long.
	h.timer = time.AfterFunc(min(h.Deadline()-h.grace-host.Now(), h.group.config.TTL/8), func() {
		h.group.host.Do(func(member.Env) { h.watch() })
	})
}

func (h *hold) decide() {
	if h.decided = true; h.done != nil {
		close(h.done)
	}
}

func (h *hold) refuse(why error) {
	if !h.decided {
		h.refusal = why
		h.decide()
	}
}

// end fails the wait, or else ends the lock.
func (h *hold) end(cause error) {
	h.refuse(cause)
	h.lock.End(cause)
}

// holding reports whether any lock that was granted has yet to be unlocked.
func (g *Group) holding() bool {
	for _, h := range g.holds {
		if h.decided && h.refusal == nil {
			return true
		}
	}
	return false
}

// Deadline implements [grant.Issuer].
func (h *hold) Deadline() time.Duration {
	if until := h.mandate.Load(); until != 0 {
		return time.Duration(until)
	}
	return h.group.deadline()
}

// Release implements [grant.Issuer].
func (h *hold) Release() {
	g := h.group
	g.host.Do(func(env member.Env) {
		delete(g.holds, h.ticket)
		if h.timer != nil {
			h.timer.Stop()
			h.lock.End(grant.ErrUnlocked) // in case it has fired, and would be set again
		}
		g.machine.Deadline = g.deadline()
		if h.leads {
			g.machine.Resign(env, h.ticket, h.name)
		} else {
			g.machine.Release(env, h.ticket, h.name)
		}
	})
}

// Upgrade implements [grant.Issuer].
func (h *hold) Upgrade(context.Context) (uint64, error) { return 0, h.Downgrade() }

// Downgrade implements [grant.Issuer].
func (*hold) Downgrade() error { return invalid("a group's locks are always exclusive") }
