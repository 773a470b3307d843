package main

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestDriveCountsOnlyTheMeasuredPeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		got, err := timing{warmup: time.Second, duration: 2 * time.Second}.drive(t.Context(), 3, func(_ context.Context, worker int) error {
			time.Sleep([]time.Duration{10, 100, 1}[worker] * time.Millisecond)
			if worker == 2 {
				return errNotCounted
			}
			return nil
		})
		if want := (result{rate: 110, p50: 10 * time.Millisecond, p99: 100 * time.Millisecond}); got != want || err != nil {
			t.Errorf("got %v, %v; want %v", got, err, want)
		}
	})
}

func TestDriveGivesUpOnAStuckWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		stuck := make(chan error)
		defer close(stuck)
		_, err := timing{duration: time.Second}.drive(t.Context(), 1, func(context.Context, int) error { return <-stuck })
		if err == nil || !strings.Contains(err.Error(), "still busy") {
			t.Errorf("got %v", err)
		}
	})
}

func TestBrokenLocksAreCaught(t *testing.T) {
	var mu sync.Mutex
	for want, lock := range map[string]locker{
		"exclusion broken": func(context.Context, string, limit) (grant, error) {
			return grant{unlock: func() error { return nil }}, nil
		},
		"token order broken": func(context.Context, string, limit) (grant, error) {
			mu.Lock()
			defer mu.Unlock()
			return grant{token: 7, unlock: func() error { return nil }}, nil
		},
	} {
		_, err := lockLoad{name: oneName}.run(t.Context(), timing{duration: time.Minute}, slices.Repeat([]locker{lock}, 4))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestReport(t *testing.T) {
	fixed := func(system string, rate float64, err error) contender {
		return contender{system, func(context.Context, *rig) (result, error) {
			return result{rate: rate, p50: 73 * time.Microsecond, p99: 1234 * time.Microsecond}, err
		}}
	}
	broken := errors.New("broken")
	suites := []suite{{name: "s", rows: []row{{
		name: "r", must: 15, aim: 25, subject: fixed("takt", 12345, nil),
		peers:  []contender{fixed("slow", 500, nil), fixed("fast", 1000, nil), fixed("gone", 0, notInstalled("gone"))},
		others: []contender{fixed("unsafe", 9000, nil), fixed("bad", 1, broken)},
	}}}}
	results, absent, err := measureAll(t.Context(), settings{rounds: 1}, suites)
	if !errors.Is(err, broken) {
		t.Errorf("the failure was reported as %v", err)
	}
	var out strings.Builder
	printReport(&out, timing{}, suites, results, absent)
	for _, want := range []string{
		"Left out: gone is not installed.",
		"| r | 12,300 | 73 µs | 1.23 ms | fast 1,000 | 73 µs | 1.23 ms | 12.3x | 15x | 25x | MISSED | slow 500; unsafe 9,000 |",
	} {
		if !strings.Contains(strings.Join(strings.Fields(out.String()), " "), want) {
			t.Errorf("the report lacks %q:\n%s", want, &out)
		}
	}
}

func TestChoose(t *testing.T) {
	chosen, err := choose([]suite{lockSuite}, patterns{"solo", "hot*"}, patterns{"etcd"})
	if err != nil || len(chosen[0].rows) != 3 {
		t.Errorf("got %v, %v", chosen, err)
	}
	if _, err := choose(suites, patterns{"solo", "sollo"}, nil); err == nil {
		t.Error("a misspelt row was accepted")
	}
	if _, err := choose(suites, nil, patterns{"ectd"}); err == nil {
		t.Error("a misspelt system was accepted")
	}
}

func TestNamesAreUnique(t *testing.T) {
	seen := map[cell]bool{}
	for _, s := range suites {
		for _, r := range s.rows {
			for _, c := range r.contenders() {
				if seen[cell{r.name, c.system}] {
					t.Errorf("%s is measured twice on %s", r.name, c.system)
				}
				seen[cell{r.name, c.system}] = true
			}
		}
	}
}

func TestRoundsShowTheMedian(t *testing.T) {
	inTurn := func(rates ...float64) contender {
		return contender{"takt", func(context.Context, *rig) (result, error) {
			rate := rates[0]
			rates = rates[1:]
			return result{rate: rate}, nil
		}}
	}
	suites := []suite{{rows: []row{{name: "aimed", aim: 1, subject: inTurn(9, 1, 4)}, {name: "once", subject: inTurn(7)}}}}
	results, _, err := measureAll(t.Context(), settings{rounds: 3}, suites)
	if aimed, once := results[cell{"aimed", "takt"}].rate, results[cell{"once", "takt"}].rate; err != nil || aimed != 4 || once != 7 {
		t.Fatal(aimed, once, err)
	}
}
