package session

import (
	"context"
	"iter"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/lease"
)

// maxUnread bounds what a slow observer has yet to read. Past it, the oldest is dropped.
const maxUnread = 1024

type observer chan lease.Event[listener]

func (o observer) handle(event lease.Event[listener]) {
	for {
		select {
		case o <- event:
			return
		default:
		}
		select {
		case <-o:
		default:
		}
	}
}

// Observe yields the holders of a name: now, after each change, and again after
// each failover. It ends with an error when ctx or the session does.
func (s *Session) Observe(ctx context.Context, space api.Space, name string) iter.Seq2[*api.Holders, error] {
	return func(yield func(*api.Holders, error) bool) {
		if why := api.CheckName(name); why != nil {
			yield(nil, ErrorOf(why))
			return
		}
		events := make(observer, maxUnread)
		var id uint64
		s.host.Do(func(env lease.Env) { id = s.machine.Observe(env, events, &api.Observe{Space: space, Name: name}) })
		defer s.host.Do(func(env lease.Env) { s.machine.Unobserve(env, id) })
		for {
			select {
			case event := <-events:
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
