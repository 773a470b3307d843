package takt

import (
	"context"
	"sync"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/internal/transact"
)

// Client is a connection to the service. It has one lease, which it renews by
// itself and replaces if it is ever lost. It is safe for concurrent use, and one
// is enough for a whole program.
type Client struct {
	session *session.Session
	leading sync.RWMutex // read-locked by each Lead function while it runs, and by each group
	txns    *transact.Client
}

// Option changes how [Connect] connects.
type Option func(*session.Config)

// TTL is how long the client's locks outlive it if it dies or is cut off, and so
// also how long an outage it can ride out. The default is 10 seconds, or the server's
// maximum if that is less.
func TTL(d time.Duration) Option { return func(c *session.Config) { c.TTL, c.ExactTTL = d, true } }

// TTL is the life of the client's lease.
func (c *Client) TTL() time.Duration { return c.session.TTL() }

func configOf(options []Option) session.Config {
	config := session.Config{TTL: api.DefaultTTL}
	for _, option := range options {
		option(&config)
	}
	return config
}

// Connect reaches the service through any of a comma-separated list of servers.
// ctx bounds the connecting only. It fails with [ErrUnavailable] at once if every
// server refuses the connection, and after one TTL if none has a coordinator.
func Connect(ctx context.Context, servers string, options ...Option) (*Client, error) {
	s, err := session.Connect(ctx, servers, configOf(options))
	if err != nil {
		return nil, err
	}
	return &Client{session: s, txns: transact.NewClient(s, 0)}, nil
}

// Close ends all the client's locks and waits, frees them at once, and waits for the
// service to confirm that. Functions that run under [Client.Lead] get up to a TTL to
// return first. It is safe to repeat.
func (c *Client) Close() error {
	return c.session.Close(func() {
		stopped := make(chan struct{})
		go func() {
			c.leading.Lock()
			defer c.leading.Unlock()
			close(stopped)
		}()
		select {
		case <-stopped:
		case <-time.After(c.session.TTL()):
		}
	})
}

// Lock waits, in order of arrival, until it holds name. ctx bounds the wait only.
// A name is any UTF-8 text of up to 1,024 bytes, and no name is part of another.
// Locks are not re-entrant: two goroutines of one client exclude each other.
func (c *Client) Lock(ctx context.Context, name string, options ...LockOption) (*Lock, error) {
	return c.acquire(ctx, api.Space_SPACE_LOCK, []string{name}, false, options)
}

// TryLock is Lock that fails with [ErrBusy] if it would have to queue.
func (c *Client) TryLock(ctx context.Context, name string, options ...LockOption) (*Lock, error) {
	return c.acquire(ctx, api.Space_SPACE_LOCK, []string{name}, true, options)
}

// LockAll takes up to 4,096 names as one lock, all or none. Such calls never
// deadlock with each other, in whatever order they list their names.
func (c *Client) LockAll(ctx context.Context, names []string, options ...LockOption) (*Lock, error) {
	return c.acquire(ctx, api.Space_SPACE_LOCK, api.Distinct(names), false, options)
}

// TryLockAll is LockAll that fails with [ErrBusy] if it would have to queue.
func (c *Client) TryLockAll(ctx context.Context, names []string, options ...LockOption) (*Lock, error) {
	return c.acquire(ctx, api.Space_SPACE_LOCK, api.Distinct(names), true, options)
}

func (c *Client) acquire(ctx context.Context, space api.Space, names []string, try bool, options []LockOption) (*Lock, error) {
	l, err := c.session.Acquire(ctx, space, names, try, grant.Collect(options))
	return (*Lock)(l), err
}
