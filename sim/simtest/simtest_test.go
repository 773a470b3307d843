package simtest_test

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/simtest"
)

func ExampleSeeds() {
	_ = func(t *testing.T) { // the body of a test
		simtest.Seeds(t, 1000, func(seed uint64) error {
			w := sim.New[string](seed, sim.Network{MaxDelay: time.Millisecond, Loss: 0.1})
			// Add processes and faults, and check invariants in w.AfterStep.
			return w.Run(time.Minute)
		})
	}
}

func TestWhichSeedsRun(t *testing.T) {
	n := 3
	if testing.Short() {
		n = 30
	}
	for _, c := range []struct{ seeds, seed, want string }{
		{"", "", "[1 2 3]"},
		{"2", "", "[1 2]"},
		{"2", "0", "[0]"},
		{"", "18446744073709551615", "[18446744073709551615]"},
	} {
		t.Setenv("TAKT_SEEDS", c.seeds)
		t.Setenv("TAKT_SEED", c.seed)
		var mu sync.Mutex
		var got []uint64
		simtest.Seeds(t, n, func(seed uint64) error {
			mu.Lock()
			defer mu.Unlock()
			if got = append(got, seed); len(got) > 3 {
				return errors.New("too many seeds")
			}
			return nil
		})
		if slices.Sort(got); fmt.Sprint(got) != c.want {
			t.Errorf("%+v ran %v", c, got)
		}
	}
}

// TestFailure runs itself in a child process, where it fails.
func TestFailure(t *testing.T) {
	if how := os.Getenv("SIMTEST_FAILURE"); how != "" {
		t.Run("it's a+b", func(t *testing.T) {
			simtest.Seeds(t, 10, func(seed uint64) error {
				if seed != 7 {
					return nil
				}
				if how == "panic" {
					panic("boom")
				}
				return errors.New("two holders")
			})
		})
		return
	}
	for _, c := range []struct{ how, seeds, want string }{
		{"error", "", "seed 7: two holders"},
		{"panic", "", "seed 7: panic: boom"},
		{"error", "", `TAKT_SEED=7 go test -v -run '^TestFailure$/^it'\''s_a\+b$' github.com/takt/takt/sim/simtest` + "\n"},
		{"error", "0", "TAKT_SEEDS=0 would run nothing"},
		{"error", "many", "TAKT_SEEDS: "},
	} {
		child := exec.Command(os.Args[0], "-test.run=^TestFailure$")
		child.Env = append(os.Environ(), "SIMTEST_FAILURE="+c.how, "TAKT_SEED=", "TAKT_SEEDS="+c.seeds)
		if out, err := child.CombinedOutput(); err == nil || !strings.Contains(string(out), c.want) {
			t.Errorf("%+v: %v\n%s", c, err, out)
		}
	}
}
