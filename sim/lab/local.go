package lab

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/takt/takt/protocol"
)

// A system has far more states than its processes have. So a search numbers the
// states of each process, and works out only once what an input does to one. To
// get a machine in a given state it replays the inputs that first led there, which
// is why machines need no method for copying.

// catalogue holds the process states and the messages that a search has met.
type catalogue[M any, P protocol.Machine[M]] struct {
	system *System[M, P]

	mu       sync.RWMutex
	locals   []*local[M, P]
	letters  []*letter[M]
	byState  map[localKey]*local[M, P]
	byLetter map[string]*letter[M]
}

type localKey struct {
	self        protocol.ID
	fingerprint string
}

// local is one state of one process.
type local[M any, P protocol.Machine[M]] struct {
	number  int
	self    protocol.ID
	machine P     // only ever read
	err     error // set if the step that led here panicked or read the clock

	parent *local[M, P] // nil at the first boot
	input  input[M]
	next   map[input[M]]*transition[M, P]
}

// letter is a message or a timer's content.
type letter[M any] struct {
	number      int
	fingerprint string
	message     M
}

// input is a message, or with no letter a start.
type input[M any] struct {
	from   protocol.ID
	letter *letter[M]
}

type transition[M any, P protocol.Machine[M]] struct {
	to      *local[M, P]
	effects []effect[M]
}

// effect is something that a step asked for, or else its note.
type effect[M any] struct {
	pending[M]
	note *note
}

// errReadsClock ends a search: a clock would make every state differ from every other.
var errReadsClock = errors.New("reads its clock, and a search knows only the order of timeouts; use random runs")

// probe is the Env that notes what a step does.
type probe[M any] struct {
	self       protocol.ID
	effects    []effect[M]
	readsClock bool
}

func (p *probe[M]) Self() protocol.ID          { return p.self }
func (p *probe[M]) Now() time.Duration         { p.readsClock = true; return 0 }
func (p *probe[M]) Send(to protocol.ID, m M)   { p.ask(message, to, 0, m) }
func (p *probe[M]) After(d time.Duration, m M) { p.ask(timeout, p.self, max(d, 0), m) }

func (p *probe[M]) ask(kind pendingKind, to protocol.ID, after time.Duration, m M) {
	p.effects = append(p.effects, effect[M]{pending: pending[M]{kind: kind, from: p.self, to: to, after: after, letter: &letter[M]{message: m}}})
}

// step gives an input to a process. from is nil for its first start.
func (c *catalogue[M, P]) step(self protocol.ID, from *local[M, P], in input[M]) *transition[M, P] {
	if from != nil {
		c.mu.RLock()
		known := from.next[in]
		c.mu.RUnlock()
		if known != nil {
			return known
		}
	}
	to := &local[M, P]{self: self, parent: from, input: in, next: map[input[M]]*transition[M, P]{}}
	key, effects := c.derive(to)

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byState[key] == nil {
		to.number, c.byState[key], c.locals = len(c.locals), to, append(c.locals, to)
	}
	for i, e := range effects {
		if l := e.letter; l != nil {
			if c.byLetter[l.fingerprint] == nil {
				l.number, c.byLetter[l.fingerprint], c.letters = len(c.letters), l, append(c.letters, l)
			}
			effects[i].letter = c.byLetter[l.fingerprint]
		}
	}
	t := &transition[M, P]{c.byState[key], effects}
	if from != nil {
		from.next[in] = t
	}
	return t
}

// derive makes l's machine by replaying its history, and returns what the last input did.
func (c *catalogue[M, P]) derive(l *local[M, P]) (key localKey, effects []effect[M]) {
	defer func() {
		if p := recover(); p != nil {
			l.err = Blame(panicError(p), l.self)
			key, effects = localKey{l.self, l.err.Error()}, nil
		}
	}()
	var history []*local[M, P]
	for at := l; at != nil; at = at.parent {
		history = append(history, at)
	}
	p := &probe[M]{self: l.self}
	e := &env[M]{Env: p, probe: p}
	for _, at := range slices.Backward(history) {
		if p.effects = p.effects[:0]; at == l {
			e.note = func(n note) { p.effects = append(p.effects, effect[M]{note: &n}) }
		}
		switch {
		case at.parent == nil:
			l.machine = c.system.start(e, nil)
		case at.input.letter == nil:
			l.machine = c.system.start(e, &l.machine)
		default:
			l.machine.Receive(e, at.input.from, at.input.letter.message)
		}
	}
	if p.readsClock {
		l.err = fmt.Errorf("%s %w", c.system.Names[l.self], errReadsClock)
		return localKey{l.self, l.err.Error()}, nil
	}
	for _, e := range p.effects {
		if e.letter == nil {
			continue
		}
		if e.to < 0 || int(e.to) >= len(c.system.Names) {
			panic(fmt.Sprintf("%v is sent to %d, which is no process", e.letter.message, e.to))
		}
		e.letter.fingerprint = fingerprint(e.letter.message)
	}
	return localKey{l.self, fingerprint(l.machine)}, p.effects
}
