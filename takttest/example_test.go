package takttest_test

import (
	"testing"

	"github.com/takt/takt/takttest"
)

// This is a test that its subject survives the loss of the coordinator.
func Example() {
	_ = func(t *testing.T) {
		cluster := takttest.Start(t, 3)
		l, err := cluster.Client().Lock(t.Context(), "x")
		if err != nil {
			t.Fatal(err)
		}
		cluster.Stop(cluster.Coordinator())
		if l.Err() != nil {
			t.Fatal(l.Err())
		}
	}
}
