package lab

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"

	"github.com/takt/takt/sim/search"
)

// Summary is the result of many runs.
type Summary struct {
	// Report adds up the runs. Counts are totals and numbers are means; words come
	// from the first run that has them.
	Report
	Runs   int `json:"runs"`
	Failed int `json:"failed"`
	// Violations counts, for each of the Properties, the runs that violated it.
	Violations []int `json:"violations"`
	// Shown is the first run that failed, or else the first that violated an optional
	// property, or else the first of all.
	Shown Report `json:"-"`

	measured []int // for each figure, the runs that had it
}

// Sweep runs n seeds from first on, using every core. The result does not depend on
// their number. progress, if not nil, is told how many runs are done. If ctx ends,
// the summary covers those so far.
func Sweep(ctx context.Context, m Model, first uint64, n int, h Hazards, progress func(done int)) Summary {
	type job struct {
		from, count int
		reports     chan []Report
	}
	cores := runtime.GOMAXPROCS(0)
	batch := min(64, 1+n/(64*cores))
	jobs, inOrder := make(chan job), make(chan job, 4*cores)
	var workers sync.WaitGroup
	workers.Go(func() {
		defer close(jobs)
		defer close(inOrder)
		for from := 0; from < n && ctx.Err() == nil; from += batch {
			j := job{from, min(batch, n-from), make(chan []Report, 1)}
			inOrder <- j
			jobs <- j
		}
	})
	for range cores {
		workers.Go(func() {
			for j := range jobs {
				reports := make([]Report, j.count)
				for i := range reports {
					reports[i] = m.Run(first+uint64(j.from+i), h)
				}
				j.reports <- reports
			}
		})
	}
	var s Summary
	for j := range inOrder {
		for _, r := range <-j.reports {
			s.Add(r)
		}
		if progress != nil {
			progress(s.Runs)
		}
	}
	workers.Wait()
	return s
}

// Add counts one more run.
func (s *Summary) Add(r Report) {
	if s.Runs++; s.Runs == 1 {
		s.Verdict, s.Reason, s.Digest, s.Search, s.Shown = r.Verdict, r.Reason, r.Digest, r.Search, r
		s.Properties, s.Violations = []Outcome{}, []int{}
	} else {
		s.Digest = s.Digest.With(uint64(r.Digest))
	}
	if r.interest() > s.Shown.interest() {
		s.Shown = r
	}
	if r.Verdict == search.Violated {
		s.Verdict = search.Violated
		s.Failed++
	}
	s.Messages, s.Steps, s.Elapsed = s.Messages+r.Messages, s.Steps+r.Steps, s.Elapsed+r.Elapsed
	for i, o := range r.Properties {
		if i == len(s.Properties) {
			s.Properties, s.Violations = append(s.Properties, o), append(s.Violations, 0)
		}
		if o.Verdict == search.Violated {
			s.Violations[i]++
		}
		if total := &s.Properties[i]; o.Verdict == search.Violated && s.Violations[i] == 1 || total.Verdict == search.Unknown {
			*total = o
		}
	}
	for _, f := range r.Figures {
		i := slices.IndexFunc(s.Figures, func(g Figure) bool { return g.Name == f.Name })
		if i < 0 {
			i, s.Figures, s.measured = len(s.Figures), append(s.Figures, f), append(s.measured, 0)
		}
		s.measured[i]++
		total := &s.Figures[i]
		total.Value += (f.Value - total.Value) / float64(s.measured[i])
		total.Text = cmp.Or(total.Text, f.Text)
	}
}

func (r *Report) interest() int {
	switch {
	case r.Verdict == search.Violated:
		return 2
	case slices.ContainsFunc(r.Properties, func(o Outcome) bool { return o.Verdict == search.Violated }):
		return 1
	}
	return 0
}
