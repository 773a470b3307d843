//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/takt/takt/internal/host"
)

// patience is how long recovery may take once every fault is healed.
const patience = time.Minute

// run is the whole suite. It keeps its files in dir.
func run(ctx context.Context, s settings, dir string, out io.Writer) error {
	fmt.Fprintf(out, "seed %d\n", s.seed)
	r := &rig{settings: s, dir: dir, rand: rand.New(rand.NewPCG(s.seed, 0))}
	err := r.start()
	if err == nil {
		err = r.rounds(ctx, out)
	}
	if err == nil {
		err = r.audit(ctx)
	}
	r.close()
	return errors.Join(err, r.history.check(out))
}

// rounds strikes, heals, and demands that every client gets on with every workload.
func (r *rig) rounds(ctx context.Context, out io.Writer) error {
	if err := r.recover(ctx); err != nil {
		return fmt.Errorf("at the start: %w", err)
	}
	var samples []usage
	defer func() { printUsage(out, samples) }()
	start, firstEpoch := time.Now(), r.epoch
	var deck []fault
	for len(samples) == 0 || len(deck) > 0 || time.Since(start) < r.duration {
		if len(deck) == 0 {
			deck = slices.Clone(r.faults)
			r.rand.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		hand := deck[:min(len(deck), 1+r.rand.IntN(2))]
		deck = deck[len(hand):]
		struck, err := r.strike(ctx, hand)
		if err != nil {
			return err
		}
		// Some faults end within a lease, and some outlast it.
		length := time.Duration(r.rand.Int64N(int64(2 * ttl)))
		fmt.Fprintf(out, "%7.1fs  %s for %.1fs", time.Since(start).Seconds(), struck, length.Seconds())
		time.Sleep(length)
		healed := time.Now()
		if err = r.heal(); err == nil {
			err = r.recover(ctx)
		}
		if err != nil {
			fmt.Fprintln(out)
			return fmt.Errorf("after %s: %w", struck, err)
		}
		fmt.Fprintf(out, "; all at work %.1fs later, in epoch %d\n", time.Since(healed).Seconds(), r.epoch)
		if len(r.faults) == 0 && r.epoch != firstEpoch {
			return errors.New("the coordinator changed with no fault")
		}
		samples = append(samples, measure(time.Since(start), r.service()))
	}
	return nil
}

func (r *rig) strike(ctx context.Context, hand []fault) (string, error) {
	// A change of members needs a healthy cluster. The other fault then finds the newcomer catching up.
	if hand = slices.Clone(hand); len(hand) == 2 && hand[1].name == "replace" {
		slices.Reverse(hand)
	}
	var struck []string
	for _, f := range hand {
		victims, err := f.strike(ctx, r)
		if err != nil {
			return "", fmt.Errorf("%s: %w", f, err)
		}
		struck = append(struck, strings.TrimSpace(f.name+" "+victims))
	}
	return cmp.Or(strings.Join(struck, " and "), "no fault"), nil
}

func (r *rig) heal() (err error) {
	r.network.heal(r.rand.IntN(2) == 0)
	for _, p := range r.all() {
		p.signal(syscall.SIGCONT)
		err = errors.Join(err, limitFiles(p, unix.RLIM_INFINITY))
	}
	return err
}

// recover restarts what the faults have ended, and waits until all is well.
func (r *rig) recover(ctx context.Context) error {
	for since := host.Now(); ; time.Sleep(50 * time.Millisecond) {
		for _, p := range r.all() {
			if err := p.revive(); err != nil {
				return err
			}
		}
		if err := cmp.Or(ctx.Err(), r.history.surprised()); err != nil {
			return err
		}
		err := r.well(ctx, since)
		if err == nil {
			break
		}
		if host.Now() > since+patience {
			for _, p := range r.all() {
				p.signal(syscall.SIGQUIT) // leaves its goroutines in its log
			}
			time.Sleep(time.Second)
			return fmt.Errorf("no recovery in %v: %w", patience, err)
		}
	}
	for _, p := range r.all() {
		p.doomed = false
	}
	return nil
}

func (r *rig) well(ctx context.Context, since time.Duration) error {
	if i := slices.IndexFunc(r.all(), func(p *process) bool { return p.leaving }); i >= 0 {
		return fmt.Errorf("%s has not obeyed SIGTERM", r.all()[i])
	}
	if idle := r.history.idle(r.clients, r.workloads, since); len(idle) > 0 {
		return fmt.Errorf("%v get nothing done", idle)
	}
	if err := r.findCoordinator(ctx); err != nil || r.external {
		return err
	}
	return r.allVote(ctx)
}
