//go:build linux

package main

import "fmt"

// delivery is a totally ordered multicast, as one member received it.
type delivery struct {
	Member  string // one membership of one client
	Message string // unique
}

// checkDeliveries requires one order to explain what every member delivered. A
// member may have joined late or left early, but has no gap: whoever delivers a
// message and then another delivers the same other.
func checkDeliveries(deliveries []delivery) (messages int, err error) {
	var (
		seen       = map[delivery]bool{}
		last       = map[string]string{}                          // by member
		next, prev = map[string]delivery{}, map[string]delivery{} // by message
		distinct   = map[string]bool{}
	)
	for _, d := range deliveries {
		if seen[d] {
			return 0, fmt.Errorf("%s delivered %s twice", d.Member, d.Message)
		}
		seen[d], distinct[d.Message] = true, true
		if before, ok := last[d.Member]; ok {
			if other, ok := next[before]; ok && other.Message != d.Message {
				return 0, fmt.Errorf("after %s, %s delivered %s, but %s delivered %s", before, d.Member, d.Message, other.Member, other.Message)
			}
			if other, ok := prev[d.Message]; ok && other.Message != before {
				return 0, fmt.Errorf("before %s, %s delivered %s, but %s delivered %s", d.Message, d.Member, before, other.Member, other.Message)
			}
			next[before], prev[d.Message] = d, delivery{d.Member, before}
		}
		last[d.Member] = d.Message
	}
	// The messages now form chains, unless some form a ring.
	chained := 0
	for message := range distinct {
		if _, ok := prev[message]; !ok {
			for ; message != ""; message = next[message].Message {
				chained++
			}
		}
	}
	if chained < len(distinct) {
		return 0, fmt.Errorf("the members' orders of %d messages form a cycle", len(distinct)-chained)
	}
	return len(distinct), nil
}
