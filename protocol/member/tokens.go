package member

import "time"

// A member that keeps its permissions enters again and again without a word, so the
// survivors cannot know the last fencing token of one that has died. They can bound it,
// because tokens are rationed: a view issues them from its floor at no more than one
// rate, and the next view's floor assumes a higher one. If the whole group dies, the
// next floor comes from the wall clock, at a rate that is higher still.
//
// The rates are in tokens for each 2 µs. Their gaps allow for clocks that drift.
const (
	issueRate   = 6
	ceilingRate = 7
	wallRate    = 8
	ratePeriod  = 2 * time.Microsecond

	// burst is how many tokens a view may issue at once.
	burst = 1024
	// wallOrigin is the start of 2025. Counted from there, tokens stay below 2^53 until 2096.
	wallOrigin = 1735689600 * time.Second
)

func tokensIn(d time.Duration, rate uint64) uint64 { return uint64(max(d, 0)/ratePeriod) * rate }

func wallToken(wall time.Duration) uint64 { return tokensIn(wall-wallOrigin, wallRate) }

// mayIssue reports whether a token is within the ration. That only grows, so the clock,
// which costs as much as the rest of an entry, is seldom read.
func (v *view) mayIssue(env Env, token uint64) bool {
	if token > v.ration {
		v.ration = v.floor + burst + tokensIn(env.Now()-v.installed, issueRate)
	}
	return token <= v.ration
}

// ceiling bounds the tokens of the last view that this member was Ready for. Nobody
// can have installed that view any earlier.
type ceiling struct {
	floor uint64
	since time.Duration
}

func (c ceiling) at(now time.Duration) uint64 {
	if c == (ceiling{}) {
		return burst
	}
	return c.floor + burst + tokensIn(now-c.since+ratePeriod, ceilingRate)
}
