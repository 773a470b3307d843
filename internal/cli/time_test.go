package cli

import (
	"bytes"
	"encoding/json"
	"fmt"
	"log/slog"
	"math"
	"os"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/ntpsource/ntptest"
	"github.com/takt/takt/internal/testenv"
	"github.com/takt/takt/server"
	"github.com/takt/takt/takttest"
)

// timeCheck runs a command line, and checks its exit code and that all it prints
// matches a pattern. It returns standard output.
func timeCheck(t *testing.T, line string, code int, pattern string) []byte {
	t.Helper()
	var stdout, stderr bytes.Buffer
	got := Main(strings.Fields(line), nil, &stdout, &stderr)
	if said := stdout.String() + stderr.String(); got != code || !regexp.MustCompile(pattern).MatchString(said) {
		t.Fatalf("takt %s: exit code %d, want %d and %q; it said:\n%s", line, got, code, pattern, said)
	}
	return stdout.Bytes()
}

func wantOffset(t *testing.T, line string, truth time.Duration) timeResult {
	t.Helper()
	var r timeResult
	if text := timeCheck(t, line+" --json", 0, `"offset_s":.*"bound_s":.*"sources":`); json.Unmarshal(text, &r) != nil || math.Abs(*r.Offset-truth.Seconds()) > *r.Bound {
		t.Fatalf("the true offset is %v; got %s", truth, text)
	}
	return r
}

func TestTimeAgainstChronyd(t *testing.T) {
	t.Parallel()
	addr := ntptest.Chrony(t)
	for range 100 { // on a busy machine, not every round trip is quick
		if r := wantOffset(t, "time --ntp "+addr, 0); *r.Bound < 0.001 {
			return
		}
	}
	t.Error("the bound was never under 1 ms")
}

func TestTimeAsAMonitoringCheck(t *testing.T) {
	t.Parallel()
	ahead := func(d time.Duration) string { return ntptest.Start(t, ntptest.Ahead(d)).Addr }
	a, b, liar := ahead(time.Minute), ahead(time.Minute), ahead(-time.Hour)
	three := "time --ntp " + a + " --ntp " + liar + "," + b

	if r := wantOffset(t, three, time.Minute); len(r.Sources) != 3 || r.Sources[1].Verdict != "liar" {
		t.Errorf("got %+v", r)
	}
	timeCheck(t, three, 0, `(?s)ROUND TRIP.*agrees.*liar.*agrees.*This machine is \S+ behind.*majority: `+liar)
	timeCheck(t, three+" --max-offset 2m", 0, "behind")
	timeCheck(t, three+" --max-offset 10", 1, "which is more than --max-offset 10s")
	timeCheck(t, "time --max-offset 0 --ntp "+ahead(0), 1, "which may be more than")
	timeCheck(t, "time --ntp "+a+" --ntp "+liar, 1, "(?s)undecided.*no majority of the 2 sources")
	timeCheck(t, "time --json --ntp "+ntptest.Start(t, ntptest.Silence).Addr, 1, `"agreed":false,"offset_s":null.*no answer in`)
	timeCheck(t, "time --ntp a:b:c", exitUsage, "HOST or HOST:PORT")
	timeCheck(t, "time --ntp=", exitUsage, "no server was given")
	timeCheck(t, "time --server "+testenv.Addr(t), exitUnavailable, "takt serve.*--ntp")
	timeCheck(t, "serve --ntp a:b:c --listen 127.0.0.1:0 --data "+t.TempDir(), exitUsage, "--ntp.*HOST or HOST:PORT")
}

type logText struct {
	sync.Mutex
	text []byte
}

func (l *logText) Write(p []byte) (int, error) {
	l.Lock()
	defer l.Unlock()
	l.text = append(l.text, p...)
	return len(p), nil
}

func (l *logText) has(text string) bool {
	l.Lock()
	defer l.Unlock()
	return bytes.Contains(l.text, []byte(text))
}

// Each server follows a mock NTP server of its own, which gives it a clock of its own.
func TestTimeOfASkewedCluster(t *testing.T) {
	t.Parallel()
	const median = time.Hour + 100*time.Millisecond
	offsets := map[string]time.Duration{"s0": time.Hour, "s1": median, "s2": time.Hour + time.Minute}
	var log logText
	cluster := takttest.Start(t, 3, func(c *server.Config) {
		c.NTP = []string{ntptest.Start(t, ntptest.Ahead(offsets[c.Name])).Addr}
		c.Logger = slog.New(slog.NewTextHandler(&log, nil))
	})
	c, err := takt.Connect(t.Context(), cluster.Addrs())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	// A reading must hold the median, whatever else is going on.
	await := func(what string, done func(takt.Time) bool) {
		t.Helper()
		for start := time.Now(); ; time.Sleep(10 * time.Millisecond) {
			before := time.Now().Add(median)
			now, err := c.Now()
			if after := time.Now().Add(median); err == nil && (now.Latest().Before(before) || now.Earliest().After(after)) {
				t.Fatalf("at %v the clock showed %v", before, now)
			} else if err == nil && done(now) {
				return
			} else if time.Since(start) > time.Minute {
				t.Fatalf("gave up waiting until %s: %v, %v", what, now, err)
			}
		}
	}
	await("the bound is tight", func(now takt.Time) bool { return !now.Stale() && now.Bound() < 40*time.Millisecond })
	await("the servers warn", func(takt.Time) bool {
		return log.has("clocks are far apart") && log.has("this machine's clock is far from the cluster's")
	})
	await("all three answer a status in time", func(takt.Time) bool {
		status, _ := c.Status(t.Context())
		return status.Skew.Round(time.Second) == time.Minute && status.Servers[2].ClockOffset.Round(time.Second) == time.Minute
	})

	at := " --server " + cluster.Addr(0)
	wantOffset(t, "time"+at, median)
	timeCheck(t, "time"+at, 0, "majority: "+cluster.Addr(2))
	timeCheck(t, "status"+at, 0, `(?s)CLOCK.*±.*clock skew`)

	target := time.Now().Add(median + 50*time.Millisecond)
	if err := c.WaitUntil(t.Context(), target); err != nil || time.Now().Add(median).Before(target) {
		t.Errorf("WaitUntil returned early: %v", err)
	}

	cluster.Stop(2)
	timeCheck(t, "time"+at, 0, "silent: connection refused")
	cluster.Stop(1)
	timeCheck(t, "time"+at, 1, "no majority of the 3 sources")
	first, _ := c.Now()
	await("the interval has widened", func(now takt.Time) bool {
		return now.Latest().Sub(now.Earliest()) > first.Latest().Sub(first.Earliest())
	})
}

func TestTimeManualShowsRealOutput(t *testing.T) {
	manual, err := os.ReadFile("../../docs/time.md")
	run := regexp.MustCompile("(?s)\\$ takt (time [^\n]*)\n(.*?)```").FindStringSubmatch(string(manual))
	if run == nil {
		t.Fatal("the manual shows no command: ", err)
	}
	var hosts []string
	for i, offset := range []time.Duration{1200 * time.Millisecond, -58800 * time.Millisecond, 1200 * time.Millisecond} {
		name, addr := fmt.Sprintf("ntp%d.example", i+1), ntptest.Start(t, ntptest.Ahead(offset)).Addr
		hosts = append(hosts, name+":123", addr, name, addr)
	}
	mocks := strings.NewReplacer(hosts...)
	shape := func(text string) string {
		return strings.Join(strings.Fields(regexp.MustCompile(`[0-9.]+[µm]?s`).ReplaceAllString(text, "T")), " ")
	}
	if got := string(timeCheck(t, mocks.Replace(run[1]), 0, "")); shape(got) != shape(mocks.Replace(run[2])) {
		t.Errorf("it prints\n%s", got)
	}
}
