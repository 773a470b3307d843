package scenario

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/protocol/mutex"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/trace/draw"
)

var bankScenario = Scenario{
	Name: "bank", About: "officers lock two of four accounts and move money; the total stays 400,000",
	Nodes:    Size{"officers", 40, 2, 2, 100},
	Rounds:   Size{"transfers by each officer", 2, 1, 1, 1000},
	Variants: Variants{"no-locks": "the officers take no locks"},
	Tolerant: viewChanges + "; the datastore checks fencing tokens",
	build:    bank,
}

const (
	accounts       = 4
	openingBalance = 100_000
)

// locker is named locks, as taught or in a group.
type locker interface {
	protocol.Machine[message]
	acquire(env env, name string)
	release(env env, name string)
	token(name string) uint64 // 0 unless the lock is held
}

type taughtLocks struct {
	mutex  mutex.Mutex
	tokens map[string]uint64
}

func (l *taughtLocks) acquire(env env, name string) { l.mutex.Acquire(lift[mutex.Message](env), name) }

func (l *taughtLocks) release(env env, name string) {
	delete(l.tokens, name)
	l.mutex.Release(lift[mutex.Message](env), name)
}

func (l *taughtLocks) Receive(env env, from protocol.ID, m message) {
	l.mutex.Receive(lift[mutex.Message](env), from, m.(mutex.Message))
}

func (l *taughtLocks) token(name string) uint64 {
	for e := range l.mutex.Events().Drain {
		l.tokens[e.Name] = e.Token
	}
	return l.tokens[name]
}

// access reads or writes two accounts. It comes back as the answer.
type access struct {
	write, answer, refused bool
	accounts, balances     [2]int
	tokens                 [2]uint64
}

func accountName(i int) string { return string(rune('A' + i)) }

func (a access) String() string {
	first, second := accountName(a.accounts[0]), accountName(a.accounts[1])
	switch {
	case a.refused:
		return "FENCED"
	case a.write && a.answer:
		return "WRITTEN"
	case a.write:
		return fmt.Sprintf("WRITE %s=%d %s=%d", first, a.balances[0], second, a.balances[1])
	case a.answer:
		return fmt.Sprintf("%s=%d %s=%d", first, a.balances[0], second, a.balances[1])
	}
	return "READ " + first + " " + second
}

type datastore struct {
	balances [accounts]int
	fenced   bool
	highest  [accounts]uint64
	writes   int
}

func (d *datastore) Receive(env env, from protocol.ID, m message) {
	a := m.(access)
	a.answer = true
	for i, account := range a.accounts {
		a.refused = a.refused || d.fenced && a.tokens[i] < d.highest[account]
		d.highest[account] = max(d.highest[account], a.tokens[i])
	}
	for i, account := range a.accounts {
		if a.write && !a.refused {
			d.balances[account] = a.balances[i]
			d.writes += i
		}
		a.balances[i] = d.balances[account]
	}
	env.Send(from, a)
}

type officer struct {
	locks    locker // nil for none
	store    protocol.ID
	pause    time.Duration
	left     int
	locking  bool
	transfer access
	asked    map[string]bool
}

const nextCustomer cue = "has a customer"

func (o *officer) Receive(env env, from protocol.ID, m message) {
	switch a, isAccess := m.(access); {
	case m == nextCustomer:
		first := (int(env.Self()) + o.left) % accounts
		second := (first + 1 + int(env.Self())/accounts%(accounts-1)) % accounts
		o.locking, o.transfer = true, access{accounts: [2]int{min(first, second), max(first, second)}}
		lab.Mark(env, draw.Waiting, "want %s and %s", accountName(o.transfer.accounts[0]), accountName(o.transfer.accounts[1]))
	case !isAccess:
		o.locks.Receive(env, from, m)
	case o.locking || a.tokens != o.transfer.tokens || a.write != o.transfer.write: // a stray copy
	case a.write || a.refused:
		lab.Mark(env, "", "unlock")
		o.unlock(env)
		if o.left--; o.left > 0 {
			lab.Sometime[message](env, o.pause, nextCustomer)
		}
	default:
		amount := 1 + int(env.Self())
		o.transfer.write, o.transfer.balances = true, [2]int{a.balances[0] - amount, a.balances[1] + amount}
		env.Send(o.store, o.transfer)
	}
	if o.locking && o.lockBoth(env) {
		o.locking = false
		lab.Mark(env, draw.Critical, "have both")
		env.Send(o.store, o.transfer)
	}
}

// lockBoth takes the locks in the order of their names, so there is no deadlock.
func (o *officer) lockBoth(env env) bool {
	if o.locks == nil {
		return true
	}
	if first := accountName(o.transfer.accounts[0]); o.transfer.tokens[0] != 0 && o.locks.token(first) == 0 {
		o.unlock(env) // it was lost with the lease
	}
	for i, account := range o.transfer.accounts {
		name := accountName(account)
		if !o.asked[name] {
			o.asked[name] = true
			o.locks.acquire(env, name)
		}
		if o.transfer.tokens[i] = o.locks.token(name); o.transfer.tokens[i] == 0 {
			return false
		}
	}
	return true
}

func (o *officer) unlock(env env) {
	for _, name := range slices.Sorted(maps.Keys(o.asked)) {
		o.locks.release(env, name)
	}
	clear(o.asked)
	o.transfer = access{accounts: o.transfer.accounts}
}

func bank(s Settings) lab.Model {
	type process = protocol.Machine[message]
	g := newGroup(s, member.Config{Locks: mutex.RicartAgrawala})
	g.rejoins = true
	names := lab.Numbered("officer", s.Nodes)
	if s.Tolerant {
		names = append(names, "service")
	}
	store := protocol.ID(len(names))
	total := func(s *lab.State[process]) (sum int) {
		for _, balance := range s.Processes[store].(*datastore).balances {
			sum += balance
		}
		return sum
	}
	return &lab.System[message, process]{
		Names: append(names, "datastore"), Links: s.Links, Sturdy: []protocol.ID{g.service(), store},
		Window: time.Duration(4*s.Nodes*s.Rounds) * s.Links.Mean(),
		Boot: func(env env) process {
			switch env.Self() {
			case store:
				return &datastore{fenced: s.Tolerant, balances: [accounts]int{openingBalance, openingBalance, openingBalance, openingBalance}}
			case g.service():
				return g.newRegistry(env)
			}
			o := &officer{store: store, pause: 4 * s.Links.Mean(), left: s.Rounds, asked: map[string]bool{}}
			switch {
			case s.with("no-locks"):
			case s.Tolerant:
				o.locks = g.newPeer(env, nil)
			default:
				o.locks = &taughtLocks{mutex.New(lift[mutex.Message](env), mutex.Config{Members: lab.IDs(s.Nodes), Fair: true}), map[string]uint64{}}
			}
			lab.Sometime[message](env, o.pause, nextCustomer)
			return o
		},
		Properties: []lab.Property[process]{
			lab.Always("the total stays the same", func(s *lab.State[process]) error {
				if sum := total(s); sum != accounts*openingBalance {
					return s.Blamef(store, "holds %d in all", sum)
				}
				return nil
			}),
			lab.AllFinish("every transfer ends",
				func(p process) bool { o, ok := p.(*officer); return !ok || o.left == 0 },
				func(_ *lab.State[process], p process) string {
					return fmt.Sprintf("is stuck with %d to go", p.(*officer).left)
				}),
		},
		Measure: func(s *lab.State[process]) []lab.Figure {
			return []lab.Figure{number("total", total(s)), number("transfers", s.Processes[store].(*datastore).writes)}
		},
	}
}
