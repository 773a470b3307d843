package api_test

import (
	"fmt"

	"github.com/takt/takt/api"
)

// A gRPC client can tell failures apart more finely than by their codes.
func ExampleFailureOf() {
	err := api.Fail(api.Reason_REASON_DEADLOCK, "deadlock").Err() // as a call would return it
	fmt.Println(api.FailureOf(err).Reason, api.FailureOf(err).Reason.Code())
	// Output: REASON_DEADLOCK Aborted
}
