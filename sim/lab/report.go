package lab

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/takt/takt/sim/search"
)

// Report is the result of a run, a replay or a search.
type Report struct {
	// Verdict is Violated if a property that is not optional was. Only a search
	// gives Unknown, and a Reason for it.
	Verdict    search.Verdict `json:"verdict"`
	Reason     string         `json:"reason,omitempty"`
	Properties []Outcome      `json:"properties"`
	Figures    []Figure       `json:"figures,omitempty"`
	Messages   int            `json:"messages"`
	Steps      int            `json:"steps"`      // messages and timers handled
	Elapsed    time.Duration  `json:"elapsed_ns"` // simulated
	Digest     Digest         `json:"digest"`
	Search     *search.Count  `json:"search,omitempty"`
	// Schedule replays this run, or a search's counterexample.
	Schedule Schedule `json:"-"`

	names []string
}

// Outcome is what became of one property. It is Unknown if something else ended
// the run before the property could be judged.
type Outcome struct {
	Kind     Kind           `json:"kind"`
	Claim    string         `json:"claim"`
	Optional bool           `json:"optional,omitempty"`
	Verdict  search.Verdict `json:"verdict"`
	Detail   string         `json:"detail,omitempty"`
}

// Figure is a measurement: a number, or else a result in words.
type Figure struct {
	Name  string  `json:"name"`
	Value float64 `json:"value"`
	Text  string  `json:"text,omitempty"`
}

// Digest is a hash of who stepped when. Equal runs have equal digests, on any computer.
type Digest uint64

func (d Digest) String() string { return fmt.Sprintf("%016x", uint64(d)) }

// MarshalText implements [encoding.TextMarshaler].
func (d Digest) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// With mixes a number into the digest.
func (d Digest) With(n uint64) Digest {
	mixed := (uint64(d) ^ n) * 0x9e3779b97f4a7c15
	return Digest(mixed ^ mixed>>32)
}

// Schedule is all that is needed to repeat a run. The seed gives the delays and
// the workload's pauses. A search's schedule has Steps in place of both.
type Schedule struct {
	Seed     uint64   `json:"seed,omitempty"`
	Faults   []Fault  `json:"faults,omitempty"`
	Searched bool     `json:"searched,omitempty"`
	Steps    []string `json:"steps,omitempty"`
}

// Failure is the property that made the verdict Violated, or nil.
func (r *Report) Failure() *Outcome {
	i := slices.IndexFunc(r.Properties, func(o Outcome) bool { return o.Verdict == search.Violated && !o.Optional })
	if i < 0 {
		return nil
	}
	return &r.Properties[i]
}

// Story is the schedule in words: a search's steps, or a run's faults.
func (r *Report) Story() []string {
	story := slices.Clone(r.Schedule.Steps)
	for _, f := range r.Schedule.Faults {
		story = append(story, f.describe(r.names))
	}
	return story
}

// Err is nil if the verdict is Holds, and otherwise tells what went wrong and how.
func (r *Report) Err() error {
	if r.Verdict == search.Unknown {
		return fmt.Errorf("unknown: %s", r.Reason)
	}
	failure := r.Failure()
	if failure == nil {
		return nil
	}
	var b strings.Builder
	fmt.Fprintf(&b, "%s is violated: %s", failure.Kind, failure.Detail)
	for i, line := range r.Story() {
		fmt.Fprintf(&b, "\n%3d. %s", i+1, line)
	}
	return errors.New(b.String())
}

// judge keeps the outcomes of the properties while a run goes on.
type judge[P any] struct {
	properties []Property[P]
	report     Report
	picture    *picture // nil if nothing is drawn
}

func (s *System[M, P]) newJudge(schedule Schedule, p *picture) *judge[P] {
	j := &judge[P]{properties: s.Properties, picture: p, report: Report{Verdict: search.Holds, Properties: []Outcome{}, Schedule: schedule, names: s.Names}}
	for _, p := range s.Properties {
		j.report.Properties = append(j.report.Properties, Outcome{Kind: p.Kind, Claim: p.Claim, Optional: p.Optional, Verdict: search.Holds})
	}
	return j
}

func (j *judge[P]) failed() bool { return j.report.Verdict == search.Violated }

// check judges the liveness properties, or else all the others.
func (j *judge[P]) check(s *State[P], liveness bool) {
	for i := range j.properties {
		if p := &j.properties[i]; (p.Kind == Liveness) == liveness && j.report.Properties[i].Verdict == search.Holds {
			if err := p.Check(s); err != nil {
				j.violate(i, err)
			}
		}
	}
}

func (j *judge[P]) violate(i int, err error) {
	o := &j.report.Properties[i]
	o.Verdict, o.Detail = search.Violated, err.Error()
	if j.picture != nil {
		j.picture.find(o, err)
	}
	if o.Optional {
		return
	}
	j.report.Verdict = search.Violated
	for k := range j.report.Properties {
		if later := &j.report.Properties[k]; later.Kind == Liveness && o.Kind != Liveness {
			later.Verdict = search.Unknown
		}
	}
}

// panicked makes a panic a violation like any other, which can be shrunk and drawn.
func (j *judge[P]) panicked(err error) { j.abort("no process panics", err) }

// abort violates a claim that is made of every system.
func (j *judge[P]) abort(claim string, err error) {
	j.report.Properties = append(j.report.Properties, Outcome{Kind: Safety, Claim: claim})
	j.violate(len(j.report.Properties)-1, err)
}
