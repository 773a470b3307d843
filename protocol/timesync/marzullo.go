package timesync

import (
	"slices"
	"time"
)

// Intersect finds where the true time can be, given the intervals of those that
// answered out of a number of sources, fewer than half of which lie. It reports
// false unless a majority of all the sources share a point.
//
// The obvious answer, the region that the most intervals share, is unsafe: a liar
// that overlaps the edge of the honest intervals drags it off the truth. The truth
// may be at any point that a majority could share, and a silent source could
// share any point. The result spans all such points.
func Intersect(answers []Interval, sources int) (Interval, bool) {
	majority := sources/2 + 1
	starts, ends := sortedEnds(answers)
	if _, ok := sharedBy(majority, starts, ends); !ok {
		return Interval{}, false
	}
	return sharedBy(majority-(sources-len(answers)), starts, ends)
}

// sharedBy is Marzullo's sweep. It spans the points that lie in at least k
// intervals; intervals that only touch share that point.
func sharedBy(k int, starts, ends []time.Duration) (span Interval, found bool) {
	for i := k - 1; i < len(starts); i++ {
		// At starts[i], i+1 intervals have begun. k are open until i+2-k have ended.
		if end := ends[i+1-k]; starts[i] <= end {
			if !found {
				span.Earliest, found = starts[i], true
			}
			span.Latest = end
		}
	}
	return span, found
}

// median holds the median of the sources' clocks, whatever the silent ones show.
// A majority must have answered.
func median(answers []Interval, sources int) Interval {
	starts, ends := sortedEnds(answers)
	k := (sources+1)/2 - (sources - len(answers))
	return Interval{starts[k-1], ends[len(ends)-k]}
}

func sortedEnds(intervals []Interval) (starts, ends []time.Duration) {
	for _, i := range intervals {
		starts, ends = append(starts, i.Earliest), append(ends, i.Latest)
	}
	slices.Sort(starts)
	slices.Sort(ends)
	return starts, ends
}
