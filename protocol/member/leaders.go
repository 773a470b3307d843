package member

import (
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/election"
)

// An election finds the best candidate, but can be wrong about who is alive. So its
// winner leads only once it is confirmed: on a fixed list by the votes of a majority,
// and with a service by one of the view's locks, whose token is then the term.

// MaxElections is how many names a member can take part in electing leaders for.
const MaxElections = 4096

// office is the election of one name.
type office struct {
	name       string
	election   *election.Machine
	candidates []candidate // of this member; the first one stands
	mandated   bool
}

type candidate struct {
	ticket   Ticket
	priority int
	preempt  bool
}

// lock is the name of the lock that confirms the winner. No name of a user's has a
// byte that is not UTF-8.
func (o *office) lock() string { return "\xff" + o.name }

func (o *office) env(env Env) election.Env {
	return protocol.Child(env, func(e election.Message) Message {
		return Message{Kind: Elect, Ballot: &Ballot{o.name, e}}
	})
}

func (m *Machine) office(name string) *office {
	if o := m.offices[name]; o != nil || len(m.offices) >= MaxElections {
		return o
	}
	c := election.Config{
		Algorithm: m.config.Election, Members: idsOf(m.Peers()), Voluntary: true, Watch: true,
		Timeout: min(m.tickPeriod(), 250*time.Millisecond),
	}
	if m.fixed() {
		c.Lease, c.Started, c.Wall = m.config.Lease, m.started, m.config.Wall
	} else if len(c.Members) == 0 {
		c.Members = []protocol.ID{m.self()}
	}
	m.offices[name] = &office{name: name, election: election.New(m.self(), c)}
	return m.offices[name]
}

// Campaign stands for leader until Resign; Granted announces a win. It reports false
// if there are MaxElections already.
func (m *Machine) Campaign(env Env, ticket Ticket, name string, priority int, preempt bool) bool {
	o := m.office(name)
	if o == nil {
		return false
	}
	if o.candidates = append(o.candidates, candidate{ticket, priority, preempt}); len(o.candidates) == 1 {
		m.stand(env, o)
	}
	return true
}

func (m *Machine) stand(env Env, o *office) {
	o.election.Stand(o.env(env), o.candidates[0].priority, o.candidates[0].preempt)
	m.takeResults(env, o)
}

// Resign ends a campaign, and the reign that it may have won.
func (m *Machine) Resign(env Env, ticket Ticket, name string) {
	o := m.offices[name]
	if o == nil {
		return
	}
	stood := len(o.candidates) > 0 && o.candidates[0].ticket == ticket
	if stood {
		o.election.Withdraw(o.env(env))
		m.takeResults(env, o)
	}
	o.candidates = slices.DeleteFunc(o.candidates, func(c candidate) bool { return c.ticket == ticket })
	if stood && len(o.candidates) > 0 {
		m.stand(env, o)
	}
}

func (m *Machine) onElect(env Env, from protocol.ID, b *Ballot) {
	if o := m.office(b.Name); o != nil {
		o.election.Receive(o.env(env), from, b.Message)
		m.takeResults(env, o)
	}
}

func (m *Machine) electAmong(env Env, members []protocol.ID) {
	for _, name := range slices.Sorted(maps.Keys(m.offices)) {
		o := m.offices[name]
		o.election.ViewChanged(o.env(env), members)
		m.takeResults(env, o)
	}
}

func (m *Machine) takeResults(env Env, o *office) {
	for e := range o.election.Events.Drain {
		if len(o.candidates) == 0 {
			continue
		}
		ticket := o.candidates[0].ticket
		switch e.Kind {
		case election.Elected:
			o.mandated = false
			if e.Leader != m.self() {
				m.Release(env, ticket, o.lock())
			} else if !m.fixed() {
				m.enqueue(env, o.lock(), waiter{ticket: ticket, office: o})
			}
		case election.Mandate:
			kind := Granted
			if o.mandated {
				kind = Extended
			}
			o.mandated = true
			m.Events.Emit(Event{Kind: kind, Ticket: ticket, Token: e.Term, Until: e.Until})
		case election.Lapsed:
			o.election.Withdraw(o.env(env)) // a ticket has one reign
			m.Events.Emit(Event{Kind: Lapsed, Ticket: ticket})
		case election.Challenged:
			m.Events.Emit(Event{Kind: Challenged, Ticket: ticket})
		}
	}
}
