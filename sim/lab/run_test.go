package lab_test

import (
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/sim/search"
	"github.com/takt/takt/sim/simtest"
	"github.com/takt/takt/trace/draw"
)

var everything = lab.Hazards{Loss: 0.1, Duplication: 0.1, Crashes: 1, Restarts: 2, Partitions: 2, Drift: 1000}

// chatter passes messages round a ring of four.
func chatter(properties ...lab.Property[*toy]) *system {
	return toys(4, func(t *toy, env env, m string) {
		if len(t.log) < 10 {
			env.Send((env.Self()+1)%4, "on")
			lab.Note(env, "had %s", m)
		}
	}, properties...)
}

func TestReplayRepeatsARun(t *testing.T) {
	s := chatter()
	kinds := map[lab.FaultKind]bool{}
	for seed := range uint64(100) {
		r := s.Run(seed, everything)
		if again, err := s.Replay(r.Schedule); err != nil || !reflect.DeepEqual(again, r) {
			t.Fatalf("seed %d: replayed as %+v, %v; ran as %+v", seed, again, err, r)
		}
		d, err := s.Draw(r.Schedule)
		if err != nil || len(d.Execution.Messages) < r.Messages || len(d.Partitions) != 2 {
			t.Fatalf("seed %d: %v; %d of %d messages and %d partitions are drawn", seed, err, len(d.Execution.Messages), r.Messages, len(d.Partitions))
		}
		for _, f := range r.Schedule.Faults {
			kinds[f.Kind] = true
		}
	}
	if len(kinds) != 5 {
		t.Errorf("only %v happened", kinds)
	}
}

func TestShrinkLeavesOnlyTheFaultsThatMatter(t *testing.T) {
	s := sending(2, "a", "b", "c", "d", "e", "f")(never("b1", "b1", "d1"))
	hazards := lab.Hazards{Loss: 0.4, Duplication: 0.4, Drift: 100}
	sweep := lab.Sweep(t.Context(), s, 1, 2000, hazards, nil)
	shrunk := lab.Shrink(s, sweep.Shown, hazards)
	want := []string{"message 1 from p1 to p0 is lost", "message 2 from p1 to p0 arrives twice", "message 3 from p1 to p0 is lost"}
	if !slices.Equal(shrunk.Story(), want) || shrunk.Failure() == nil {
		t.Errorf("shrunk to %q from %q", shrunk.Story(), sweep.Shown.Story())
	}
}

func TestRetransmissionTurnsLossIntoDelay(t *testing.T) {
	s := sending(2, "a", "b")(never("b1"), never("a1", "a1"), hears("b1"))
	s.Links = lab.Links{MinDelay: time.Second, Retransmit: true}
	simtest.Explore(t, s, lab.Budget{Losses: 1, Duplicates: 1})
	simtest.Runs(t, s, 50, lab.Hazards{Loss: 0.5, Duplication: 0.5})
	if r := s.Run(1, lab.Hazards{Loss: 1}); r.Elapsed != 4*time.Second {
		t.Errorf("a lost message took %v", r.Elapsed)
	}
}

func TestStuckRunsEnd(t *testing.T) {
	for name, script := range map[string]func(*toy, env, string){
		"nothing left to do": func(*toy, env, string) {},
		"ticking for ever":   func(t *toy, env env, _ string) { t.log = nil; env.After(time.Second, "tick") },
		"in no time":         func(t *toy, env env, _ string) { t.log = nil; env.Send(0, "again") },
	} {
		if testing.Short() && name == "in no time" {
			continue
		}
		if r := toys(1, script, hears("news")).Run(1, lab.Hazards{}); r.Failure() == nil || r.Failure().Detail != "p0 waits for news" {
			t.Errorf("%s: %v", name, r.Err())
		}
	}
}

func TestAStormOfMessagesEndsTheRun(t *testing.T) {
	r := toys(2, func(t *toy, env env, _ string) {
		for range 100 {
			env.Send(1-env.Self(), "more")
		}
	}).Run(1, lab.Hazards{})
	if err := r.Err(); err == nil || !strings.Contains(err.Error(), "on their way") {
		t.Errorf("got %v", err)
	}
}

func TestOptionalPropertyIsReportedButDoesNotFail(t *testing.T) {
	r := sending(2, "a", "b")(never("a1").Promised(false), hears("b1")).Run(1, lab.Hazards{})
	if r.Err() != nil || r.Properties[0].Verdict != search.Violated || r.Properties[1].Verdict != search.Holds {
		t.Errorf("got %+v", r)
	}
}

type diskful struct{ boots int }

func (d *diskful) Receive(env, protocol.ID, string) {}
func (d *diskful) Recover(env)                      { d.boots++ }

func TestRecovererKeepsItsDisk(t *testing.T) {
	s := &lab.System[string, *diskful]{
		Names: []string{"db"},
		Boot:  func(env) *diskful { return &diskful{boots: 1} },
		Properties: []lab.Property[*diskful]{
			lab.AllFinish("it boots twice", func(d *diskful) bool { return d.boots == 2 }, func(*lab.State[*diskful], *diskful) string { return "has not" }),
		},
		Script: []lab.Fault{{Kind: lab.Crash, Who: []protocol.ID{0}, At: time.Second, For: time.Second}},
	}
	simtest.Runs(t, s, 1, lab.Hazards{})
	simtest.Explore(t, s, lab.Budget{})
}

func TestSweepDoesNotDependOnTheCores(t *testing.T) {
	s := toys(2, asking, hears("pong"))
	hazards := lab.Hazards{Loss: 0.1}
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	want := lab.Sweep(t.Context(), s, 1, 1000, hazards, nil)
	runtime.GOMAXPROCS(4)
	done := 0
	got := lab.Sweep(t.Context(), s, 1, 1000, hazards, func(n int) { done = n })
	if !reflect.DeepEqual(got, want) || done != 1000 {
		t.Errorf("on four cores %+v after %d, on one %+v", got, done, want)
	}
	if got.Failed < 150 || got.Failed > 230 || got.Violations[0] != got.Failed { // 19% lose one of two messages
		t.Errorf("%d runs failed, with %v violations", got.Failed, got.Violations)
	}
}

func TestPictureShowsMarksCutsAndTheViolation(t *testing.T) {
	s := toys(2, func(t *toy, env env, m string) {
		switch asking(t, env, m); m {
		case "boot":
			lab.Cut(env, "start", false, "record")
			lab.Mark(env, draw.Waiting, "wait")
		case "pong":
			lab.Mark(env, draw.Critical, "enter")
		}
	}, never("pong"))
	for _, r := range []lab.Report{s.Run(1, lab.Hazards{}), s.Explore(t.Context(), lab.Budget{})} {
		d, err := s.Draw(r.Schedule)
		if err != nil {
			t.Fatal(err)
		}
		enter := d.Findings[0].Events[0]
		if d.Execution.Events[enter].Text != "enter" || d.Spans[0].To != enter || d.Spans[2].Kind != draw.Critical || !slices.Equal(d.Cuts[0].At, []int{2, 1}) {
			t.Errorf("got %+v", d)
		}
	}
}

func TestReplayRefusesFaultsThatDoNotFit(t *testing.T) {
	for want, f := range map[string]lab.Fault{
		"no fault called": {Kind: "flood", Who: []protocol.ID{0}},
		"0 to 3":          {Kind: lab.Crash, Who: []protocol.ID{4}},
		"needs 2":         {Kind: lab.Lose, Who: []protocol.ID{0}},
		"needs 1":         {Kind: lab.Partition},
		"negative":        {Kind: lab.Crash, Who: []protocol.ID{0}, At: -1},
		"ppm":             {Kind: lab.Drift, Who: []protocol.ID{0}, N: -1e6},
	} {
		if _, err := chatter().Replay(lab.Schedule{Faults: []lab.Fault{f}}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v: got %v, want %q", f, err, want)
		}
	}
}
