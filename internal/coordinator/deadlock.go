package coordinator

import (
	"fmt"
	"strings"

	"github.com/takt/takt/api"
)

// nest ties r to the locks that it is inside.
func (t *term) nest(r *request) {
	if len(r.stake.Inside) == 0 && r.Upgrades == nil {
		return
	}
	if r.Upgrades != nil {
		r.Nest(r.Upgrades)
	}
	for _, token := range r.stake.Inside {
		// An outer lock was granted first, so nothing can be inside itself. To be inside a
		// stranger's lock would be to say that the stranger waits, and could fail the waits of others.
		if outer := t.held[token]; outer != nil && outer.lease.Identity == r.lease.Identity && (r.token == 0 || token < r.token) {
			r.Nest(&outer.base().Request)
		}
	}
	if t.recovery.unreported > 0 {
		t.recovery.nested = append(t.recovery.nested, r)
	}
}

// breakDeadlock refuses r if its wait closes a cycle.
func (t *term) breakDeadlock(r *request) bool {
	cycle := t.table.Deadlock(&r.Request)
	if cycle == nil {
		return false
	}
	t.activity.Deadlocks++
	const mostShown = 16
	var steps []string
	for _, step := range cycle[:min(len(cycle), mostShown)] {
		verb := "waits for"
		if step.Held() {
			verb = "holds"
		}
		steps = append(steps, fmt.Sprintf("%s %s %s", step.Owner.who(), verb, step.Owner.names()))
	}
	if len(cycle) > mostShown {
		steps = append(steps, fmt.Sprintf("and %d more", len(cycle)-mostShown))
	}
	t.refuse(r, api.Fail(api.Reason_REASON_DEADLOCK, "deadlock: %s", strings.Join(steps, "; ")))
	return true
}
