package mutex

import (
	"testing"

	"github.com/takt/takt/sim/check"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/sim/search"
)

type oneLock struct{ Mutex }

func (l oneLock) Acquire(env Env) { l.Mutex.Acquire(env, "x") }
func (l oneLock) Release(env Env) { l.Mutex.Release(env, "x") }
func (l oneLock) Held() bool      { return l.State("x") == Held }

// An OK can tell a process that a third has asked. That takes 14 steps.
func TestFairInASecondRound(t *testing.T) {
	system := check.Mutex(check.Workload{Processes: 3, Entries: 2}, func(env Env) oneLock {
		return oneLock{New(env, Config{Members: lab.IDs(3), Fair: true})}
	})
	r := system.Explore(t.Context(), lab.Budget{Options: search.Options{MaxStates: 40_000}})
	if r.Verdict == search.Violated || r.Search.Depth <= 14 {
		t.Errorf("at depth %d: %v", r.Search.Depth, r.Err())
	}
}
