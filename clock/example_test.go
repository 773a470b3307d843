package clock_test

import (
	"fmt"
	"time"

	"github.com/takt/takt/clock"
)

func Example() {
	var alice, bob clock.Vector
	alice.Tick("alice")
	sent := alice.Clone()
	bob.Tick("bob")
	fmt.Println(sent.Compare(bob))

	bob.Receive("bob", sent)
	fmt.Println(sent.Compare(bob), bob)
	// Output:
	// concurrent
	// before {"alice":1,"bob":2}
}

func ExampleHybrid() {
	noon := time.Date(2027, 1, 4, 12, 0, 0, 0, time.UTC)
	var fast, slow clock.Hybrid
	sent := fast.Tick(noon)
	fmt.Println(slow.Receive(noon.Add(-100*time.Millisecond), sent))
	// Output: 2027-01-04T12:00:00Z+1 <nil>
}
