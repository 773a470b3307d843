// Package simtest runs a simulation over many seeds from a Go test.
package simtest

import (
	"fmt"
	"os"
	"regexp"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
)

// Seeds calls run with the seeds 1 to n, on every core, and fails the test with
// a command that replays a seed for which run returned an error or panicked.
//
// With -short it runs a tenth of them. TAKT_SEEDS replaces n, and TAKT_SEED
// runs one seed alone.
func Seeds(t *testing.T, n int, run func(seed uint64) error) {
	t.Helper()
	first, last := uint64(1), uint64(max(1, n))
	if testing.Short() {
		last = max(1, last/10)
	}
	if count, ok := setting(t, "TAKT_SEEDS"); ok {
		if count == 0 {
			t.Fatal("TAKT_SEEDS=0 would run nothing")
		}
		last = count
	}
	if seed, ok := setting(t, "TAKT_SEED"); ok {
		first, last = seed, seed
	}

	var (
		taken   atomic.Uint64
		failure atomic.Pointer[string]
		workers sync.WaitGroup
	)
	for range runtime.GOMAXPROCS(0) {
		workers.Go(func() {
			for failure.Load() == nil {
				nth := taken.Add(1) - 1
				if nth > last-first {
					return
				}
				seed := first + nth
				if err := guarded(run, seed); err != nil {
					report := fmt.Sprintf("seed %d: %v\nreplay: %s", seed, err, replay(t, seed))
					failure.CompareAndSwap(nil, &report)
				}
			}
		})
	}
	workers.Wait()
	if report := failure.Load(); report != nil {
		t.Fatal(*report)
	}
}

func setting(t *testing.T, name string) (uint64, bool) {
	text := os.Getenv(name)
	if text == "" {
		return 0, false
	}
	n, err := strconv.ParseUint(text, 10, 64)
	if err != nil {
		t.Fatalf("%s: %v", name, err)
	}
	return n, true
}

func guarded(run func(uint64) error, seed uint64) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("panic: %v\n%s", p, debug.Stack())
		}
	}()
	return run(seed)
}

func replay(t *testing.T, seed uint64) string {
	pkg := "."
	if info, ok := debug.ReadBuildInfo(); ok && info.Path != "" {
		pkg = strings.TrimSuffix(info.Path, ".test")
	}
	pattern := strings.NewReplacer("/", "$/^", "'", `'\''`).Replace(regexp.QuoteMeta(t.Name()))
	return fmt.Sprintf("TAKT_SEED=%d go test -v -run '^%s$' %s", seed, pattern, pkg)
}
