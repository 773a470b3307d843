package group

import (
	"context"
	"slices"

	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
)

// Snapshot is a state that the whole group could have been in at one moment: each
// message that a State has sent has either been received by a State, or is InFlight.
type Snapshot struct {
	View  uint64
	Parts []Part // one for each member of that view
}

// Part is one member's share of a [Snapshot].
type Part struct {
	Member   Member
	State    []byte     // from its [Config.State]
	InFlight []InFlight // on their way to it
}

// InFlight is a message, multicast or direct, that had been sent and not yet read.
type InFlight struct {
	From Member
	Data []byte
}

// Snapshot records the state of every member and the messages between them, while the
// group runs on. It advances as the members read their [Group.Messages], so do not call
// it from that loop. If the view changes, it begins again.
func (g *Group) Snapshot(ctx context.Context) (*Snapshot, error) {
	var done chan *member.Snapshot
	err := g.do(func(member.Env) {
		if g.tickets++; g.machine.Snapshot(g.tickets) {
			done = make(chan *member.Snapshot, 1)
			g.snapshots[g.tickets] = done
		}
	})
	if err != nil {
		return nil, err
	}
	if done == nil {
		return nil, grant.Errorf(grant.ErrOverLimit, "%d snapshots are unfinished: is every member reading its messages?", member.MaxSnapshots)
	}
	select {
	case s := <-done:
		return snapshotOf(s)
	case <-g.life.Done():
		return nil, g.Err()
	case <-ctx.Done():
		return nil, g.gaveUp(ctx)
	}
}

func snapshotOf(s *member.Snapshot) (*Snapshot, error) {
	members := map[protocol.ID]Member{}
	for _, p := range s.View.Members {
		members[p.ID] = memberOf(p)
	}
	snapshot := &Snapshot{View: s.View.Number}
	for _, p := range s.View.Members {
		recorded := s.Parts[p.ID]
		if recorded.Spoiled {
			return nil, grant.Errorf(grant.ErrOverLimit, "the member at %s has over %d MiB of state, or of messages in flight", p.Addr, member.MaxState>>20)
		}
		part := Part{Member: members[p.ID], State: recorded.State}
		for _, m := range recorded.InFlight {
			part.InFlight = append(part.InFlight, InFlight{members[m.From], slices.Clone(m.Payload)})
		}
		snapshot.Parts = append(snapshot.Parts, part)
	}
	return snapshot, nil
}
