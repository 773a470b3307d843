package group

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/protocol/member"
)

// Message is a message that has been delivered.
type Message struct {
	From   Member
	Data   []byte
	Direct bool // it came from Send, to this member alone
}

// Multicast sends a copy of data to every member, this one included. It does not wait
// for delivery. All who stay in the group deliver the same messages, once each, even
// those of a sender that dies.
//
// It waits while the view is changing, and while any member has 1 MiB from this one
// that it has not read. After an error, nothing has been sent.
func (g *Group) Multicast(ctx context.Context, data []byte) error {
	if err := checkSize(data); err != nil {
		return err
	}
	data = slices.Clone(data)
	return g.retry(ctx, func(env member.Env) bool { return g.machine.Multicast(env, data) })
}

// Send is Multicast to one member. It keeps its place among this member's multicasts.
// It fails with [takt.ErrNotFound] if the member is no longer in the view.
func (g *Group) Send(ctx context.Context, to Member, data []byte) error {
	if err := checkSize(data); err != nil {
		return err
	}
	data = slices.Clone(data)
	i := -1
	err := g.retry(ctx, func(env member.Env) bool {
		if g.machine.Changing() {
			return false
		}
		i = slices.Index(g.view.Members, to)
		return i < 0 || g.machine.Send(env, g.machine.View().Members[i].ID, data)
	})
	if err == nil && i < 0 {
		return grant.Errorf(takt.ErrNotFound, "%q is not a member of %q", to.ID, g.config.Name)
	}
	return err
}

func checkSize(data []byte) error {
	if len(data) > MaxMessage {
		return invalid("a message of %d bytes; the limit is %d", len(data), MaxMessage)
	}
	return nil
}

// reader is the state of the loop over Messages.
type reader struct {
	busy    sync.Mutex
	inputs  []member.Input // taken from the machine in one step
	next    int
	senders map[member.Peer]Member
}

// Messages yields what is delivered to this member, and ends with an error when ctx or
// the membership does. One loop may run at a time, and a later one carries on where
// the last left off. In a group that has messages or snapshots, every member must run one.
func (g *Group) Messages(ctx context.Context) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		r := &g.reader
		if !r.busy.TryLock() {
			yield(Message{}, invalid("another loop is reading this member's messages"))
			return
		}
		defer r.busy.Unlock()
		for {
			in, err := g.nextInput(ctx)
			if err == nil && in.Kind != member.Delivered {
				if err = g.serve(in); err == nil {
					continue
				}
			}
			if err != nil {
				yield(Message{}, err)
				return
			}
			// The machine may yet relay or record the original.
			if !yield(Message{From: r.sender(in.From), Data: slices.Clone(in.Data), Direct: in.Direct}, nil) {
				return
			}
		}
	}
}

func (r *reader) sender(p member.Peer) Member {
	m, known := r.senders[p]
	if !known {
		if m = memberOf(p); r.senders == nil {
			r.senders = map[member.Peer]Member{}
		}
		r.senders[p] = m
	}
	return m
}

func (g *Group) nextInput(ctx context.Context) (*member.Input, error) {
	const batchSize = 256
	r := &g.reader
	for r.next == len(r.inputs) && ctx.Err() == nil {
		clear(r.inputs)
		r.inputs, r.next = r.inputs[:0], 0
		err := g.do(func(env member.Env) {
			for len(r.inputs) < batchSize && g.machine.Readable() {
				in := g.machine.Next(env)
				if r.inputs = append(r.inputs, in); in.Kind != member.Delivered {
					return
				}
			}
		})
		if err != nil {
			return nil, err
		}
		if len(r.inputs) == 0 {
			select {
			case <-g.readable:
			case <-g.life.Done():
			case <-ctx.Done():
			}
		}
	}
	if ctx.Err() != nil {
		return nil, ctx.Err()
	}
	r.next++
	return &r.inputs[r.next-1], nil
}

// serve calls the application's function for an input that is not a message.
func (g *Group) serve(in *member.Input) error {
	c := &g.config
	switch in.Kind {
	case member.Entered:
		if clear(g.reader.senders); c.OnView != nil {
			c.OnView(viewOf(in.View))
		}
	case member.Restored:
		if err := c.Restore(in.Data); err != nil {
			g.fail(fmt.Errorf("restoring the group's state: %w", err))
			return g.Err()
		}
	case member.StateWanted:
		if c.StateLock != nil {
			c.StateLock.Lock()
			defer c.StateLock.Unlock()
		}
		var state []byte
		if c.State != nil {
			state = c.State()
		}
		return g.do(func(env member.Env) { g.machine.GiveState(env, state) })
	case member.Nothing, member.Delivered:
	}
	return nil
}
