package lab_test

import (
	"context"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/sim/search"
)

func TestStatesAreCountedExactly(t *testing.T) {
	reordered := sending(2, "a", "b", "c")()
	reordered.Links.Reorder = true
	for name, c := range map[string]struct {
		system *system
		states int
	}{
		"arrangements of up to four messages": {sending(5, "a")(), 1 + 4 + 12 + 24 + 24},
		"merges of two links of two":          {sending(3, "a", "b")(), 1 + 2 + 4 + 6 + 6},
		"one link":                            {sending(2, "a", "b", "c")(), 4},
		"one link that reorders":              {reordered, 1 + 3 + 6 + 6},
	} {
		if r := c.system.Explore(t.Context(), lab.Budget{}); r.Verdict != search.Holds || r.Search.States != c.states {
			t.Errorf("%s: %s with %d states, want %d", name, r.Verdict, r.Search.States, c.states)
		}
	}
}

func TestEachFaultNeedsItsBudget(t *testing.T) {
	dropping := sending(2, "a", "b")(never("b1"))
	dropping.Links.Drop = true
	for name, c := range map[string]struct {
		system *system
		budget lab.Budget
		steps  []string
	}{
		"loss":      {dropping, lab.Budget{Losses: 1}, []string{"a1 from p1 to p0 is lost", "p0 receives b1 from p1"}},
		"duplicate": {sending(2, "a")(never("a1", "a1")), lab.Budget{Duplicates: 1}, []string{"p0 receives a copy of a1 from p1", "p0 receives a1 from p1"}},
		"crash":     {toys(2, asking, hears("pong")), lab.Budget{Crashes: 1}, []string{"p1 crashes", "p0: timeout"}},
		"restart":   {sending(2, "a")(never("a1", "a1")), lab.Budget{Restarts: 1}, []string{"p0 receives a1 from p1", "p1 crashes, for a while", "p1 restarts", "p0 receives a1 from p1"}},
		"partition": {toys(2, asking, never("timeout")), lab.Budget{Partitions: 1}, []string{"a partition cuts off p0", "p0: timeout"}},
		"stall":     {toys(2, asking, never("timeout")), lab.Budget{Stalls: 1}, []string{"p0: timeout, while messages are held up"}},
	} {
		t.Run(name, func(t *testing.T) {
			if r := c.system.Explore(t.Context(), lab.Budget{}); r.Verdict != search.Holds {
				t.Errorf("with no fault: %v", r.Err())
			}
			r := c.system.Explore(t.Context(), c.budget)
			if r.Verdict != search.Violated || !slices.Equal(r.Schedule.Steps, c.steps) {
				t.Fatalf("%s by %q, want %q", r.Verdict, r.Schedule.Steps, c.steps)
			}
			if again, err := c.system.Replay(r.Schedule); err != nil || *again.Failure() != *r.Failure() {
				t.Errorf("the replay gives %v, %v", again.Err(), err)
			}
		})
	}
}

func TestTimeoutsKeepTheirOrderAndActionsDoNot(t *testing.T) {
	timeouts := toys(1, func(_ *toy, env env, m string) {
		switch m {
		case "boot":
			env.After(3*time.Second, "third")
			env.After(2*time.Second, "second")
		case "second":
			env.After(2*time.Second, "fourth")
		}
	}, never("third"), never("second", "fourth"))
	if r := timeouts.Explore(t.Context(), lab.Budget{Stalls: 2}); r.Verdict != search.Holds {
		t.Error(r.Err())
	}
	actions := toys(1, func(_ *toy, env env, m string) {
		if m == "boot" {
			env.After(time.Hour, "late")
			lab.Sometime(env, time.Second, "soon")
		}
	}, never("late"))
	if r := actions.Explore(t.Context(), lab.Budget{}); r.Verdict != search.Violated {
		t.Error("an action must be able to come after any timeout")
	}
}

// Crashing the stuck process would reach the goal, but that is no way out.
func TestLivelockIsFoundWithCrashesToSpare(t *testing.T) {
	s := toys(2, func(t *toy, env env, m string) {
		if m == "boot" && env.Self() == 1 {
			env.Send(0, "hello")
		}
		if m == "tick" {
			t.log = t.log[:len(t.log)-1]
		}
		if env.Self() == 1 {
			env.After(time.Second, "tick")
		}
	}, hears("hello"))
	s.Sturdy = []protocol.ID{1}
	r := s.Explore(t.Context(), lab.Budget{Losses: 1, Crashes: 1})
	if want := []string{"hello from p1 to p0 is lost"}; !slices.Equal(r.Schedule.Steps, want) {
		t.Errorf("%s by %q, want %q", r.Verdict, r.Schedule.Steps, want)
	}
}

func TestUnknownIsNotAPass(t *testing.T) {
	endless := toys(1, func(_ *toy, env env, _ string) { env.After(time.Second, "tick") })
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	calls := 0
	for reason, r := range map[string]lab.Report{
		"budget":          endless.Explore(t.Context(), lab.Budget{Options: search.Options{MaxStates: 50}}),
		"canceled":        endless.Explore(cancelled, lab.Budget{}),
		"reads its clock": toys(1, func(_ *toy, env env, _ string) { env.Now() }).Explore(t.Context(), lab.Budget{}),
		"at most 16":      sending(17)().Explore(t.Context(), lab.Budget{}),
		"not deterministic": toys(1, func(t *toy, _ env, _ string) {
			if calls++; calls == 1 {
				t.log = []string{"odd"}
			}
		}, never("odd")).Explore(t.Context(), lab.Budget{}),
	} {
		if r.Verdict != search.Unknown || !strings.Contains(r.Err().Error(), reason) {
			t.Errorf("%s: got %s, %v", reason, r.Verdict, r.Err())
		}
	}
}

func TestPanicIsAViolationWithItsLine(t *testing.T) {
	s := toys(2, func(t *toy, env env, m string) {
		if asking(t, env, m); m == "pong" {
			t.log[5] = m
		}
	})
	for _, r := range []lab.Report{s.Explore(t.Context(), lab.Budget{}), s.Run(1, lab.Hazards{})} {
		if f := r.Failure(); f == nil || !strings.Contains(f.Detail, "index out of range") || !strings.Contains(f.Detail, "explore_test.go") {
			t.Errorf("got %v", r.Err())
		}
	}
}

func TestSearchDoesNotDependOnTheCores(t *testing.T) {
	s := sending(7, "a")(never("a3", "a1", "a6", "a2", "a5", "a4"))
	s.Links.Reorder = true
	budget := lab.Budget{Losses: 1}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	want := s.Explore(t.Context(), budget)
	runtime.GOMAXPROCS(4)
	if got := s.Explore(t.Context(), budget); !reflect.DeepEqual(got, want) || got.Verdict != search.Violated {
		t.Errorf("on four cores %+v, on one %+v", got, want)
	}
}

func TestReplayNamesAStepThatCannotHappen(t *testing.T) {
	_, err := toys(2, asking).Replay(lab.Schedule{Searched: true, Steps: []string{"p0 receives pong from p1"}})
	if err == nil || !strings.Contains(err.Error(), "step 1") || !strings.Contains(err.Error(), "p1 receives ping from p0") {
		t.Errorf("got %v", err)
	}
}
