package trace_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/takt/takt/clock"
	"github.com/takt/takt/trace"
)

// anyRun is an execution whose messages arrive in any order, twice, or never.
func anyRun(t *rapid.T) *trace.Execution {
	hosts := rapid.IntRange(1, 4).Draw(t, "hosts")
	b := trace.NewBuilder([]string{"a", "b", "c", "d"}[:hosts]...)
	x, host := b.Execution(), rapid.IntRange(0, hosts-1)
	for h := range hosts {
		b.Event(h, 0, "start")
	}
	for i := range rapid.IntRange(0, 30).Draw(t, "steps") {
		if at := time.Duration(i) * time.Second; len(x.Messages) > 0 && rapid.Bool().Draw(t, "deliver") {
			b.Deliver(rapid.IntRange(0, len(x.Messages)-1).Draw(t, "message"), at)
		} else {
			b.Send(host.Draw(t, "from"), host.Draw(t, "to"), at, fmt.Sprint("m", i))
		}
	}
	return x
}

// reaches is happened-before by its definition, with no clocks.
func reaches(x *trace.Execution) [][]bool {
	past := make([][]bool, len(x.Events))
	for i, e := range x.Events {
		past[i] = make([]bool, len(x.Events))
		for cause, c := range x.Events[:i] {
			if c.Host == e.Host || slices.ContainsFunc(x.Messages, func(m trace.Message) bool { return m.Send == cause && m.Receive == i }) {
				past[i][cause] = true
				for j := range cause {
					past[i][j] = past[i][j] || past[cause][j]
				}
			}
		}
	}
	return past
}

func TestOrderFollowsTheDefinition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := anyRun(t)
		past, concurrent := reaches(x), int64(0)
		for b := range x.Events {
			for a := range b {
				want := clock.Before
				if !past[b][a] {
					want, concurrent = clock.Concurrent, concurrent+1
				}
				if got := x.Compare(a, b); got != want {
					t.Fatalf("%s is %v %s, want %v", x.ID(a), got, x.ID(b), want)
				}
				chain := x.Chain(a, b)
				if (len(chain) > 0) != past[b][a] {
					t.Fatalf("chain %v from %d to %d", chain, a, b)
				}
				for i := 1; i < len(chain); i++ {
					if !past[chain[i]][chain[i-1]] {
						t.Fatalf("chain %v is broken at %d", chain, i)
					}
				}
			}
		}
		if got := x.ConcurrentPairs(); got != concurrent {
			t.Fatalf("%d concurrent pairs, want %d", got, concurrent)
		}
	})
}

func TestCutsFollowTheDefinition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := anyRun(t)
		var entries []string
		for host, name := range x.Hosts {
			entries = append(entries, fmt.Sprintf("%s:%d", name, rapid.IntRange(0, len(x.Timeline(host))).Draw(t, name)))
		}
		cut, err := x.ParseCut(strings.Join(entries, ", "))
		if err != nil {
			t.Fatal(err)
		}
		inside := func(i int) bool { return x.Events[i].Seq <= cut[x.Events[i].Host] }
		closed := true
		for b, past := range reaches(x) {
			for a := range b {
				closed = closed && (!inside(b) || !past[a] || inside(a))
			}
		}
		if _, orphans := x.Crossings(cut); (len(orphans) == 0) != closed {
			t.Fatalf("orphans %v, but the cut holds its whole past: %v", orphans, closed)
		}
	})
}

func TestOvertakingsFollowTheDefinition(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := anyRun(t)
		past := reaches(x)
		overtook := func(early, late trace.Message) bool {
			return early.To == late.To && early.Receive != trace.None && early.Receive < late.Receive && past[early.Send][late.Send]
		}
		found := map[int]bool{}
		for _, o := range x.Overtakings() {
			if found[o.Late] = true; !overtook(x.Messages[o.Early], x.Messages[o.Late]) {
				t.Fatalf("%+v is no overtaking", o)
			}
		}
		for i, late := range x.Messages {
			again := slices.ContainsFunc(x.Messages[:i], func(m trace.Message) bool { return m.Send == late.Send && m.To == late.To })
			if late.From != late.To && !again && !found[i] && slices.ContainsFunc(x.Messages, func(early trace.Message) bool { return overtook(early, late) }) {
				t.Fatalf("missed that %+v was overtaken", late)
			}
		}
	})
}

func TestLogsSurviveAnyOrderAndSplit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		x := anyRun(t)
		var log bytes.Buffer
		if err := x.WriteLog(&log); err != nil {
			t.Fatal(err)
		}
		files := make([]string, 3)
		for _, event := range rapid.Permutation(slices.Collect(slices.Chunk(slices.Collect(strings.Lines(log.String()))[2:], 2))).Draw(t, "order") {
			files[rapid.IntRange(0, 2).Draw(t, "file")] += event[0] + event[1]
		}
		y := mustRead(t, trace.Format{}, files...).Executions[0]
		for i, e := range x.Events {
			j, err := y.Find(x.ID(i))
			if err != nil || y.Events[j].Text != e.Text || !y.Events[j].Time.Equal(e.Time) || y.Clock(j).Compare(x.Clock(i)) != clock.Equal {
				t.Fatalf("%s changed: %v", x.ID(i), err)
			}
		}
		if len(y.Events) != len(x.Events) || len(y.Overtakings()) != len(x.Overtakings()) || len(y.Inversions()) > 0 {
			t.Fatal("the analysis changed")
		}
	})
}

func TestInversionShowsOnceAtItsMessage(t *testing.T) {
	b := trace.NewBuilder("compiler", "editor")
	b.Deliver(b.Send(0, 1, 2144*time.Second, "output.o"), 2142*time.Second)
	b.Event(1, 2143*time.Second, "save output.c")
	if got, want := b.Execution().Inversions(), []trace.Inversion{{Cause: 0, Effect: 1, By: 2 * time.Second}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
