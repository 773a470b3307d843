package cli

import (
	"bytes"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestTraceManualShowsRealOutput(t *testing.T) {
	manual, err := os.ReadFile("../../docs/traces.md")
	if err != nil {
		t.Fatal(err)
	}
	runs := regexp.MustCompile("(?m)^\\$ takt (trace .*)\n((?:[^$`\n].*\n|\n)*)").FindAllStringSubmatch(string(manual), -1)
	if len(runs) == 0 {
		t.Fatal("the manual shows no command")
	}
	const shown, actual = "trace/testdata/", "../../trace/testdata/"
	for _, run := range runs {
		var out strings.Builder
		Main(strings.Fields(strings.ReplaceAll(run[1], shown, actual)), nil, &out, &out)
		if got := strings.ReplaceAll(filepath.ToSlash(out.String()), actual, shown); got != run[2] {
			t.Errorf("takt %s prints\n%s", run[1], got)
		}
	}

	fresh := filepath.Join(t.TempDir(), "traces.svg")
	Main([]string{"trace", actual + "shop", "--svg", fresh}, nil, io.Discard, t.Output())
	got, _ := os.ReadFile(fresh)
	if want, err := os.ReadFile("../../docs/traces.svg"); err != nil || !bytes.Equal(got, want) {
		t.Error("the manual's picture is out of date: takt trace trace/testdata/shop --svg docs/traces.svg")
	}
}
