package session

import (
	"context"
	"iter"
	"sync"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/lease"
)

// maxUnread bounds what a slow observer has yet to read. Past it, the oldest is dropped.
const maxUnread = 1024

// observer is not a buffered channel, which would take all its room at once.
type observer struct {
	mu      sync.Mutex
	unread  []lease.Event[listener]
	arrived chan struct{} // has a signal whenever unread is not empty
}

func (o *observer) handle(event lease.Event[listener]) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.unread) == 0 {
		o.arrived <- struct{}{}
	}
	if o.unread = append(o.unread, event); len(o.unread) > maxUnread {
		o.pop()
	}
}

// next is for whoever has taken the signal.
func (o *observer) next() lease.Event[listener] {
	o.mu.Lock()
	defer o.mu.Unlock()
	if len(o.unread) > 1 {
		o.arrived <- struct{}{}
	}
	return o.pop()
}

func (o *observer) pop() (oldest lease.Event[listener]) {
	oldest, o.unread[0], o.unread = o.unread[0], oldest, o.unread[1:]
	return oldest
}

// Observe yields the holders of a name: now, after each change, and again after
// each failover. It ends with an error when ctx or the session does.
func (s *Session) Observe(ctx context.Context, space api.Space, name string) iter.Seq2[*api.Holders, error] {
	return func(yield func(*api.Holders, error) bool) {
		if why := api.CheckName(name); why != nil {
			yield(nil, ErrorOf(why))
			return
		}
		events := &observer{arrived: make(chan struct{}, 1)}
		var id uint64
		s.host.Do(func(env lease.Env) { id = s.machine.Observe(env, events, &api.Observe{Space: space, Name: name}) })
		defer s.host.Do(func(env lease.Env) { s.machine.Unobserve(env, id) })
		for {
			select {
			case <-events.arrived:
				event := events.next()
				if event.Kind == lease.Refused {
					yield(nil, s.errorOf(event.Why))
					return
				}
				if !yield(event.Holders, nil) {
					return
				}
			case <-s.life.Done():
				yield(nil, grant.ErrClosed)
				return
			case <-ctx.Done():
				yield(nil, ctx.Err())
				return
			}
		}
	}
}
