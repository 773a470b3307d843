package trace

import (
	"fmt"
	"slices"
)

// forgetMissing lowers each count to the last event that its host's log has.
// The order among the events that remain does not change.
func (r *reader) forgetMissing(d *draft) (warning string) {
	last, present := map[int32]int32{}, map[string]int{}
	for _, rec := range d.records {
		last[int32(rec.Host)] = max(last[int32(rec.Host)], int32(rec.Seq))
	}
	for host, n := range last {
		present[r.names[host]] = int(n)
	}
	var short []string
	seen := map[int32]bool{}
	for _, rec := range d.records {
		for i, e := range rec.clock {
			if e.count > last[e.host] && !seen[e.host] {
				short, seen[e.host] = append(short, r.names[e.host]), true
			}
			rec.clock[i].count = min(e.count, last[e.host])
		}
		rec.clock = slices.DeleteFunc(rec.clock, func(e entry) bool { return e.count == 0 })
		if host, seq, ok := splitID(rec.from); ok && seq > present[host] {
			rec.from = ""
		}
	}
	if len(short) == 0 {
		return ""
	}
	slices.Sort(short)
	return fmt.Sprintf("the logs of %d hosts are missing or cut short, among them %q", len(short), short[:min(len(short), 10)])
}
