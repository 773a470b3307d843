package testenv

import (
	"fmt"
	"math/rand/v2"
	"net"
	"runtime"
	"sync"
	"syscall"
	"testing"
)

// The ports lie below every system's ephemeral range. One found by listening on
// port 0 could go to an outgoing connection before its server starts, or while
// that server is down for a restart.
const firstPort, portCount = 10000, 22000

// A process takes ports from blocks of its own, and keeps the others out of a block by
// listening on its first port.
const blockSize, blocksKept = 50, 40

var ports struct {
	sync.Mutex
	guards    []net.Listener
	next, end int
}

// FreeAddrs returns n loopback addresses on which nothing listens. They differ
// from those of recent calls, in this process and in any other.
func FreeAddrs(n int) ([]string, error) {
	ports.Lock()
	defer ports.Unlock()
	addrs := make([]string, 0, n)
	for failures := 0; len(addrs) < n; {
		var err error
		if ports.next == ports.end {
			err = takeBlock()
		} else {
			ports.next++
			if err = probe(address(ports.next)); err == nil {
				addrs = append(addrs, address(ports.next))
			}
		}
		if err != nil {
			if failures++; failures == 100 {
				return nil, fmt.Errorf("no free loopback port: %w", err)
			}
		}
	}
	return addrs, nil
}

func address(port int) string { return fmt.Sprint("127.0.0.1:", port) }

func takeBlock() error {
	first := firstPort + rand.N(portCount/blockSize)*blockSize
	guard, err := net.Listen("tcp", address(first))
	if err != nil {
		return err
	}
	ports.next, ports.end = first, first+blockSize-1
	if ports.guards = append(ports.guards, guard); len(ports.guards) > blocksKept {
		_ = ports.guards[0].Close()
		ports.guards = ports.guards[1:]
	}
	return nil
}

func probe(addr string) error {
	if runtime.GOOS == "linux" {
		// A child that is forked now would keep the port until it has started.
		syscall.ForkLock.RLock()
		defer syscall.ForkLock.RUnlock()
	}
	l, err := net.Listen("tcp", addr)
	if err != nil {
		return err
	}
	return l.Close()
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
