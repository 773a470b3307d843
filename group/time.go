package group

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/timekeeper"
)

// TimeAlgorithm is how a group keeps its clocks together.
type TimeAlgorithm string

// The algorithms for time.
const (
	Berkeley  TimeAlgorithm = "berkeley"  // an elected daemon polls and corrects the others; the default
	Averaging TimeAlgorithm = "averaging" // each announces its time, and corrects itself
)

// clock is the group's time as the goroutines of this member read it.
type clock struct {
	*timekeeper.Face
	start sync.Once
}

func (g *Group) runningClock() *timekeeper.Face {
	g.clock.start.Do(func() {
		g.clock.Explain(errors.New("too few of the group's members have answered"))
		g.host.Do(g.machine.StartClock)
	})
	return g.clock.Face
}

// Now reads the group's time, which began as the average of the members' clocks. It is
// not tied to UTC. The interval holds the clocks of most members, so any two members'
// intervals overlap, and their estimates differ by no more than the sum of their bounds.
//
// The first call starts the members' clocks, and waits up to five seconds for a reading
// before it fails with [takt.ErrUnavailable]. After one success Now touches no network,
// and fails only with [Group.Err].
func (g *Group) Now() (takt.Time, error) {
	t, err := g.runningClock().Now()
	if err != nil {
		err = cmp.Or(g.Err(), err)
	}
	return takt.Time(t), err
}

// WaitUntil returns once the clocks of most members have passed t, so that every later
// reading in the group has a Latest after it.
func (g *Group) WaitUntil(ctx context.Context, t time.Time) error {
	if err := g.runningClock().WaitUntil(ctx, t); err != nil {
		return cmp.Or(g.Err(), g.gaveUp(ctx))
	}
	return nil
}
