package web_test

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"

	"github.com/takt/takt"
	"github.com/takt/takt/takttest"
)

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
	cluster, ctx := takttest.Start(t, 1), t.Context()
	c := cluster.Client()
	l, err := c.Lock(ctx, "a")
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Lock(ctx, "a", takt.Inside(l)); !errors.Is(err, takt.ErrDeadlock) {
		t.Fatal(err)
	}
	expect := func(lines ...string) {
		t.Helper()
		text := scrape(t, cluster.Addr(0))
		for _, line := range lines {
			if !strings.Contains(text, "\n"+line+"\n") {
				t.Errorf("no %s in\n%s", line, text[strings.Index(text, "takt_"):])
			}
		}
	}
	expect("takt_coordinator 1", "takt_leases 1", "takt_lock_holders 1", "takt_lock_waiters 0", "takt_lock_grants_total 1", "takt_lock_deadlocks_total 1",
		`takt_lock_wait_seconds_bucket{le="6.4e-05"} 1`, "takt_lock_wait_seconds_count 1")
	if _, err := c.Evict(ctx, "a"); err != nil {
		t.Fatal(err)
	}
	expect("takt_lock_evictions_total 1", "takt_lease_expiries_total 0")
	if strings.Contains(scrape(t, cluster.Addr(0)), "takt_journal_write_seconds_count 0\n") {
		t.Error("no journal write was timed")
	}
}
