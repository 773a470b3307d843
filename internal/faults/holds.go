//go:build linux

package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"
	"time"
)

// hold is a stretch for which a client was told that it held a lock or led. Its
// times are readings of [host.Now], which all processes of a machine share.
type hold struct {
	Client string
	Name   string
	Token  uint64
	Limit  int           // how many may hold the name this way together
	Asked  time.Duration // before the request was made
	From   time.Duration // after it was granted
	Until  time.Duration // before the latest time that it was found still held
}

const (
	exclusive = 1
	shared    = 1 << 30
)

func (h hold) String() string {
	return fmt.Sprintf("%s (token %d, limit %d, from %v until %v)", h.Client, h.Token, h.Limit, h.From, h.Until)
}

// checkHolds checks exclusion and the order of tokens. A long hold may be listed
// many times, since its client reports as it goes in case it is killed.
func checkHolds(reports []hold) (count int, err error) {
	until := map[hold]time.Duration{}
	for _, h := range reports {
		latest := h.Until
		h.Until = 0
		until[h] = max(until[h], latest)
	}
	byName := map[string][]hold{}
	for h, latest := range until {
		h.Until = latest
		byName[h.Name] = append(byName[h.Name], h)
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		holds := byName[name]
		slices.SortFunc(holds, func(a, b hold) int { return cmp.Compare(a.From, b.From) })
		if err := cmp.Or(checkExclusion(holds), checkTokens(holds)); err != nil {
			return 0, fmt.Errorf("%q: %w", name, err)
		}
	}
	return len(until), nil
}

func checkExclusion(holds []hold) error {
	var inside []hold
	for _, h := range holds {
		inside = slices.DeleteFunc(inside, func(other hold) bool { return other.Until < h.From })
		if len(inside) > 0 && (inside[0].Limit != h.Limit || len(inside) >= h.Limit) {
			return fmt.Errorf("exclusion is broken: %v held it beside %v", h, inside)
		}
		inside = append(inside, h)
	}
	return nil
}

// checkTokens requires a token to exceed those that were surely granted before it:
// all that were known when it was asked for, and all that it cannot have overlapped.
func checkTokens(holds []hold) error {
	highest := make([]hold, len(holds)+1) // among the first i
	var lastExclusive hold
	for i, h := range holds {
		before := i
		if h.Limit != exclusive {
			before = sort.Search(i, func(j int) bool { return holds[j].From >= h.Asked })
		}
		for _, earlier := range []hold{highest[before], lastExclusive} {
			if h.Token <= earlier.Token {
				return fmt.Errorf("tokens are out of order: %v came after %v", h, earlier)
			}
		}
		if highest[i+1] = highest[i]; h.Token > highest[i].Token {
			highest[i+1] = h
		}
		if h.Limit == exclusive {
			lastExclusive = h
		}
	}
	return nil
}
