package lab

import "slices"

// Bounds on the work of shrinking. They count steps, not time, so that a failure
// shrinks to the same schedule everywhere.
const (
	shrinkSeeds = 300
	shrinkSteps = 1_000_000
)

// Shrink looks for a shorter run that violates the same property as a failed one.
// It tries other seeds under the same hazards, and then takes out every fault that
// the failure can do without. Each candidate is a real run, so the result never
// depends on timing that the system could not have.
func Shrink(m Model, failed Report, h Hazards) Report {
	failure := failed.Failure()
	if failure == nil || failed.Schedule.Searched {
		return failed
	}
	if found, ok := Provoke(m, failure.Claim, h); ok && found.size() < failed.size() {
		failed = found
	}
	spent := 0
	for chunk := len(failed.Schedule.Faults); chunk > 0 && spent < shrinkSteps; {
		before := len(failed.Schedule.Faults)
		for end := before; end > 0 && spent < shrinkSteps; end -= chunk {
			fewer := failed.Schedule
			fewer.Faults = slices.Delete(slices.Clone(fewer.Faults), max(0, end-chunk), end)
			r, err := m.Replay(fewer)
			if spent += r.Steps + 1; err == nil && r.violates(failure.Claim) {
				failed = r
			}
		}
		if chunk > 1 || len(failed.Schedule.Faults) == before {
			chunk /= 2
		}
	}
	return failed
}

// Provoke returns the shortest of a few hundred runs that violates a claim. Use it
// to carry a failure over to a smaller system.
func Provoke(m Model, claim string, h Hazards) (shortest Report, found bool) {
	for seed, spent := uint64(1), 0; seed <= shrinkSeeds && spent < shrinkSteps; seed++ {
		r := m.Run(seed, h)
		if spent += r.Steps; r.violates(claim) && (!found || r.size() < shortest.size()) {
			shortest, found = r, true
		}
	}
	return shortest, found
}

func (r *Report) size() int { return r.Steps + r.Messages + len(r.Schedule.Faults) }

func (r *Report) violates(claim string) bool {
	failure := r.Failure()
	return failure != nil && failure.Claim == claim
}
