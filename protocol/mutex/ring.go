package mutex

import (
	"maps"
	"slices"

	"github.com/takt/takt/protocol"
)

// ring has one token for each lock, which moves only from a process to the next.
// A token that nobody wants rests, and a Request that travels the other way round
// calls for it (Martin's algorithm).
//
// A lock that no process remembers has its token at home, the first member.
type ring struct {
	process
	next, previous protocol.ID
	spin           []string
	locks          map[string]*ringLock
	sweepAt        int
}

type ringLock struct {
	request
	here   bool     // the token is at this process
	called bool     // we have called for the token, and it has not come yet
	owed   bool     // the next process has called for it
	tries  []ticket // of those who wait behind us, and fail if we enter
}

func newRing(env Env, p process, c Config) *ring {
	i, n := p.rank(p.self), len(p.members)
	r := &ring{process: p, next: p.members[(i+1)%n], previous: p.members[(i+n-1)%n], locks: map[string]*ringLock{}, sweepAt: idleLocks}
	for name, holder := range c.Held {
		if holder == r.self {
			r.locks[name] = &ringLock{request: request{state: Held}, here: true}
		} else if r.atHome() {
			r.locks[name] = &ringLock{}
		}
	}
	if n > 1 {
		r.spin = c.Spin
	}
	for _, name := range r.spin {
		r.advance(env, name, r.lock(env, name))
	}
	return r
}

func (r *ring) atHome() bool { return r.self == r.members[0] }

func (r *ring) Acquire(env Env, name string) {
	l := r.lock(env, name)
	l.request = request{Wanted, r.clock.Tick()}
	r.advance(env, name, l)
}

func (r *ring) Try(env Env, name string) {
	r.Acquire(env, name)
	if l := r.locks[name]; l.state == Wanted {
		env.Send(r.previous, Message{Kind: Try, Name: name, Time: l.time, Origin: r.self})
	}
}

func (r *ring) Release(env Env, name string) {
	if l := r.locks[name]; l != nil {
		l.state = Released
		r.advance(env, name, l)
	}
}

func (r *ring) Receive(env Env, _ protocol.ID, m Message) {
	l := r.lock(env, m.Name)
	switch m.Kind {
	case Request:
		l.owed = true
	case Token:
		l.here, l.called = true, false
	case Return:
		l.here = true
	case Try:
		r.passTry(env, l, m)
	case Busy:
		if l.answeredBy(m) {
			l.state = Released
			r.events.Emit(Event{Name: m.Name, Busy: true})
		}
	default:
	}
	r.token = max(r.token, m.Fence)
	r.advance(env, m.Name, l)
}

// advance uses the token, passes it on or calls for it, whichever is due.
func (r *ring) advance(env Env, name string, l *ringLock) {
	spins := slices.Contains(r.spin, name)
	switch {
	case l.here && l.state == Wanted:
		l.state = Held
		r.announceEntry(name)
	case l.here && l.state == Released && (l.owed || spins):
		l.here, l.owed, l.tries = false, false, nil
		env.Send(r.next, Message{Kind: Token, Name: name, Fence: r.token})
	case !l.here && (l.state == Wanted || l.owed) && !l.called && !spins:
		l.called = true
		env.Send(r.previous, Message{Kind: Request, Name: name})
	}
	if l.state == Held {
		for _, t := range l.tries {
			env.Send(t.from, Message{Kind: Busy, Name: name, Time: t.time})
		}
		l.tries = nil
	}
}

// passTry leaves a Try with every process between the token and its origin, for
// any of them may take the token first.
func (r *ring) passTry(env Env, l *ringLock, m Message) {
	if !l.owed && !slices.Contains(r.spin, m.Name) || r.rank(m.Origin) < 0 {
		return // the token has been past
	}
	l.tries = slices.DeleteFunc(l.tries, func(t ticket) bool { return t.from == m.Origin })
	l.tries = append(l.tries, ticket{m.Origin, m.Time})
	if !l.here && r.previous != m.Origin {
		env.Send(r.previous, m)
	}
}

func (r *ring) lock(env Env, name string) *ringLock {
	l := r.locks[name]
	if l == nil {
		if len(r.locks) >= r.sweepAt {
			r.sweep(env)
		}
		l = &ringLock{here: r.atHome()}
		r.locks[name] = l
	}
	return l
}

// sweep forgets idle locks. Their tokens go home first, and home must remember
// each token that is away.
func (r *ring) sweep(env Env) {
	for _, name := range slices.Sorted(maps.Keys(r.locks)) {
		l := r.locks[name]
		if l.state != Released || l.called || l.owed || r.atHome() && !l.here {
			continue
		}
		if l.here && !r.atHome() {
			env.Send(r.members[0], Message{Kind: Return, Name: name, Fence: r.token})
		}
		delete(r.locks, name)
	}
	r.sweepAt = idleLocks + len(r.locks) + len(r.locks)/2
}

func (r *ring) State(name string) State {
	if l := r.locks[name]; l != nil {
		return l.state
	}
	return Released
}

func (r *ring) Awaited(name string) []protocol.ID {
	if r.State(name) != Wanted {
		return nil
	}
	return []protocol.ID{r.previous}
}
