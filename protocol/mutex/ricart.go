package mutex

import (
	"maps"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/protocol"
)

// ricartAgrawala enters once it has every other process's permission. Of two that
// want a lock, the one with the earlier stamp withholds its permission until it
// has left. Keeping permissions is Roucairol and Carvalho's refinement.
//
// Invariant: no two processes have each other's permission for one lock.
type ricartAgrawala struct {
	process
	fair    bool
	locks   map[string]*ricartLock
	sweepAt int
}

type ricartLock struct {
	request
	ask   Kind // Request or Try
	peers []ricartPeer
}

type ricartPeer struct {
	permits  bool          // we have its permission
	deferred clock.Lamport // the time of its request that we have yet to answer, or 0
}

func newRicartAgrawala(p process, c Config) *ricartAgrawala {
	r := &ricartAgrawala{process: p, fair: c.Fair, locks: map[string]*ricartLock{}, sweepAt: idleLocks}
	for name, holder := range c.Held {
		if holder == r.self {
			r.lock(name).state = Held
		}
	}
	return r
}

func (r *ricartAgrawala) Acquire(env Env, name string) { r.want(env, name, Request) }
func (r *ricartAgrawala) Try(env Env, name string)     { r.want(env, name, Try) }

func (r *ricartAgrawala) want(env Env, name string, ask Kind) {
	l := r.lock(name)
	l.state, l.time, l.ask = Wanted, r.clock.Tick(), ask
	for i, id := range r.members {
		if r.lacks(l, i) {
			env.Send(id, Message{Kind: ask, Name: name, Time: l.time})
		}
	}
	r.enterIfPermitted(name, l)
}

func (r *ricartAgrawala) Release(env Env, name string) {
	l := r.locks[name]
	if l == nil {
		return
	}
	l.state = Released
	for i, peer := range l.peers {
		if peer.deferred != 0 {
			r.reply(env, r.members[i], Message{Kind: OK, Name: name, Time: peer.deferred, Fence: r.token})
		}
		if peer.deferred != 0 || r.fair {
			l.peers[i] = ricartPeer{}
		}
	}
}

func (r *ricartAgrawala) Receive(env Env, from protocol.ID, m Message) {
	l, i := r.locks[m.Name], r.rank(from)
	r.clock.Merge(m.Clock)
	switch {
	case i < 0:
	case m.Kind == Request || m.Kind == Try:
		r.clock.Receive(m.Time)
		r.answer(env, l, i, m)
	case l == nil || !l.answeredBy(m):
	case m.Kind == OK:
		l.peers[i].permits = true
		r.token = max(r.token, m.Fence)
		r.enterIfPermitted(m.Name, l)
	case m.Kind == Busy:
		r.Release(env, m.Name)
		r.events.Emit(Event{Name: m.Name, Busy: true})
	}
}

func (r *ricartAgrawala) answer(env Env, l *ricartLock, i int, m Message) {
	from := r.members[i]
	if l != nil && r.goesFirst(l, clock.Stamp{Time: m.Time, Process: int(from)}) {
		if m.Kind == Try {
			r.reply(env, from, Message{Kind: Busy, Name: m.Name, Time: m.Time})
		} else {
			l.peers[i].deferred = m.Time
		}
		return
	}
	r.reply(env, from, Message{Kind: OK, Name: m.Name, Time: m.Time, Fence: r.token})
	if l == nil {
		return
	}
	if l.state == Wanted && l.peers[i].permits { // we were counting on what we have just given away
		env.Send(from, Message{Kind: l.ask, Name: m.Name, Time: l.time})
	}
	l.peers[i] = ricartPeer{}
}

func (r *ricartAgrawala) reply(env Env, to protocol.ID, m Message) {
	if r.fair {
		m.Clock = r.clock
	}
	env.Send(to, m)
}

func (r *ricartAgrawala) goesFirst(l *ricartLock, theirs clock.Stamp) bool {
	ours := clock.Stamp{Time: l.time, Process: int(r.self)}
	return l.state == Held || l.state == Wanted && ours.Before(theirs)
}

func (r *ricartAgrawala) lacks(l *ricartLock, i int) bool {
	return !l.peers[i].permits && r.members[i] != r.self
}

func (r *ricartAgrawala) enterIfPermitted(name string, l *ricartLock) {
	for i := range l.peers {
		if r.lacks(l, i) {
			return
		}
	}
	l.state = Held
	r.announceEntry(name)
}

func (r *ricartAgrawala) lock(name string) *ricartLock {
	l := r.locks[name]
	if l == nil {
		if len(r.locks) >= r.sweepAt { // to forget a permission is safe: it is asked for again
			maps.DeleteFunc(r.locks, func(_ string, l *ricartLock) bool { return l.state == Released })
			r.sweepAt = idleLocks + 2*len(r.locks)
		}
		l = &ricartLock{peers: make([]ricartPeer, len(r.members))}
		r.locks[name] = l
	}
	return l
}

func (r *ricartAgrawala) State(name string) State {
	if l := r.locks[name]; l != nil {
		return l.state
	}
	return Released
}

func (r *ricartAgrawala) Awaited(name string) (ids []protocol.ID) {
	for i, id := range r.members {
		if r.State(name) == Wanted && r.lacks(r.locks[name], i) {
			ids = append(ids, id)
		}
	}
	return ids
}
