package lab

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/takt/takt/sim/search"
)

// follow replays a search's schedule. It picks each move by its words, so a
// schedule can be read, edited, and tried on code that has changed.
func (x *explorer[M, P]) follow(schedule Schedule, p *picture) (Report, error) {
	s := x.system
	if err := s.searchable(); err != nil {
		return Report{}, err
	}
	if p == nil {
		p = newPicture(s.Names) // it counts the messages
	}
	x.picture, p.now = p, func() time.Duration { return x.now }
	j, most := s.newJudge(schedule, p), len(schedule.Steps)
	w := &workspace[M, P]{from: *x.initial(allowance{most, most, most, most, most, most})}
	for i := 0; ; i++ {
		if err := w.from.broken(); errors.Is(err, errReadsClock) {
			return Report{}, err
		} else if err != nil {
			j.panicked(err)
		} else {
			j.check(x.view(w), false)
		}
		if j.failed() || i == len(schedule.Steps) {
			break
		}
		step, moves := schedule.Steps[i], x.moves(&w.from, nil)
		words := x.words(&w.from, moves)
		taken := slices.Index(words, step)
		if taken < 0 {
			return Report{}, fmt.Errorf("step %d, %q, cannot happen; these can:\n  %s", i+1, step, strings.Join(words, "\n  "))
		}
		x.apply(&w.from, moves[taken])
		j.report.Steps++
		j.report.Digest = j.report.Digest.With(uint64(crc32.ChecksumIEEE([]byte(step))))
	}
	if !j.failed() && x.lively {
		x.judgeLiveness(j, w)
	}
	j.report.Messages, j.report.Elapsed = len(p.Execution().Messages), x.now
	return j.report, nil
}

// judgeLiveness asks whether any execution without further faults leads from the
// end of a schedule to the goal.
func (x *explorer[M, P]) judgeLiveness(j *judge[P], w *workspace[M, P]) {
	x.picture, w.from.left = nil, allowance{}
	reached := errors.New("the goal is reached")
	m := x.model(&w.from)
	m.Goal, m.Invariant = nil, func(packed string) error {
		at := x.open(packed)
		defer x.scratch.Put(at)
		if err := at.from.broken(); err != nil || x.violation(at, false, true) != nil {
			return err
		}
		return reached
	}
	switch result := search.Run(context.Background(), m, search.Options{MaxStates: DefaultMaxStates}); {
	case result.Verdict == search.Holds:
		j.check(x.view(w), true)
	case !errors.Is(result.Err, reached):
		for i := range j.report.Properties {
			if o := &j.report.Properties[i]; o.Kind == Liveness {
				o.Verdict = search.Unknown
			}
		}
	}
}
