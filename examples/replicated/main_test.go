package main

import (
	"testing"

	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/testenv"
)

func TestReplicasAgree(t *testing.T) {
	for range 10 {
		balances, err := run(t.Context(), group.Total, testenv.Addrs(t, 2))
		if err != nil || balances[0] != balances[1] || balances[0] != 1110 && balances[0] != 1111 {
			t.Fatalf("balances %v, error %v", balances, err)
		}
	}
}
