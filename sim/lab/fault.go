package lab

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/takt/takt/protocol"
)

// Hazards says which faults a run draws from its seed.
type Hazards struct {
	Loss        float64 `json:"loss,omitempty"`        // the chance that a message vanishes
	Duplication float64 `json:"duplication,omitempty"` // the chance that it arrives twice
	Crashes     int     `json:"crashes,omitempty"`     // processes that crash for good
	Restarts    int     `json:"restarts,omitempty"`    // crashes from which a process comes back
	Partitions  int     `json:"partitions,omitempty"`  // each of which heals
	Drift       int     `json:"drift,omitempty"`       // the most that a clock is off, in parts per million
}

// FaultKind is the sort of a [Fault].
type FaultKind string

// The kinds of fault, and what each makes of [Fault.Who].
const (
	Crash     FaultKind = "crash"     // one process
	Partition FaultKind = "partition" // one side
	Drift     FaultKind = "drift"     // one process, whose clock gains N parts per million
	Slow      FaultKind = "slow"      // a sender and a receiver; each message takes For longer
	Lose      FaultKind = "lose"      // a sender and a receiver; their Nth message, from 1
	Duplicate FaultKind = "duplicate" // likewise
)

// Fault is one misfortune.
type Fault struct {
	Kind FaultKind     `json:"kind"`
	Who  []protocol.ID `json:"who"`
	N    int           `json:"n,omitempty"`
	At   time.Duration `json:"at_ns,omitempty"`
	For  time.Duration `json:"for_ns,omitempty"` // 0 makes a crash or a partition last for ever
}

func (f Fault) describe(names []string) string {
	who := make([]string, len(f.Who))
	for i, id := range f.Who {
		who[i] = names[id]
	}
	when := fmt.Sprint("at ", f.At.Round(time.Microsecond))
	if f.For > 0 {
		when += fmt.Sprint(", for ", f.For.Round(time.Microsecond))
	}
	switch f.Kind {
	case Crash:
		return fmt.Sprintf("%s crashes %s", who[0], when)
	case Partition:
		return fmt.Sprintf("a partition cuts off %s %s", strings.Join(who, ", "), when)
	case Drift:
		return fmt.Sprintf("the clock of %s drifts by %+d ppm", who[0], f.N)
	case Slow:
		return fmt.Sprintf("messages from %s to %s take %v longer", who[0], who[1], f.For)
	case Lose:
		return fmt.Sprintf("message %d from %s to %s is lost", f.N, who[0], who[1])
	}
	return fmt.Sprintf("message %d from %s to %s arrives twice", f.N, who[0], who[1])
}

// MaxDrift is the most that a clock may be off, in parts per million.
const MaxDrift = 500_000

// check guards against a schedule that was edited, or made for another system.
func (f Fault) check(processes int) error {
	const century = 100 * 365 * 24 * time.Hour
	wanted, known := map[FaultKind]int{Crash: 1, Drift: 1, Slow: 2, Lose: 2, Duplicate: 2, Partition: max(1, len(f.Who))}[f.Kind]
	switch {
	case !known:
		return fmt.Errorf("there is no fault called %q", f.Kind)
	case len(f.Who) != wanted || slices.Min(f.Who) < 0 || int(slices.Max(f.Who)) >= processes:
		return fmt.Errorf("a %s fault names %v, but needs %d of the processes 0 to %d", f.Kind, f.Who, wanted, processes-1)
	case min(f.At, f.For) < 0 || max(f.At, f.For) > century:
		return fmt.Errorf("a %s fault has a time that is negative or beyond a century", f.Kind)
	case f.Kind == Drift && max(f.N, -f.N) > MaxDrift:
		return fmt.Errorf("a drift of %d ppm is beyond %d", f.N, MaxDrift)
	}
	return nil
}

// plan draws the faults that do not depend on what is sent.
func (s *System[M, P]) plan(r *rand.Rand, h Hazards) (faults []Fault) {
	window := cmp.Or(s.Window, 10*s.Links.Longest())
	moment := func() time.Duration { return 1 + time.Duration(r.Int64N(int64(window))) }
	shuffled := func(ids []protocol.ID) []protocol.ID {
		r.Shuffle(len(ids), func(i, j int) { ids[i], ids[j] = ids[j], ids[i] })
		return ids
	}
	n := len(s.Names)
	frail := shuffled(slices.DeleteFunc(IDs(n), func(id protocol.ID) bool {
		return slices.Contains(s.Sturdy, id) ||
			slices.ContainsFunc(s.Script, func(f Fault) bool { return f.Kind == Crash && f.Who[0] == id })
	}))
	frail = slices.DeleteFunc(frail, func(id protocol.ID) bool {
		dies := len(faults) < h.Crashes && !slices.Contains(s.Replicated, id)
		if dies {
			faults = append(faults, Fault{Kind: Crash, Who: []protocol.ID{id}, At: moment()})
		}
		return dies
	})
	for i := 0; i < h.Restarts && len(frail) > 0; i++ {
		faults = append(faults, Fault{Kind: Crash, Who: []protocol.ID{frail[r.IntN(len(frail))]}, At: moment(), For: moment()})
	}
	for i := 0; i < h.Partitions && n > 1; i++ {
		side := shuffled(IDs(n))[:1+r.IntN(n/2)]
		slices.Sort(side)
		faults = append(faults, Fault{Kind: Partition, Who: side, At: moment(), For: moment()})
	}
	for i := 0; i < n && h.Drift > 0; i++ {
		most := min(h.Drift, MaxDrift)
		faults = append(faults, Fault{Kind: Drift, Who: []protocol.ID{protocol.ID(i)}, N: r.IntN(2*most+1) - most})
	}
	slices.SortStableFunc(faults, func(a, b Fault) int { return cmp.Compare(a.At, b.At) })
	return faults
}
