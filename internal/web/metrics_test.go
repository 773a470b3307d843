package web_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/takt/takt"
	"github.com/takt/takt/server"
	"github.com/takt/takt/takttest"
)

// stuckSite has one branch that stays prepared.
type stuckSite struct{}

func (stuckSite) InDoubt(_ context.Context, prefix string) (id, role string, branches []string, err error) {
	return "hotel", "", []string{prefix + "1:beef:7:0"}, nil
}

func (stuckSite) Finish(context.Context, string, string, bool) error { return errors.New("stuck") }

func withStuckSite(c *server.Config) {
	c.Sites, c.RecoverAfter = map[string]server.Site{"hotel": stuckSite{}}, time.Hour
}

func scrape(t *testing.T, address string) string {
	t.Helper()
	reply, err := http.Get("http://" + address + "/metrics")
	if err != nil {
		t.Fatal(err)
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	if problems, lintErr := promlint.New(strings.NewReader(string(text))).Lint(); err != nil || lintErr != nil || len(problems) > 0 {
		t.Fatal(err, lintErr, problems)
	}
	return string(text)
}

func TestMetrics(t *testing.T) {
	cluster, ctx := takttest.Start(t, 1, withStuckSite), t.Context()
	c := cluster.Client()
	l, err := c.Lock(ctx, "a")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Lock(ctx, "a", takt.Inside(l)); !errors.Is(err, takt.ErrDeadlock) {
		t.Fatal(err)
	}
	var text string
	expect := func(lines ...string) {
		t.Helper()
		for _, line := range lines {
			for start := time.Now(); ; time.Sleep(50 * time.Millisecond) {
				if text = scrape(t, cluster.Addr(0)); strings.Contains(text, "\n"+line) {
					break
				} else if time.Since(start) > 30*time.Second {
					t.Fatalf("no %s in\n%s", line, text)
				}
			}
		}
	}
	expect("takt_coordinator 1", "takt_leases 1", "takt_lock_holders 1", "takt_lock_waiters 0", "takt_lock_grants_total 1", "takt_lock_deadlocks_total 1",
		`takt_lock_wait_seconds_bucket{le="6.4e-05"} 1`, "takt_lock_wait_seconds_count 1")
	if _, err := c.Evict(ctx, "a"); err != nil {
		t.Fatal(err)
	}
	if err := c.Put(ctx, "k", []byte("v")); err != nil {
		t.Fatal(err)
	}
	expect(`takt_store_keys{store="default"} 1`, `takt_store_commits_total{store="default"} 1`)
	expect("takt_lock_evictions_total 1", "takt_lease_expiries_total 0", `takt_site_in_doubt{site="hotel"} 1`, "takt_clock_offset_seconds")
	if strings.Contains(text, "takt_journal_write_seconds_count 0\n") {
		t.Error("no journal write was timed")
	}

	manual, err := os.ReadFile("../../docs/monitoring.md")
	if err != nil {
		t.Fatal(err)
	}
	names := func(pattern, text string) (all []string) {
		for _, m := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
			all = append(all, m[1])
		}
		slices.Sort(all)
		return slices.Compact(all)
	}
	if served, listed := names(`# TYPE (takt_\w+)`, text), names("`(takt_\\w+)", string(manual)); !slices.Equal(served, listed) {
		t.Errorf("served: %v\nin the manual: %v", served, listed)
	}
}
