package simcluster

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/takt/takt/internal/coordinator"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
)

// ErrNoProgress is the kind of a Trial's error if nothing unsafe happened, but a worker
// was stuck after the faults had stopped.
var ErrNoProgress = errors.New("no progress")

// Trial is a run under random faults. All its choices come from its seed.
type Trial struct {
	*Cluster
	Workers []*Worker
	// Span is how long the faults go on.
	Span time.Duration
}

// NewTrial draws a cluster and its workers.
func NewTrial(seed uint64) *Trial {
	c := New(seed, Config{Servers: []int{3, 3, 3, 2, 1}[seed%5], CheckpointAfter: 5 + seed%40})
	t := &Trial{Cluster: c, Span: 8 * time.Second}
	skewed := c.Chance(0.5)
	for _, s := range c.Servers {
		if skewed {
			s.Skew = c.Between(-time.Hour, time.Hour)
		}
	}
	for i := range 2 + c.Rand.IntN(3) {
		ttl := c.Between(500*time.Millisecond, 4*time.Second)
		if c.Chance(0.15) {
			ttl = coordinator.MaxClaimTTL + time.Second
		}
		t.Workers = append(t.Workers, c.AddWorker(fmt.Sprint("client", i+1), ttl, !skewed))
	}
	for i := range c.Rand.IntN(3) {
		t.Workers = append(t.Workers, c.addPlainWorker(fmt.Sprint("curl", i+1), c.Between(500*time.Millisecond, 2*time.Second)))
	}
	return t
}

// Run inflicts the faults, heals them, and waits for every worker to get further.
func (t *Trial) Run() error {
	calm := t.Network
	t.inflict()
	if err := t.Cluster.Run(t.Span); err != nil {
		return err
	}
	t.Network, t.Engine.Faults = calm, 0
	for _, w := range t.Workers {
		w.Grants = 0
	}
	stuck := func(w *Worker) bool { return w.Grants < 2 }
	if !t.RunUntil(3*time.Minute, func() bool { return !slices.ContainsFunc(t.Workers, stuck) }) && t.Err() == nil {
		return fmt.Errorf("%w: %s is stuck", ErrNoProgress, t.Workers[slices.IndexFunc(t.Workers, stuck)].Name)
	}
	return t.Err()
}

func (t *Trial) inflict() {
	c := t.Cluster
	level := func(most float64) float64 { return most * float64(c.Rand.IntN(3)) / 2 }
	c.Network.Loss, c.Network.Duplication, c.Network.Stall = level(0.004), level(0.02), level(0.01)
	c.Network.MaxStall, c.Network.MaxDelay = c.Between(0, 1500*time.Millisecond), c.Between(time.Millisecond, 10*time.Millisecond)
	c.Engine.Faults = level(0.02)

	var mortal []protocol.ID
	for _, s := range c.Servers {
		mortal = append(mortal, s.ID)
	}
	for _, client := range c.Clients {
		mortal = append(mortal, client.ID)
	}
	all := append(slices.Clone(mortal), c.Engine.ID)
	for _, caller := range c.Callers {
		all = append(all, caller.ID)
	}
	for _, id := range all {
		const mostDrift = 9900 // parts per million: two clocks differ by just under the promised 2%
		c.Drift(id, []int{-mostDrift, 0, mostDrift}[c.Rand.IntN(3)])
	}
	c.Inflict(sim.Faults{Crash: mortal, Pause: all, Partition: all, Every: c.Between(300*time.Millisecond, 2*time.Second), Longest: 4 * time.Second}, t.Span)

	overlap := c.Between(0, 2*time.Second)
	c.Elect(overlap)
	for range c.Rand.IntN(6) {
		c.After(c.Between(0, t.Span), func() { c.Transfer(c.Servers[c.Rand.IntN(len(c.Servers))], overlap) })
	}
}
