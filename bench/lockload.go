package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"
	"time"
)

// lockLoad is a workload in which each worker locks a name and unlocks it.
type lockLoad struct {
	workers int
	conns   int // how many connections they share; 0 gives each its own
	// name is the name of a worker's nth lock.
	name func(worker, n int) string
	// limit is the mode of a worker's nth lock; nil means exclusive.
	limit func(worker, n int) limit
	// handOffs counts only grants to another worker than the last, so that an
	// unfair lock gains nothing by starving the rest.
	handOffs bool
	hold     time.Duration // how long a worker keeps each lock
}

func oneName(_, _ int) string { return "hot" }

func nameEach(worker, _ int) string { return "spread/" + strconv.Itoa(worker) }

func freshName(worker, n int) string {
	return "fresh/" + strconv.Itoa(worker) + "/" + strconv.Itoa(n)
}

func unrelatedName(_, _ int) string { return randomLetters(16) }

func randomLetters(n int) string {
	letters := make([]byte, n)
	for i := range letters {
		letters[i] = 'a' + rand.N[byte](26)
	}
	return string(letters)
}

// on returns the contenders that run the workload on some systems.
func (l lockLoad) on(systems ...lockSystem) []contender {
	var contenders []contender
	for _, system := range systems {
		contenders = append(contenders, contender{system.name, func(ctx context.Context, r *rig) (result, error) {
			lockers, err := l.connect(ctx, r, system)
			if err != nil {
				return result{}, err
			}
			return l.run(ctx, r.timing, lockers)
		}})
	}
	return contenders
}

// against is the row of the workload on takt and on one peer.
func (l lockLoad) against(subject, peer lockSystem) row {
	return row{subject: l.on(subject)[0], peers: l.on(peer)}
}

func (l lockLoad) connect(ctx context.Context, r *rig, system lockSystem) (lockers []locker, err error) {
	conns := make([]lockConn, l.workers)
	if l.conns > 0 {
		conns = conns[:l.conns]
	}
	for i := range conns {
		if conns[i], err = system.dial(ctx, r); err != nil {
			return nil, err
		}
	}
	lockers = make([]locker, l.workers)
	for i := range lockers {
		if lockers[i], err = conns[i%len(conns)](); err != nil {
			return nil, err
		}
	}
	return lockers, nil
}

// run drives one worker with each locker.
func (l lockLoad) run(ctx context.Context, t timing, lockers []locker) (result, error) {
	type worker struct {
		n     int
		name  string // that guard is for
		guard *guard
	}
	workers := make([]worker, len(lockers))
	guards := map[string]*guard{} // only a worker's first name can be another's too
	for i := range workers {
		name := l.name(i, 0)
		if guards[name] == nil {
			guards[name] = &guard{last: -1}
		}
		guards[name].users++
		workers[i] = worker{name: name, guard: guards[name]}
	}
	prefix := randomLetters(4) // keeps an earlier row's names and claims out of this one
	return t.drive(ctx, len(lockers), func(ctx context.Context, i int) error {
		w := &workers[i]
		name, mode := l.name(i, w.n), exclusive
		if l.limit != nil {
			mode = l.limit(i, w.n)
		}
		if name != w.name {
			w.name, w.guard = name, &guard{last: -1}
		}
		w.n++
		held, err := lockers[i](ctx, prefix+name, mode)
		if err != nil {
			return err
		}
		handOff, err := w.guard.visit(i, mode, held.token)
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		time.Sleep(l.hold)
		if err := held.unlock(); err != nil {
			return err
		}
		if l.handOffs && !handOff {
			return errNotCounted
		}
		return nil
	})
}

// guard is the resource that one lock protects. It notices when the lock fails to.
type guard struct {
	users int // how many workers have this name

	mu       sync.Mutex
	visits   int
	inside   int
	mode     limit // of those inside
	last     int   // the latest worker to enter
	highest  uint64
	lastSole uint64 // the token of the latest exclusive holder
}

// visit is a holder's critical section. It reports whether the lock changed hands.
func (g *guard) visit(worker int, mode limit, token uint64) (handOff bool, err error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.inside > 0 && (mode != g.mode || g.inside >= int(mode)) {
		return false, fmt.Errorf("exclusion broken: worker %d got in beside worker %d", worker, g.last)
	}
	// Holders that overlap may get here in any order.
	floor := g.lastSole
	if mode == exclusive {
		floor, g.lastSole = g.highest, token
	}
	if token != 0 && token <= floor {
		return false, fmt.Errorf("token order broken: %d came after %d", token, floor)
	}
	handOff = worker != g.last
	g.mode, g.last, g.highest = mode, worker, max(g.highest, token)

	// An empty critical section would hardly ever be seen to overlap with another,
	// so now and then a holder stays while others run.
	if g.visits++; g.users > 1 && g.visits%16 == 0 {
		g.inside++
		g.mu.Unlock()
		runtime.Gosched()
		g.mu.Lock()
		g.inside--
	}
	return handOff, nil
}
