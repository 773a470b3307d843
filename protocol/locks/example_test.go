package locks_test

import (
	"fmt"

	"github.com/takt/takt/protocol/locks"
)

// A waiting writer holds later readers back, and they then enter together.
func Example() {
	var table locks.Table[string]
	var requests []*locks.Request[string]
	for i, mode := range []locks.Mode{locks.Shared, locks.Exclusive, locks.Shared, locks.Shared} {
		r := &locks.Request[string]{Owner: "abcd"[i : i+1], Keys: []locks.Key{{Name: "file"}}, Mode: mode, Ticket: uint64(i)}
		table.Add(r)
		requests = append(requests, r)
	}
	for _, r := range requests[:3] {
		for granted := range table.Granted.Drain {
			fmt.Println(granted.Owner, "enters")
		}
		table.Remove(r)
		fmt.Println(r.Owner, "leaves")
	}
	// Output:
	// a enters
	// a leaves
	// b enters
	// b leaves
	// c enters
	// d enters
	// c leaves
}
