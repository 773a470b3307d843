package trace_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"
	"pgregory.net/rapid"

	"github.com/takt/takt/trace"
)

func read(format trace.Format, files ...string) (*trace.Log, error) {
	var sources []trace.Source
	for i, text := range files {
		sources = append(sources, trace.Source{Name: fmt.Sprint("file", i+1), R: strings.NewReader(text)})
	}
	return trace.Read(format, sources...)
}

func mustRead(t rapid.TB, format trace.Format, files ...string) *trace.Log {
	t.Helper()
	log, err := read(format, files...)
	if err != nil {
		t.Fatal(err)
	}
	return log
}

const (
	usualPattern = `(?<host>\S*) (?<clock>{.*})\n(?<event>.*)`
	tidy         = "a {\"a\":1}\nping\nb {\"b\":1}\nidle\nb {\"a\":1, \"b\":2}\npong\n"
)

func TestUntidyLogsReadLikeTidyOnes(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(tidy)
	for name, text := range map[string]string{
		"tidy":            tidy,
		"CRLF":            strings.ReplaceAll(tidy, "\n", "\r\n"),
		"CR":              strings.ReplaceAll(tidy, "\n", "\r"),
		"byte order mark": "\ufeff" + tidy,
		"UTF-16":          utf16,
		"no last newline": strings.TrimSpace(tidy),
		"trailing spaces": strings.ReplaceAll(tidy, "\n", " \t\n"),
		"blank lines":     "\n\n" + strings.ReplaceAll(tidy, "g\n", "g\n\n"),
		"zeros":           strings.Replace(tidy, `{"a":1}`, `{ "a" : 1, "b":0, "absent":0 }`, 1),
		"escaped quotes":  strings.ReplaceAll(tidy, `"`, `\"`),
		"own pattern":     usualPattern + "\n\n" + tidy,
	} {
		for _, pattern := range []string{"", usualPattern} {
			log, err := read(trace.Format{Pattern: pattern}, text)
			if err != nil {
				t.Errorf("%s: %v", name, err)
			} else if got := countsOf(log); !slices.Equal(got, []counts{{3, 2, 1}}) || log.Files[0].Unmatched > 0 || log.Executions[0].Events[2].Text != "pong" {
				t.Errorf("%s: %v, %+v", name, got, log.Files[0])
			}
		}
	}
}

func TestUnmatchedLinesAreCounted(t *testing.T) {
	file := mustRead(t, trace.Format{}, strings.Replace(tidy, "idle\n", "idle\npanic: oh\n\n\tmain.go:3\n", 1)).Files[0]
	if file.Unmatched != 2 || file.FirstUnmatched != 5 {
		t.Errorf("%+v", file)
	}
}

func TestBrokenClocksNameLineAndRule(t *testing.T) {
	for _, c := range []struct {
		rule   trace.Rule
		clocks []string // the last is at fault
	}{
		{trace.RuleSyntax, []string{`a {"a":one}`}},
		{trace.RuleSyntax, []string{`a {"a":-1}`}},
		{trace.RuleSyntax, []string{`a {"a":1.5}`}},
		{trace.RuleSyntax, []string{`a {"a":99999999999999999999}`}},
		{trace.RuleSyntax, []string{`a {"a":1,"a":1}`}},
		{trace.RuleOwnEntry, []string{`b {"b":1}`, `a {"b":1}`}},
		{trace.RuleSequence, []string{`a {"a":1}`, `a {"a":1}`}},
		{trace.RuleSequence, []string{`a {"a":1}`, `a {"a":3}`}},
		{trace.RuleExists, []string{`a {"a":1,"b":1}`}},
		{trace.RuleExists, []string{`b {"b":1}`, `a {"a":1,"b":2}`}},
		{trace.RuleMonotonic, []string{`b {"b":1}`, `a {"a":1,"b":1}`, `a {"a":2}`}},
		{trace.RuleTransitive, []string{`c {"c":1}`, `b {"b":1,"c":1}`, `a {"a":1,"b":1}`}},
		{trace.RuleSender, []string{`b {"b":1}`, `from=b:1 a {"a":1}`}},
	} {
		_, err := read(trace.Format{Pattern: trace.Pattern}, "", "- "+strings.Join(c.clocks, "\ntext\n- ")+"\ntext\n")
		if e, ok := errors.AsType[*trace.Error](err); !ok || e.Rule != c.rule || e.File != "file2" || e.Line != 2*len(c.clocks)-1 {
			t.Errorf("%q: got %v, want %s", c.clocks, err, c.rule)
		}
	}
	_, err := read(trace.Format{}, "a {\"a\":1,\"b\":1}\nx\nb {\"a\":1,\"b\":1}\ny\n")
	if e, ok := errors.AsType[*trace.Error](err); !ok || e.Rule != trace.RuleAcyclic {
		t.Errorf("a cycle: got %v", err)
	}
}

func TestBadFormats(t *testing.T) {
	for _, format := range []trace.Format{{Pattern: "("}, {Pattern: "(?<host>.*)"}, {Delimiter: "["}, {Message: "*"}} {
		if _, err := read(format, tidy); !errors.Is(err, trace.ErrFormat) {
			t.Errorf("%+v: got %v", format, err)
		}
	}
}

func TestPartialLogsKeepTheirOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := anyRun(t)
		var whole strings.Builder
		if err := x.WriteLog(&whole); err != nil {
			t.Fatal(err)
		}
		lines, text := slices.Collect(strings.Lines(whole.String()))[2:], ""
		keep := append([]int{1}, rapid.SliceOfN(rapid.IntRange(0, 8), 3, 3).Draw(t, "keep")...)
		var kept []int
		for i, e := range x.Events {
			if e.Seq <= keep[e.Host] {
				kept, text = append(kept, i), text+lines[2*i]+lines[2*i+1]
			}
		}
		y := mustRead(t, trace.Format{Partial: true}, text).Executions[0]
		for _, a := range kept {
			for _, b := range kept {
				p, _ := y.Find(x.ID(a))
				q, _ := y.Find(x.ID(b))
				if y.Compare(p, q) != x.Compare(a, b) {
					t.Fatalf("%s and %s were %v", x.ID(a), x.ID(b), x.Compare(a, b))
				}
			}
		}
	})
}

func TestExecutionsMergeAcrossFiles(t *testing.T) {
	run := func(heading, host string) string {
		return fmt.Sprintf("=== Execution #%s ===\n%s {%[2]q:1}\nstart\n", heading, host)
	}
	log := mustRead(t, trace.Format{}, run("10:00:01", "a")+run("11:00:01", "a"), run("10:00:02", "b")+run("11:00:02", "b"))
	if got := countsOf(log); !slices.Equal(got, []counts{{2, 2, 1}, {2, 2, 1}}) {
		t.Error(got)
	}
}

func TestMessagesNamedInTheText(t *testing.T) {
	const text = "a {\"a\":1}\nsent #1\na {\"a\":2}\nsent #2\nb {\"a\":2,\"b\":1}\ngot #2\nb {\"a\":2,\"b\":2}\ngot #1\n"
	x := mustRead(t, trace.Format{Message: `#(?<id>\d+)`}, text).Executions[0]
	if found := x.Overtakings(); len(found) != 1 || x.Messages[found[0].Late].Label != "1" {
		t.Error(found)
	}
}

func TestWallClockSpellings(t *testing.T) {
	const pattern = `^(?<date>.*)\|(?<host>\S+) (?<clock>{.*})`
	for stamps, want := range map[[2]string]time.Duration{
		{"2027-01-04T10:00:02+01:00", "2027-01-04T09:00:01Z"}:  time.Second,
		{"2013-05-24 23:28:00,637", "2013-05-24 23:28:00,630"}: 7 * time.Millisecond,
		{"5/27/2013 1:00:00 PM", "5/27/2013 11:00:00 AM"}:      2 * time.Hour,
		{"1700000000500", "1700000000000"}:                     time.Second / 2,
		{"1/2/2027 10:00:00", "2/1/2027 10:00:00"}:             0, // ambiguous
		{"teatime", "later"}:                                   0,
	} {
		log := mustRead(t, trace.Format{Pattern: pattern}, stamps[0]+`|a {"a":1}`+"\n"+stamps[1]+`|b {"a":1,"b":1}`)
		var got time.Duration
		for _, i := range log.Executions[0].Inversions() {
			got += i.By
		}
		if got != want || (len(log.Warnings) > 0) != (want == 0) {
			t.Errorf("%q: inverted by %v, want %v; warnings %q", stamps, got, want, log.Warnings)
		}
	}
}

// The text is matched a window at a time, and no event may fall between two.
func TestLogLargerThanAWindow(t *testing.T) {
	const events = 3000
	var text strings.Builder
	for i := range events {
		fmt.Fprintf(&text, "é%s\na {\"a\":%d}\n", strings.Repeat("x", 700+i%7), i+1)
	}
	if file := mustRead(t, trace.Format{}, text.String()).Files[0]; file.Events != events || file.Unmatched > 0 {
		t.Errorf("%+v", file)
	}
}

func FuzzRead(f *testing.F) {
	f.Add(tidy)
	f.Add("2027-01-04T10:00:00Z a {\"a\":1}\nsend x to b\n2027-01-04T09:00:00Z from=a:1 b {\"a\":1,\"\\u0062\":1}\nreceive x from a\n")
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "<clock>") {
			t.Skip("its own pattern may be slow")
		}
		log, err := read(trace.Format{Partial: len(text)%2 == 0}, text)
		if err != nil {
			return
		}
		for _, x := range log.Executions {
			x.Overtakings()
			x.Inversions()
			for i, past := range reaches(x) {
				for j := range i {
					if past[j] != (x.Clock(j).Compare(x.Clock(i)).String() == "before") {
						t.Fatalf("the messages do not explain the clocks of %s and %s", x.ID(j), x.ID(i))
					}
				}
			}
		}
	})
}
