package scenario

import (
	"fmt"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/timesync"
	"github.com/takt/takt/sim/lab"
)

// The processes of the stale build.
const (
	compiler protocol.ID = iota
	editor
	timeServer
)

// workstation stamps files with its clock, in whole seconds.
type workstation struct {
	*timekeeper
	object, source int // the stamps of output.o and output.c, at the compiler
}

type saved struct {
	file  string
	stamp int
}

func (s saved) String() string { return fmt.Sprintf("%s %d", s.file, s.stamp) }

const (
	compiles cue = "compiles"
	edits    cue = "edits"
)

func (w *workstation) Receive(env env, from protocol.ID, m message) {
	now := func() int { return int(w.clock.Read(env.Now()).Time / time.Second) }
	switch file, ok := m.(saved); {
	case m == compiles:
		w.object = now()
		env.Send(editor, saved{"output.o", w.object})
	case m == edits:
		env.Send(compiler, saved{"output.c", now()})
	case ok && env.Self() == editor:
		env.After(time.Second, edits)
	case ok:
		w.source = file.stamp
		lab.Note(env, "make: %s", w.verdict())
	default:
		w.timekeeper.Receive(env, from, m)
	}
}

func (w *workstation) verdict() string {
	if w.source > w.object {
		return "compile output.c again"
	}
	return "nothing to do"
}

func staleBuild(s Settings) lab.Model {
	const compiledAt, truth = 2500 * time.Millisecond, 2142 * time.Second
	type state = lab.State[*workstation]
	names := []string{"compiler", "editor"}
	if s.Tolerant {
		names = append(names, "server")
	}
	return &lab.System[message, *workstation]{
		Names: names, Links: s.Links, Sturdy: []protocol.ID{compiler, editor},
		Window: compiledAt, Patience: 10*time.Second + 100*s.Links.Longest(),
		Boot: func(env env) *workstation {
			c := timeConfig(s)
			c.Start = truth - 2*time.Second*time.Duration(env.Self()) + lab.Stopwatch(env)
			switch env.Self() {
			case timeServer:
				return &workstation{timekeeper: newSource(truth - trueAtStart)}
			case compiler:
				env.After(compiledAt, compiles)
			}
			if s.Tolerant {
				return &workstation{timekeeper: newFollower(env, c, timeServer)}
			}
			return &workstation{timekeeper: newFollower(env, timesync.Config{Start: c.Start})}
		},
		Properties: []lab.Property[*workstation]{
			lab.Always("a source that was edited is compiled again", func(s *state) error {
				if w := s.Processes[compiler]; w.source != 0 && w.source <= w.object {
					return s.Blamef(compiler, "skips output.c, stamped %d, because output.o is stamped %d", w.source, w.object)
				}
				return nil
			}).Promised(s.Tolerant),
			lab.Eventually("make runs after the edit", func(s *state) error {
				if s.Up[compiler] && s.Processes[compiler].source == 0 {
					return s.Blamef(compiler, "waits for output.c")
				}
				return nil
			}),
		},
		Measure: func(s *state) []lab.Figure {
			w := s.Processes[compiler]
			return []lab.Figure{words("make", "output.o %d, output.c %d: %s", w.object, w.source, w.verdict())}
		},
	}
}
