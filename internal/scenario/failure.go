package scenario

import (
	"cmp"
	"slices"

	"github.com/takt/takt/sim/lab"
)

// Case is one execution of a scenario. It is what a saved failure holds.
type Case struct {
	Scenario string       `json:"scenario"`
	Settings Settings     `json:"settings"`
	Schedule lab.Schedule `json:"schedule"`
}

// Shrink carries a failed run over to the fewest processes and rounds at which it
// can be provoked, and then shortens it.
func (sc *Scenario) Shrink(s Settings, m lab.Model, failed lab.Report) (Settings, lab.Model, lab.Report) {
	if !s.Search {
		for _, smaller := range sc.smaller(s) {
			model, err := sc.Model(&smaller)
			if err != nil {
				continue
			}
			if r, ok := lab.Provoke(model, failed.Failure().Claim, s.Hazards); ok && r.Steps < failed.Steps {
				s, m, failed = smaller, model, r
				break
			}
		}
	}
	return s, m, lab.Shrink(m, failed, s.Hazards)
}

// smaller lists a few sizes below that of s, the smallest first.
func (sc *Scenario) smaller(s Settings) (sizes []Settings) {
	steps := func(least, most int) []int {
		return slices.Compact([]int{least, min(least+1, most), min(2*least+2, most)})
	}
	for _, nodes := range steps(sc.Nodes.Min, s.Nodes) {
		for _, rounds := range steps(sc.Rounds.Min, s.Rounds) {
			if small := s; nodes != s.Nodes || rounds != s.Rounds {
				small.Nodes, small.Rounds = nodes, rounds
				sizes = append(sizes, small)
			}
		}
	}
	size := func(s Settings) int { return max(1, s.Nodes*s.Nodes) * max(1, s.Rounds) }
	slices.SortStableFunc(sizes, func(a, b Settings) int { return cmp.Compare(size(a), size(b)) })
	return sizes
}
