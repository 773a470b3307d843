// Package transact is the client's half of a transaction: it buffers writes, runs the
// function again after a conflict, and gives each commit an identity. It is the inside
// of takt.Tx, and of a server's JSON methods.
package transact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/protocol/txn"
)

// Link leads to whoever coordinates.
type Link interface {
	// Exchange sends a request, again and again if it must, and returns the reply. With
	// an error, sent says whether a coordinator may have seen the request.
	Exchange(ctx context.Context, request *api.Request) (reply *api.Reply, sent bool, err error)
	// Tell sends a request whose reply does not matter, even if ctx has ended.
	Tell(ctx context.Context, request *api.Request)
}

// Client runs transactions over one Link. It is safe for concurrent use.
type Client struct {
	link     Link
	base     uint64
	count    atomic.Uint64
	position atomic.Uint64
	sites    atomic.Pointer[heardSites]

	mu       sync.Mutex
	slots    uint64
	free     []uint64
	finished []*api.Proposal
}

// NewClient returns a client whose slots and attempts are numbered from base. That is
// 0 on a stream, where the lease tells clients apart, and random otherwise.
func NewClient(link Link, base uint64) *Client { return &Client{link: link, base: base} }

// Position is the highest that the client has seen.
func (c *Client) Position() uint64 { return c.position.Load() }

// Observe raises Position.
func (c *Client) Observe(position uint64) {
	for old := c.position.Load(); old < position && !c.position.CompareAndSwap(old, position); {
		old = c.position.Load()
	}
}

// Disbelieve takes back a Position that no commit has.
func (c *Client) Disbelieve(position, latest uint64) {
	if latest < position {
		c.position.CompareAndSwap(position, latest)
	}
}

func (c *Client) takeSlot() (slot uint64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if n := len(c.free); n > 0 {
		slot, c.free = c.free[n-1], c.free[:n-1]
		return slot
	}
	c.slots++
	return c.base + c.slots - 1
}

func (c *Client) freeSlot(slot uint64) {
	if slot-c.base >= api.MaxTxns {
		return // the coordinator would refuse it again, however quiet the client had become
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.free = append(c.free, slot)
}

// Options say how to run a transaction.
type Options struct {
	Store   string        // that it begins in; the default store if empty
	MaxIdle time.Duration // the coordinator's default if 0
	Explain func(note string)
	// Identity, if not 0, names the work beyond this call: another with it acts once.
	Identity uint64
}

// Outcome is how a transaction has committed.
type Outcome struct {
	Position uint64
	// Replayed says that it was another call with the same Identity that committed, so
	// what this one has read means nothing.
	Replayed bool
}

// work is what the attempts at one transaction have in common.
type work struct {
	*Client
	Options
	ctx          context.Context
	slot, serial uint64
	age          uint64
	failures     uint32
	// contested has the keys that failed attempts wrote. The next reads them for update,
	// and so queues where it would collide again.
	contested map[location]bool

	others   map[*Client]*otherCluster
	timeouts int // of waits, since it spans clusters
}

type location struct{ store, key string }

// Run calls fn until an attempt commits, or fails for another reason than a conflict.
func (c *Client) Run(ctx context.Context, o Options, fn func(*Tx) error) (Outcome, error) {
	w := &work{Client: c, Options: o, ctx: ctx, slot: o.Identity, serial: 1}
	if o.Identity == 0 {
		w.slot = c.takeSlot()
		w.serial = c.count.Add(1)
		defer c.freeSlot(w.slot)
	}
	for ; ctx.Err() == nil; w.failures++ {
		a := &attempt{work: w, id: c.base + c.count.Add(1)}
		if o.Explain != nil && w.failures > 0 {
			o.Explain(fmt.Sprintf("attempt %d", w.failures+1))
		}
		if err := a.run(fn); !errors.Is(a.err, grant.ErrConflict) {
			return a.outcome, err
		}
		if w.contested == nil {
			w.contested = map[location]bool{}
		}
		for _, written := range a.written {
			w.contested[written] = true
		}
	}
	return Outcome{}, ctx.Err()
}

func (a *attempt) run(fn func(*Tx) error) error {
	defer a.dismissGuests()
	defer a.abort() // also after a panic
	err := fn(&Tx{attempt: a, store: cmp.Or(a.Store, txn.DefaultStore)})
	if a.err == nil && !a.finished {
		a.conclude(err)
	}
	switch {
	case a.outcome.Replayed:
		return nil
	case a.err != nil && !errors.Is(err, a.err):
		return a.err // whatever fn made of it
	}
	return err
}
