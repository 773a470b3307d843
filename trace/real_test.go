package trace_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/takt/takt/trace"
)

const realLogs = "../../shared/data/logs"

type counts struct {
	Events          int   `json:"events"`
	Hosts           int   `json:"hosts"`
	ConcurrentPairs int64 `json:"concurrent_pairs"`
}

func countsOf(log *trace.Log) (all []counts) {
	for _, x := range log.Executions {
		all = append(all, counts{len(x.Events), len(x.Hosts), x.ConcurrentPairs()})
	}
	return all
}

func TestRealLogs(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(realLogs, "expected.json"))
	if err != nil {
		t.Skip("no real logs:", err)
	}
	var cases []struct {
		File, Pattern, Delimiter string
		Executions               []counts
	}
	if err := json.Unmarshal(text, &cases); err != nil || len(cases) == 0 {
		t.Fatal("expected.json lists no logs:", err)
	}
	for _, c := range cases {
		t.Run(c.File, func(t *testing.T) {
			f, err := os.Open(filepath.Join(realLogs, c.File))
			if err != nil {
				t.Fatal(err)
			}
			defer f.Close()
			log, err := trace.Read(trace.Format{Pattern: c.Pattern, Delimiter: c.Delimiter}, trace.Source{Name: c.File, R: f})
			if err != nil {
				t.Fatal(err)
			}
			if got := countsOf(log); !slices.Equal(got, c.Executions) || len(log.Warnings) > 0 {
				t.Errorf("got %v with warnings %q, want %v", got, log.Warnings, c.Executions)
			}
		})
	}
}
