// Package taktgocron makes the replicas of a gocron scheduler run each job once a
// tick between them. With a [Locker] any replica may take a tick; with an [Elector]
// one replica takes them all.
package taktgocron

import (
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/go-co-op/gocron/v2"

	"github.com/takt/takt"
)

// Locker is a [gocron.Locker].
//
// A lock that was freed when its job returned would be taken again, for the same
// tick, by a replica whose timer fired a moment later. So it is kept for nine tenths
// of the interval between ticks, or until the job returns if that is later.
type Locker struct {
	client   *takt.Client
	prefix   string
	interval time.Duration
}

// NewLocker returns a Locker for jobs whose ticks are interval or more apart. A
// job's lock is called prefix + "/" + the job's name.
func NewLocker(c *takt.Client, prefix string, interval time.Duration) (*Locker, error) {
	if interval < time.Millisecond {
		return nil, fmt.Errorf("%w: an interval of %v; give the time between a job's ticks, such as time.Minute", takt.ErrInvalid, interval)
	}
	return &Locker{c, prefix + "/", interval}, nil
}

// Lock fails with [takt.ErrBusy] if the job has had this tick, or is still running.
func (l *Locker) Lock(ctx context.Context, job string) (gocron.Lock, error) {
	until := time.Now().Add(l.interval / 10 * 9)
	// Past that, another replica may have run the job and let go already.
	ctx, cancel := context.WithDeadline(ctx, until)
	defer cancel()
	lock, err := l.client.TryLock(ctx, l.prefix+job)
	if err != nil {
		return nil, err
	}
	return tick{lock, until}, nil
}

type tick struct {
	lock  *takt.Lock
	until time.Time
}

// Unlock does not wait, because gocron counts the job as running until it returns.
func (t tick) Unlock(context.Context) error {
	if t.lock.Err() != nil {
		return t.lock.Unlock()
	}
	rest, cancel := context.WithDeadline(t.lock.Context(), t.until)
	context.AfterFunc(rest, func() {
		cancel()
		_ = t.lock.Unlock() // if it was lost, the job had already returned
	})
	return nil
}

// Elector is a [gocron.Elector]. The first replica to tick takes a lock, and keeps it
// until it resigns, dies or is evicted. The next to tick then takes over.
type Elector struct {
	client *takt.Client
	name   string

	mu   sync.Mutex
	lock *takt.Lock // the last that was granted
}

// NewElector returns an Elector whose leader holds the lock name.
func NewElector(c *takt.Client, name string) *Elector { return &Elector{client: c, name: name} }

// IsLeader fails with [takt.ErrBusy] if another replica leads.
func (e *Elector) IsLeader(ctx context.Context) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lock != nil {
		if e.lock.Err() == nil {
			return nil
		}
		_ = e.lock.Unlock() // so as not to find it busy
	}
	lock, err := e.client.TryLock(ctx, e.name)
	if err != nil {
		return err
	}
	context.AfterFunc(lock.Context(), func() { _ = lock.Unlock() })
	e.lock = lock
	return nil
}

// Resign lets another replica lead. Call it after shutting the scheduler down, if the
// client is to stay open.
func (e *Elector) Resign() {
	e.mu.Lock()
	defer e.mu.Unlock()
	if e.lock != nil {
		_ = e.lock.Unlock() // lost or not, it leads no more
	}
}
