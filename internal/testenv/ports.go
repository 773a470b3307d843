package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"sync/atomic"
	"testing"
)

// The ports lie below every system's ephemeral range. One found by listening on
// port 0 could go to an outgoing connection before its server starts, or while
// that server is down for a restart.
const firstPort, portCount = 10000, 22000

var (
	portOffset = rand.Int64N(portCount) // keeps concurrent test binaries apart
	portsTried atomic.Int64
)

// FreeAddrs returns n loopback addresses on which nothing listens. They differ
// from those of earlier calls.
func FreeAddrs(n int) ([]string, error) {
	addrs := make([]string, 0, n)
	for failures := 0; len(addrs) < n; {
		addr := fmt.Sprint("127.0.0.1:", firstPort+(portOffset+portsTried.Add(1))%portCount)
		l, err := net.Listen("tcp", addr)
		if err == nil {
			err = l.Close()
		}
		if err == nil {
			addrs = append(addrs, addr)
		} else if failures++; failures == 100 {
			return nil, fmt.Errorf("no free loopback port: %w", err)
		}
	}
	return addrs, nil
}

// Addrs is [FreeAddrs] for a test.
func Addrs(t testing.TB, n int) []string {
	t.Helper()
	addrs, err := FreeAddrs(n)
	if err != nil {
		t.Fatal(err)
	}
	return addrs
}

// Addr returns one free loopback address.
func Addr(t testing.TB) string {
	t.Helper()
	return Addrs(t, 1)[0]
}
