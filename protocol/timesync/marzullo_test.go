package timesync

import (
	"testing"
	"time"

	"pgregory.net/rapid"
)

func TestIntersectMatchesCountingEveryPoint(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		answers := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Interval {
			start := time.Duration(rapid.IntRange(0, 12).Draw(t, "start"))
			return Interval{start, start + time.Duration(rapid.IntRange(0, 8).Draw(t, "width"))}
		}), 0, 7).Draw(t, "answers")
		silent := rapid.IntRange(0, 3).Draw(t, "silent")
		sources := len(answers) + silent

		want, agreed := Interval{99, -1}, false
		for point := range time.Duration(21) {
			votes := 0
			for _, a := range answers {
				if a.Contains(point) {
					votes++
				}
			}
			agreed = agreed || 2*votes > sources
			if 2*(votes+silent) > sources {
				want = want.hull(Interval{point, point})
			}
		}
		if got, ok := Intersect(answers, sources); ok != agreed || ok && got != want {
			t.Fatalf("got %v %v, want %v %v", got, ok, want, agreed)
		}
	})
}

func TestTimeRisesEveryNanosecond(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := Clock{
			slew: PPM(rapid.IntRange(1, million/2).Draw(t, "slew")),
			trim: PPM(rapid.IntRange(-million/4, million/4).Draw(t, "trim")),
			to:   time.Duration(rapid.IntRange(-200, 200).Draw(t, "correction")),
		}
		for now := range time.Duration(2000) {
			if c.Read(now+1).Time < c.Read(now).Time {
				t.Fatalf("it went back after %d ns", now)
			}
		}
	})
}
