package cli

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/takt/takt/internal/scenario"
)

func simManual(t *testing.T, name string) string {
	text, err := os.ReadFile(filepath.Join("../../docs", name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

func TestTheLabManualShowsWhatHappens(t *testing.T) {
	manual, dir := simManual(t, "lab.md"), t.TempDir()+string(filepath.Separator)
	run := func(command string) (string, int) {
		args := strings.Fields(command + " --save failure.json")
		if strings.Contains(command, "--save") || strings.Contains(command, "compare") {
			args = args[:len(args)-2]
		}
		for i, arg := range args {
			if ext := filepath.Ext(arg); ext == ".json" || ext == ".html" {
				args[i] = dir + arg
			}
		}
		var out, progress strings.Builder
		code := Main(args, nil, &out, &progress)
		return strings.ReplaceAll(out.String(), dir, ""), code
	}
	shown := regexp.MustCompile("(?m)^\\$ takt (sim .*)\n([^`]*)```").FindAllStringSubmatch(manual, -1)
	for _, s := range shown {
		if got, _ := run(s[1]); got != s[2] {
			t.Errorf("takt %s prints\n%s", s[1], got)
		}
	}
	listed := regexp.MustCompile("(?m)^takt (sim [^#\n]*)(# exits 1)?").FindAllStringSubmatch(manual, -1)
	for _, l := range listed {
		if got, code := run(l[1]); code != min(len(l[2]), 1) {
			t.Errorf("takt %s exits %d:\n%s", l[1], code, got)
		}
	}
	if len(shown) == 0 || len(listed) == 0 {
		t.Error("the manual shows no command")
	}
}

func TestTheMapOfAlgorithmsIsComplete(t *testing.T) {
	page := simManual(t, "algorithms.md")
	for _, s := range scenario.All() {
		if !strings.Contains(page, "`"+s.Name+"`") {
			t.Errorf("the scenario %s is missing", s.Name)
		}
	}
	for _, link := range regexp.MustCompile(`\]\(\.\./([^)]*)\)`).FindAllStringSubmatch(page, -1) {
		if _, err := os.Stat(filepath.Join("../..", link[1])); err != nil {
			t.Error(err)
		}
	}
}
