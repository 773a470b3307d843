package trace_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/slogtest"

	"pgregory.net/rapid"

	"github.com/takt/takt/trace"
)

// shiViz counts events as ShiViz finds them in a file: by the pattern on its
// first line, in JavaScript, whose dot also stops at two Unicode separators.
func shiViz(t *rapid.T, log string) (events int) {
	pattern, rest, _ := strings.Cut(log, "\n\n")
	re := regexp.MustCompile("(?m)^" + strings.ReplaceAll(pattern, ".*", `[^\n\r\x{2028}\x{2029}]*`) + "$")
	rest = strings.TrimSpace(rest)
	if left := strings.TrimSpace(re.ReplaceAllString(rest, "")); left != "" {
		t.Fatalf("ShiViz would skip %q", left)
	}
	for _, m := range re.FindAllStringSubmatch(rest, -1) {
		var clock map[string]int
		if err := json.Unmarshal([]byte(m[re.SubexpIndex("clock")]), &clock); err != nil || clock[m[re.SubexpIndex("host")]] == 0 {
			t.Fatalf("ShiViz would refuse %q: %v", m[0], err)
		}
		events++
	}
	return events
}

func TestAnyNameAndTextMakeAReadableLog(t *testing.T) {
	awkward := []string{"", " ", "x\n- evil {\"evil\":1}\ny", `- a {"a":9}`, "\r", "\u2028", "\xff", `"\`, "=== Execution #1 ===", trace.Pattern, strings.Repeat("long", 100)}
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom(awkward))
	rapid.Check(t, func(t *rapid.T) {
		var logs [2]bytes.Buffer
		a, b := trace.NewRecorder(text.Draw(t, "name"), &logs[0]), trace.NewRecorder("the other", &logs[1])
		if !b.Receive(text.Draw(t, "label"), a.Send(text.Draw(t, "label"), text.Draw(t, "to"))) {
			t.Fatal("the stamp was refused")
		}
		a.Event(text.Draw(t, "text"))
		log := mustRead(t, trace.Format{}, logs[0].String(), logs[1].String())
		if got := countsOf(log)[0]; got != (counts{3, 2, 1}) || log.Files[0].Unmatched > 0 || shiViz(t, logs[0].String())+shiViz(t, logs[1].String()) != 3 {
			t.Fatalf("%v from %s", got, &logs[0])
		}
	})
}

type position uint64

func (p *position) Position() uint64 { return uint64(*p) }
func (p *position) Observe(n uint64) { *p = max(*p, position(n)) }

func TestBadStampsAreIgnoredAndCounted(t *testing.T) {
	bad := []string{"b", "b=", "b=0", "b=-1", "=1", "b=1,", "b=1;", "b=1;x", `b"=1`, "b =1", "b=2147483648", "b=1,a=1000", strings.Repeat("b=1,", trace.MaxStamp/4) + "b=1"}
	var log bytes.Buffer
	r := trace.NewRecorder("a", &log)
	for _, stamp := range append(bad, "") {
		if r.Receive("m", stamp) {
			t.Errorf("%.20q was used", stamp)
		}
	}
	if got := countsOf(mustRead(t, trace.Format{}, log.String()))[0]; got != (counts{len(bad) + 1, 1, 0}) || r.Ignored() != uint64(len(bad)) {
		t.Errorf("%v, with %d ignored", got, r.Ignored())
	}
}

func TestAFullClockStillCarriesThePosition(t *testing.T) {
	const senders = 1000
	var p position
	r := trace.NewRecorder("a", io.Discard, trace.Carry(&p))
	for i := range senders {
		r.Receive("m", fmt.Sprintf("host-%d=2147483647;%d", i, i+1))
	}
	var q position
	stamp := r.Send("m", "b")
	trace.NewRecorder("b", io.Discard, trace.Carry(&q)).Receive("m", stamp)
	if len(stamp) > trace.MaxStamp || r.Ignored() == 0 || q != senders {
		t.Errorf("a stamp of %d bytes, %d ignored, position %d", len(stamp), r.Ignored(), q)
	}
}

func FuzzStamp(f *testing.F) {
	f.Add("b=2,c=1,a=1;77")
	f.Fuzz(func(t *testing.T, stamp string) {
		var log bytes.Buffer
		r := trace.NewRecorder("a", &log)
		r.Event("start")
		r.Receive("m", stamp)
		if x := mustRead(t, trace.Format{Partial: true}, log.String()).Executions[0]; len(x.Events) != 2 || len(r.Send("m", "b")) > trace.MaxStamp {
			t.Fatal(&log)
		}
	})
}

func TestConcurrentUse(t *testing.T) {
	var logs [2]bytes.Buffer
	ends := []*trace.Recorder{trace.NewRecorder("a", &logs[0]), trace.NewRecorder("b", &logs[1])}
	var wg sync.WaitGroup
	for worker := range 8 {
		wg.Go(func() {
			for range 100 {
				ends[worker%2].Receive("m", ends[1-worker%2].Send("m", "the other"))
			}
		})
	}
	wg.Wait()
	if x := mustRead(t, trace.Format{}, logs[0].String(), logs[1].String()).Executions[0]; len(x.Messages) != 800 {
		t.Errorf("%d messages", len(x.Messages))
	}
}

func TestARestartGetsANewName(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "logs")
	var files []string
	for _, want := range []string{".._api.log", ".._api~2.log"} {
		r, err := trace.Create(dir, "../api")
		if err != nil {
			t.Fatal(err)
		}
		r.Event("start")
		text, err := os.ReadFile(filepath.Join(dir, want)) // before Close, as after a kill
		if err := errors.Join(err, r.Close(), r.Close()); err != nil {
			t.Fatal(err)
		}
		files = append(files, string(text))
	}
	if got := countsOf(mustRead(t, trace.Format{}, files...))[0]; got != (counts{2, 2, 1}) {
		t.Error(got)
	}
}

func TestAFailedWriteEndsOnlyTheLog(t *testing.T) {
	reader, writer := io.Pipe()
	reader.Close()
	r := trace.NewRecorder("a", writer)
	if stamp := r.Send("m", "b"); stamp != "a=1" || !errors.Is(r.Close(), io.ErrClosedPipe) {
		t.Errorf("stamp %q, error %v", stamp, r.Err())
	}
}

func TestHandlerKeepsSlogsRules(t *testing.T) {
	var out bytes.Buffer
	slogtest.Run(t, func(*testing.T) slog.Handler {
		out.Reset()
		return trace.NewRecorder("a", io.Discard).Handler(slog.NewJSONHandler(&out, nil))
	}, func(t *testing.T) (record map[string]any) {
		if err := json.Unmarshal(out.Bytes(), &record); err != nil || record["clock"] != "a=1" {
			t.Fatalf("%s: %v", &out, err)
		}
		return record
	})
}

func TestHandlerTracesOnlyTheKeysGiven(t *testing.T) {
	var log bytes.Buffer
	logger := slog.New(trace.NewRecorder("a", &log).Handler(slog.NewTextHandler(io.Discard, nil), "user", "order"))
	logger.Debug("below the level")
	logger.With("user", "u1", "password", "secret").Info("paid", "order", 7, "card", "secret")
	if x := mustRead(t, trace.Format{}, log.String()).Executions[0]; len(x.Events) != 1 || x.Events[0].Text != "paid user=u1 order=7" {
		t.Error(&log)
	}
}
