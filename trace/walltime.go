package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// timeLayouts are tried on an execution's stamps until one fits them all.
// Fractions of a second need no mention. A pair is a layout that starts with the
// month, and its twin that starts with the day.
var timeLayouts = func() (layouts [][]string) {
	layouts = [][]string{{time.RFC3339}, {numeric}, {"2006-01-02T15:04:05Z0700"}, {"2006-01-02T15:04:05"}, {time.UnixDate}, {time.RFC1123Z}, {"02/Jan/2006:15:04:05 -0700"}}
	for _, clock := range []string{"15:04:05", "3:04:05 PM", "15:04:05Z07:00", "15:04:05 -0700", "15:04:05 -0700 MST"} {
		for _, date := range []string{"2006-01-02 ", "2006/01/02 ", "2.1.2006 ", "Jan _2 ", ""} {
			layouts = append(layouts, []string{date + clock})
		}
		layouts = append(layouts, []string{"1/2/2006 " + clock, "2/1/2006 " + clock})
	}
	return layouts
}()

// numeric stands for a count since 1970, or since a machine started.
const numeric = "number"

// readTimes sets the records' times. If it cannot set all, it sets none and says why.
func readTimes(records []*record, layout string) (warning string) {
	records = slices.DeleteFunc(slices.Clone(records), func(r *record) bool { return r.stamp == "" || r.stamp == noTime })
	candidates := timeLayouts
	if layout != "" {
		candidates = [][]string{{layout}}
	}
	furthest := 0
	for _, twins := range candidates {
		var readings [][]time.Time
		for _, layout := range twins {
			times := parseTimes(records, layout)
			if furthest = max(furthest, len(times)); len(times) == len(records) {
				readings = append(readings, times)
			}
		}
		if len(readings) == 0 {
			continue
		}
		first, other := readings[0], readings[len(readings)-1]
		for i, r := range records {
			if first[i].Sub(first[0]) != other[i].Sub(other[0]) {
				return fmt.Sprintf("%s:%d: wall clocks are not checked: %q may start with the day or the month; give the time layout, %q or %q", r.File, r.Line, r.stamp, twins[0], twins[1])
			}
		}
		for i, r := range records {
			r.Time = first[i]
		}
		return ""
	}
	r := records[furthest]
	return fmt.Sprintf("%s:%d: wall clocks are not checked: cannot read %.100q as a time; give the time layout, such as %q", r.File, r.Line, r.stamp, time.DateTime)
}

// parseTimes reads stamps up to the first that does not fit.
func parseTimes(records []*record, layout string) (times []time.Time) {
	parse := func(stamp string) (time.Time, error) { return time.Parse(layout, stamp) }
	if layout == numeric && len(records) > 0 {
		parse = numberParser(records[0].stamp)
	}
	for i, r := range records {
		t, err := parse(strings.TrimSpace(r.stamp))
		if err != nil {
			break
		}
		if i == 0 {
			times = make([]time.Time, 0, len(records))
		}
		times = append(times, t)
	}
	return times
}

// numberParser takes the unit from a sample: seconds if it has a fraction, else
// whichever makes it a date of these centuries, else nanoseconds. The unit
// scales what is reported and cannot change the order of stamps.
func numberParser(sample string) func(string) (time.Time, error) {
	perSecond := int64(1e9)
	switch digits := len(sample); {
	case digits == 10 || strings.Contains(sample, "."):
		perSecond = 1
	case digits == 13:
		perSecond = 1e3
	case digits == 16:
		perSecond = 1e6
	}
	return func(stamp string) (time.Time, error) {
		whole, fraction, _ := strings.Cut(stamp, ".")
		n, err := strconv.ParseInt(whole, 10, 64)
		var part float64
		if err == nil && fraction != "" {
			part, err = strconv.ParseFloat("."+fraction, 64)
		}
		unit := 1e9 / perSecond
		return time.Unix(n/perSecond, n%perSecond*unit+int64(part*float64(unit)+0.5)).UTC(), err
	}
}
