//go:build linux

package main

import (
	"strings"
	"testing"
	"time"
)

func wantVerdict(t *testing.T, name string, err error, want string) {
	t.Helper()
	if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
		t.Errorf("%s: got %v, want %q", name, err, want)
	}
}

func TestCheckHolds(t *testing.T) {
	h := func(token uint64, limit int, asked, from, until time.Duration) hold {
		return hold{Name: "a", Token: token, Limit: limit, Asked: asked, From: from, Until: until}
	}
	for name, c := range map[string]struct {
		holds []hold
		want  string
	}{
		"in turn":                   {[]hold{h(2, 1, 0, 3, 4), h(1, 1, 0, 1, 2)}, ""},
		"one hold, reported twice":  {[]hold{h(1, 1, 0, 1, 1), h(1, 1, 0, 1, 2)}, ""},
		"its later report overlaps": {[]hold{h(1, 1, 0, 1, 5), h(1, 1, 0, 1, 1), h(2, 1, 0, 3, 4)}, "exclusion"},
		"readers in any order":      {[]hold{h(2, shared, 0, 1, 5), h(1, shared, 0, 2, 5)}, ""},
		"a writer among readers":    {[]hold{h(1, shared, 0, 1, 5), h(2, 1, 0, 2, 3)}, "exclusion"},
		"a full semaphore":          {[]hold{h(1, 2, 0, 1, 9), h(2, 2, 0, 2, 3), h(3, 2, 0, 4, 5)}, ""},
		"an overfull semaphore":     {[]hold{h(1, 2, 0, 1, 9), h(2, 2, 0, 2, 9), h(3, 2, 0, 4, 5)}, "exclusion"},
		"a repeated token":          {[]hold{h(1, 1, 0, 1, 2), h(1, 1, 0, 3, 4)}, "tokens"},
		"a reader below a writer":   {[]hold{h(2, 1, 0, 1, 2), h(1, shared, 0, 3, 4)}, "tokens"},
		"a late reader's low token": {[]hold{h(2, shared, 0, 1, 9), h(1, shared, 2, 3, 4)}, "tokens"},
	} {
		_, err := checkHolds(c.holds)
		wantVerdict(t, name, err, c.want)
	}
}

func TestCheckAttempts(t *testing.T) {
	// Each reads the first two keys, and writes its name to one key.
	a := func(id string, at time.Duration, o outcome, key int, read ...string) attempt {
		a := attempt{ID: id, Began: at, Ended: at + 1, Outcome: o, Saw: [3]bool{true, true}}
		a.Wrote[key] = id
		copy(a.Read[:], read)
		return a
	}
	const bad = "not strictly serializable"
	for name, c := range map[string]struct {
		attempts []attempt
		want     string
	}{
		"in turn":                {[]attempt{a("x", 0, unknown, 0), a("x", 0, committed, 0), a("y", 2, committed, 0, "x")}, ""},
		"a lost commit":          {[]attempt{a("x", 0, unknown, 0), a("x", 0, committed, 0), a("y", 2, committed, 2)}, bad},
		"write skew":             {[]attempt{a("x", 0, committed, 0), a("y", 0, committed, 1)}, bad},
		"an abort that was read": {[]attempt{a("x", 0, aborted, 0), a("y", 2, committed, 0, "x")}, bad},
		"a doubt that was lost":  {[]attempt{a("x", 0, unknown, 0), a("y", 2, committed, 0)}, ""},
		"doubts that landed late": {[]attempt{
			a("x", 0, unknown, 0), a("y", 2, committed, 2), a("z", 4, unknown, 0, "x"), a("w", 6, committed, 2, "z"),
		}, ""},
		"a doubt that came and went": {[]attempt{a("x", 0, unknown, 0), a("y", 2, committed, 2, "x"), a("z", 4, committed, 2)}, bad},
	} {
		_, _, err := checkAttempts(c.attempts)
		wantVerdict(t, name, err, c.want)
	}
}

func TestCheckDeliveries(t *testing.T) {
	for members, want := range map[string]string{
		"abcd bc cde": "", "abc ac": "after a", "abc xc": "before c", "aba": "twice", "ab bc ca": "cycle",
	} {
		var deliveries []delivery
		for member := range strings.FieldsSeq(members) {
			for _, message := range member {
				deliveries = append(deliveries, delivery{member, string(message)})
			}
		}
		_, err := checkDeliveries(deliveries)
		wantVerdict(t, members, err, want)
	}
}
