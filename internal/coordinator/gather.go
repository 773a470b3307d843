package coordinator

import "time"

// A write costs about the same whatever it holds. Under load, the clients that one
// write has answered are back within moments, and starting the next without them
// would double the number of writes. So it waits until as many commits have come as
// there were in the last write and behind it, but never for long, and not for a few.
const (
	gatherTime = time.Millisecond // from the end of the last write
	gatherFrom = 8                // commits
)

type gathering struct {
	queued, writing int // commits
	expected        int
	until           time.Duration
	timerSet        bool
}

func (g *gathering) written(now time.Duration) {
	*g = gathering{queued: g.queued, expected: g.writing + g.queued, until: now + gatherTime}
}

// gather reports whether the next write is to wait for more commits.
func (t *term) gather() bool {
	g := &t.txns.gathering
	if g.queued == 0 || g.queued >= g.expected || g.expected < gatherFrom || t.now() >= g.until || t.log.RecordReady() {
		g.writing, g.queued = g.writing+g.queued, 0
		return false
	}
	if !g.timerSet {
		g.timerSet = true
		t.env.After(g.until-t.now(), Message{gathered: true})
	}
	return true
}
