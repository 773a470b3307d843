package takt_test

import (
	"errors"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/takttest"
)

func TestNowHoldsTheServersTimeThroughAnOutage(t *testing.T) {
	cluster := takttest.Start(t, 1)
	c := cluster.Client()
	read := func() takt.Time {
		t.Helper()
		before := time.Now()
		now, err := c.Now()
		if after := time.Now(); err != nil || now.Latest().Before(before) || now.Earliest().After(after) {
			t.Fatalf("between %v and %v: %v, %v", before, after, now, err)
		}
		return now
	}
	first := read()
	if n := testing.AllocsPerRun(100_000, func() { _, _ = c.Now() }); n != 0 {
		t.Errorf("a reading makes %v allocations", n)
	}
	cluster.Stop(0)
	if err := c.WaitUntil(t.Context(), first.Latest().Add(20*time.Millisecond)); err != nil || !read().Earliest().After(first.Latest()) {
		t.Errorf("after WaitUntil: %v, %v", read(), err)
	}
	_ = c.Close()
	if _, err := c.Now(); !errors.Is(err, takt.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func TestTheManualsShowTheExamples(t *testing.T) {
	words := func(text []byte) string { return strings.Join(strings.Fields(string(text)), " ") }
	var examples string
	files, _ := filepath.Glob("adapter/*/example_test.go")
	for _, name := range append(files, "time_example_test.go", "txn_example_test.go") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		examples += words(text)
	}
	for _, name := range []string{"docs/time.md", "docs/adapters.md", "docs/transactions.md"} {
		text, err := os.ReadFile(name)
		blocks := regexp.MustCompile("(?s)```go(.*?)```").FindAllSubmatch(text, -1)
		if len(blocks) == 0 {
			t.Fatalf("%s shows no code: %v", name, err)
		}
		for _, block := range blocks {
			if !strings.Contains(examples, words(block[1])) {
				t.Errorf("%s shows code that is in no example:%s", name, block[1])
			}
		}
	}
}

func TestTheExampleOfWaitUntil(t *testing.T) {
	t.Setenv("TAKT_SERVER", takttest.Start(t, 1).Addrs())
	ExampleClient_WaitUntil() // it is fatal if it fails
}
