package session

import (
	"context"
	"math"
	"sync/atomic"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/lease"
)

// hold is one request for a lock and, once granted, the issuer of its Lock.
type hold struct {
	lock    grant.Lock
	session *Session
	request lease.Request[listener]
	outcome chan struct{} // closed when the request is granted, or has failed with err
	err     error

	// These belong to the host's steps, but for deadline, which is fixed by the grant.
	deadline *atomic.Int64
	decided  bool
	shared   bool
	upgrade  *hold
}

// Acquire asks for names and waits, until ctx ends, for the grant.
func (s *Session) Acquire(ctx context.Context, space api.Space, names []string, try bool, o grant.Options) (*grant.Lock, error) {
	h := &hold{session: s, shared: o.Shared}
	stake, err := stakeOf(space, names, try, o)
	if err != nil {
		return nil, err
	}
	if space == api.Space_SPACE_LEADER {
		h.request.Grace = s.config.TTL / 3
	}
	if o.Grace != nil {
		if h.request.Grace = *o.Grace; *o.Grace < 0 || *o.Grace > s.config.TTL/2 {
			return nil, grant.Errorf(grant.ErrInvalid, "a grace of %v; it must be between 0 and half the TTL of %v", *o.Grace, s.config.TTL)
		}
	}
	h.request.Stake = stake
	if err := h.await(ctx, func() error { return nil }); err != nil {
		return nil, err
	}
	return &h.lock, nil
}

func stakeOf(space api.Space, names []string, try bool, o grant.Options) (*api.Stake, error) {
	stake := &api.Stake{
		Space: space, Names: names, Try: try, Shared: o.Shared, Inside: o.Inside, Note: o.Note, Value: o.Value,
		Priority: int32(o.Priority), Preempt: o.Preempt, MaxHoldNs: int64(o.MaxHold), EveryNs: int64(o.Every),
	}
	if o.Priority < math.MinInt32 || o.Priority > math.MaxInt32 {
		return nil, grant.Errorf(grant.ErrInvalid, "a priority of %d does not fit in 32 bits", o.Priority)
	}
	if o.Limit != nil {
		if *o.Limit < 1 || *o.Limit > api.MaxLimit {
			return nil, grant.Errorf(grant.ErrInvalid, "a limit of %d; it must be between 1 and %d", *o.Limit, api.MaxLimit)
		}
		stake.Limit = uint32(*o.Limit)
	}
	if why := stake.Check(); why != nil {
		return nil, ErrorOf(why)
	}
	return stake, nil
}

// await sends the request, if admit agrees in the same step, and waits for its outcome.
func (h *hold) await(ctx context.Context, admit func() error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	s := h.session
	h.request.Owner, h.outcome = h, make(chan struct{})
	err := grant.ErrClosed
	s.host.Do(func(env lease.Env) {
		if s.life.Err() != nil {
			return
		}
		if err = admit(); err == nil {
			s.machine.Acquire(env, &h.request)
		}
	})
	if err != nil {
		return err
	}
	select {
	case <-h.outcome:
		return h.err
	case <-ctx.Done():
		h.Release() // which also gives back a grant that crossed the cancellation
		return ctx.Err()
	}
}

func (h *hold) handle(event lease.Event[listener]) {
	switch {
	case event.Kind != lease.Granted:
		h.end(h.session.errorOf(event.Why))
	case !h.decided:
		h.decided, h.deadline = true, h.session.deadline
		h.lock.Init(h, event.Token, h.request.Grace)
		close(h.outcome)
	}
}

// end fails the wait, or else ends the lock.
func (h *hold) end(cause error) {
	if h.decided {
		h.lock.End(cause)
	} else {
		h.decided, h.err = true, cause
		close(h.outcome)
	}
}

// Deadline implements [grant.Issuer].
func (h *hold) Deadline() time.Duration { return time.Duration(h.deadline.Load()) }

// Release implements [grant.Issuer].
func (h *hold) Release() { h.session.host.Do(h.release) }

func (h *hold) release(env lease.Env) {
	h.dropUpgrade(env)
	h.session.machine.Release(env, &h.request)
}

func (h *hold) dropUpgrade(env lease.Env) {
	if h.upgrade != nil {
		h.upgrade.end(grant.ErrUnlocked)
		h.upgrade.release(env)
		h.upgrade = nil
	}
}

// Upgrade implements [grant.Issuer]. An upgrade is a second, exclusive request on top
// of the shared one, which is kept.
func (h *hold) Upgrade(ctx context.Context) (uint64, error) {
	base := h.request.Stake
	upgrade := &hold{session: h.session}
	upgrade.request.Stake = &api.Stake{Space: base.Space, Names: base.Names, Upgrades: h.lock.Handle()}
	err := upgrade.await(ctx, func() error {
		if !h.shared || h.upgrade != nil {
			return grant.Errorf(grant.ErrInvalid, "only a shared lock can be upgraded, and only once at a time")
		}
		h.upgrade = upgrade
		return nil
	})
	if err == nil {
		return upgrade.lock.Token(), nil
	}
	h.session.host.Do(func(lease.Env) {
		if h.upgrade == upgrade {
			h.upgrade = nil
		}
	})
	if lost := h.lock.Err(); lost != nil {
		return 0, lost
	}
	return 0, err
}

// Downgrade implements [grant.Issuer].
func (h *hold) Downgrade() error {
	err := grant.ErrClosed
	h.session.host.Do(func(env lease.Env) {
		err = nil
		switch stake := h.request.Stake; {
		case stake.Limit > 1 || stake.Space != api.Space_SPACE_LOCK:
			err = grant.Errorf(grant.ErrInvalid, "only an exclusive lock can be downgraded")
		case h.upgrade != nil && !h.upgrade.decided:
			err = grant.Errorf(grant.ErrInvalid, "the lock is still being upgraded")
		case h.upgrade != nil:
			h.dropUpgrade(env)
		case !h.shared:
			h.shared = true
			h.session.machine.Downgrade(env, &h.request)
		}
	})
	return err
}
