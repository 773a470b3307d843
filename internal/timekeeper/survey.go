package timekeeper

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/takt/takt/protocol/timesync"
)

// Survey is the result of one round. Its offsets are from this machine's wall
// clock: positive if this machine is behind.
type Survey struct {
	Agreed        bool          // a majority of the sources agree
	Offset, Bound time.Duration // on this
	Sources       []Finding
}

// Finding is one source's part in a Survey.
type Finding struct {
	Name                     string
	Verdict                  timesync.Verdict
	Offset, Bound, RoundTrip time.Duration // unless it was silent
	Err                      error         // if it was
}

// Once runs one round. c must have a Window.
func Once(ctx context.Context, c timesync.Config, sources []Source) (Survey, error) {
	surveys := make(chan Survey, 1)
	defer Follow(c, sources, func(s Survey) {
		select {
		case surveys <- s:
		default:
		}
	}).Close()
	select {
	case s := <-surveys:
		return s, nil
	case <-ctx.Done():
		return Survey{}, ctx.Err()
	}
}

func describe(r timesync.Round, sources []source, now instant) Survey {
	s := Survey{Agreed: r.Agreed}
	against := func(sample timesync.Sample) (offset, bound time.Duration) {
		return now.local + sample.Offset - now.wall, sample.Bound() + now.error + Resolution
	}
	if r.Agreed {
		s.Offset, s.Bound = against(r.Sample)
	}
	for _, p := range r.Peers {
		f := Finding{Name: sources[p.ID].Name, Verdict: p.Verdict, RoundTrip: p.RoundTrip}
		if p.Verdict == timesync.Silent {
			f.Err = sources[p.ID].err
		} else {
			f.Offset, f.Bound = against(p.Sample)
		}
		s.Sources = append(s.Sources, f)
	}
	return s
}

// Skew is the distance between the first and the last of the clocks that
// answered. The true distance is within bound of it.
func (s Survey) Skew() (skew, bound time.Duration) {
	for i, a := range s.Sources {
		for _, b := range s.Sources[:i] {
			if a.Err == nil && b.Err == nil {
				skew, bound = max(skew, (a.Offset-b.Offset).Abs()), max(bound, a.Bound+b.Bound)
			}
		}
	}
	return skew, bound
}

// Err is nil if a majority agree, and otherwise says what each source said.
func (s Survey) Err() error {
	if s.Agreed {
		return nil
	}
	var said []string
	for _, f := range s.Sources {
		if f.Err != nil {
			said = append(said, fmt.Sprintf("%s: %v", f.Name, f.Err))
		} else {
			said = append(said, fmt.Sprintf("%s: offset %v", f.Name, f.Offset.Round(time.Microsecond)))
		}
	}
	if len(said) == 1 {
		return fmt.Errorf("%s", said[0])
	}
	return fmt.Errorf("no majority agrees (%s)", strings.Join(said, "; "))
}

// Standing puts the agreed offset in words, such as "2s behind (± 1ms)".
func (s Survey) Standing() string {
	side := "behind"
	if s.Offset < 0 {
		side = "ahead"
	}
	return fmt.Sprintf("%v %s (± %v)", s.Offset.Abs().Round(time.Microsecond), side, s.Bound.Round(time.Microsecond))
}
