package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/trace/draw"
)

// Envelope is a message of a lock algorithm, or of the workload around it.
type Envelope[M any] struct {
	cue     cue
	heard   []int32
	message M
}

type cue uint8

const (
	algorithm cue = iota
	ask
	leave
	gossip
)

func (e Envelope[M]) String() string {
	if e.cue == algorithm {
		return fmt.Sprint(e.message)
	}
	return [...]string{ask: "wants the lock", leave: "is done with the lock", gossip: "I have asked"}[e.cue]
}

// Routine implements [lab.Routine] for a message that does.
func (e Envelope[M]) Routine() bool {
	r, ok := any(e.message).(lab.Routine)
	return ok && e.cue == algorithm && r.Routine()
}

// User is a process of [Mutex]: a lock, and a program that uses it.
type User[M any] struct {
	Lock Lock[M]

	phase  phase
	served int
	// heard counts each process's requests that have happened before now. It travels
	// on every message, so it is replaced, never changed.
	heard           []int32
	heardWhenAsking []int32

	workload *Workload                     `lab:"-"`
	newLock  func(protocol.Env[M]) Lock[M] `lab:"-"`
	leased   Leased                        `lab:"-"`
	port     port[M]                       `lab:"-"`
	current  visit                         `lab:"-"`
	visits   []visit                       `lab:"-"`
}

type phase uint8

const (
	thinking phase = iota
	waiting
	inside
	done
)

type visit struct{ asked, entered, left time.Duration }

// port is the lock's Env. Unlike [protocol.Child] it costs no allocation a step.
type port[M any] struct {
	protocol.Env[Envelope[M]]
	user *User[M]
	self protocol.ID
	sent int
}

func (p *port[M]) Self() protocol.ID          { return p.self }
func (p *port[M]) After(d time.Duration, m M) { p.Env.After(d, Envelope[M]{message: m}) }

func (p *port[M]) Send(to protocol.ID, m M) {
	if to != p.self {
		p.sent++
	}
	p.Env.Send(to, Envelope[M]{heard: p.user.heard, message: m})
}

// Recover gives the process a new lock, and carries on with its workload.
func (u *User[M]) Recover(env protocol.Env[Envelope[M]]) {
	u.port.Env, u.port.user, u.port.self = env, u, env.Self()
	u.Lock = u.newLock(&u.port)
	u.leased, _ = u.Lock.(Leased)
	u.think(env)
}

func (u *User[M]) finished() bool { return u.phase == done }

// Receive implements [protocol.Machine].
func (u *User[M]) Receive(env protocol.Env[Envelope[M]], from protocol.ID, e Envelope[M]) {
	u.port.Env = env
	u.hear(e.heard)
	switch {
	case e.cue == algorithm:
		u.Lock.Receive(&u.port, from, e.message)
	case e.cue == leave:
		lab.Mark(env, "", "leave")
		u.Lock.Release(&u.port)
		u.current.left = lab.Stopwatch(env)
		u.served, u.visits = u.served+1, append(u.visits, u.current)
		u.think(env)
	case u.phase == thinking:
		u.ask(env)
	}
	if u.phase == waiting && u.Lock.Held() {
		u.phase, u.current.entered = inside, lab.Stopwatch(env)
		lab.Mark(env, draw.Critical, "enter")
		lab.Sometime(env, u.workload.Hold, Envelope[M]{cue: leave})
	}
}

func (u *User[M]) think(env protocol.Env[Envelope[M]]) {
	u.phase, u.heardWhenAsking = done, nil
	if w := u.workload; u.served < w.Entries && int(u.port.self) < w.Processes {
		u.phase = thinking
		lab.Sometime(env, w.Think, Envelope[M]{cue: ask})
	}
}

func (u *User[M]) ask(env protocol.Env[Envelope[M]]) {
	self := u.port.self
	u.heardWhenAsking, u.heard = u.heard, slices.Clone(u.heard)
	u.heard[self]++
	u.phase, u.current.asked = waiting, lab.Stopwatch(env)
	lab.Mark(env, draw.Waiting, "want")
	u.Lock.Acquire(&u.port)
	if u.workload.Gossip {
		n := protocol.ID(u.workload.Processes)
		env.Send((self+n-1)%n, Envelope[M]{cue: gossip, heard: u.heard})
	}
}

func (u *User[M]) hear(theirs []int32) {
	ahead, behind := false, false
	for i, count := range theirs {
		ahead, behind = ahead || count > u.heard[i], behind || count < u.heard[i]
	}
	switch {
	case ahead && behind:
		merged := make([]int32, len(theirs))
		for i, count := range theirs {
			merged[i] = max(count, u.heard[i])
		}
		u.heard = merged
	case ahead:
		u.heard = theirs
	}
}
