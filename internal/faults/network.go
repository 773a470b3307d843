//go:build linux

package main

import (
	"fmt"
	"maps"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
)

// network is the proxies through which the processes reach each other. A cut
// link holds its bytes back without a word, as a real partition does.
type network struct {
	mu        sync.Mutex
	processes []*process
	listeners []net.Listener
	cuts      map[link]bool
	partition *partition // nil while nothing is cut
}

// link is one direction between two processes, whichever of them dialled.
type link struct{ from, to *process }

// partition lasts from the first cut until the healing.
type partition struct {
	healed chan struct{}
	broke  bool // it has broken the connections that it held up
}

func (n *network) join(p *process) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.processes = append(n.processes, p)
}

// expose forwards a public address to the one on which p listens.
func (n *network) expose(p *process, public, private string) error {
	l, err := net.Listen("tcp", public)
	if err != nil {
		return err
	}
	n.listeners = append(n.listeners, l)
	go func() {
		for {
			conn, err := l.Accept()
			if err != nil {
				return
			}
			go n.forward(conn, p, private)
		}
	}()
	return nil
}

func (n *network) forward(in net.Conn, callee *process, private string) {
	defer in.Close()
	out, err := net.Dial("tcp", private)
	if err != nil {
		return
	}
	defer out.Close()
	caller := sync.OnceValue(func() *process { return n.callerOf(in) }) // costly, and needed only in a partition
	ended := make(chan struct{}, 2)
	go func() { n.pump(in, out, func() link { return link{caller(), callee} }); ended <- struct{}{} }()
	go func() { n.pump(out, in, func() link { return link{callee, caller()} }); ended <- struct{}{} }()
	<-ended
}

// pump copies one direction. A cut holds back the end of the stream too.
func (n *network) pump(from, to net.Conn, link func() link) {
	buffer := make([]byte, 16<<10)
	for {
		size, err := from.Read(buffer)
		if !n.pass(link) || err != nil {
			return
		}
		if _, err := to.Write(buffer[:size]); err != nil {
			return
		}
	}
}

// pass waits while a link is cut, and reports whether its connection has survived.
func (n *network) pass(link func() link) bool {
	n.mu.Lock()
	p, cuts := n.partition, n.cuts
	n.mu.Unlock()
	if p == nil || !cuts[link()] {
		return true
	}
	<-p.healed
	return !p.broke
}

// cut stops all that any of one side sends to any of the other.
func (n *network) cut(from, to []*process) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.partition == nil {
		n.partition = &partition{healed: make(chan struct{})}
	}
	cuts := map[link]bool{} // a new map, since pass reads the old one unlocked
	maps.Copy(cuts, n.cuts)
	for _, a := range from {
		for _, b := range to {
			cuts[link{a, b}] = true
		}
	}
	n.cuts = cuts
}

// heal either delivers what was held back, however late, or breaks its connections.
func (n *network) heal(breakConnections bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.partition != nil {
		n.partition.broke = breakConnections
		close(n.partition.healed)
	}
	n.partition, n.cuts = nil, nil
}

func (n *network) close() {
	n.heal(true)
	for _, l := range n.listeners {
		l.Close()
	}
}

// callerOf asks the kernel who holds the other end of a connection, so that the
// proxies need not understand any protocol. It is nil if that is none of ours.
func (n *network) callerOf(conn net.Conn) *process {
	table, _ := os.ReadFile("/proc/net/tcp") // TestACutIsOneWay fails where this does
	ends := func(field string, addr net.Addr) bool {
		return strings.HasSuffix(field, fmt.Sprintf(":%04X", addr.(*net.TCPAddr).Port))
	}
	const local, remote, inode = 1, 2, 9
	n.mu.Lock()
	processes := slices.Clone(n.processes)
	n.mu.Unlock()
	for line := range strings.Lines(string(table)) {
		f := strings.Fields(line)
		if len(f) > inode && ends(f[local], conn.RemoteAddr()) && ends(f[remote], conn.LocalAddr()) {
			if i := slices.IndexFunc(processes, func(p *process) bool { return p.owns("socket:[" + f[inode] + "]") }); i >= 0 {
				return processes[i]
			}
		}
	}
	return nil
}
