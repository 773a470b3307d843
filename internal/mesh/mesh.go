// Package mesh links the members of a group: one TCP connection for each pair, which
// carries frames in order, once each, through any number of reconnections.
//
// A link joins two lives. When a peer restarts, what was queued for its last life is
// dropped, and a new link begins.
package mesh

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"maps"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// Peer is one life of a process. A Life of 0 stands for whichever is at Addr.
type Peer struct {
	ID   int
	Life uint64
	Addr string
}

// Config describes one end of all links.
type Config struct {
	Self Peer
	// Settings must be equal at both ends, or the link is refused.
	Settings map[string]string
	// TLS serves for both ends of a connection. Nil is plain text.
	TLS *tls.Config
	// Restarts says that a later life may take the ID of an earlier one.
	Restarts bool
	Handler  Handler
}

// Handler is told what comes over the links. It may call the Mesh, but not Close.
type Handler interface {
	// Receive takes frames, which are valid only during the call. An error refuses them
	// all, and costs the connection.
	Receive(from Peer, frames [][]byte) error
	// Met says that a life has introduced itself that no frame has been sent to.
	Met(Peer)
	// Refused says that a peer was dialled and will not link, and why.
	Refused(Peer, error)
}

// ErrReplaced is a peer's refusal of a life when it has met a later one.
var ErrReplaced = errors.New("a process that started later has this address")

// Mesh is one process's links. It is safe for concurrent use.
type Mesh struct {
	config    Config
	listener  net.Listener
	life      context.Context
	stop      context.CancelFunc
	workers   sync.WaitGroup
	congested atomic.Int32 // links with more than maxBacklog

	mu    sync.Mutex
	links map[int]*link
}

// New takes over a listener. Nothing is heard on it until Serve.
func New(listener net.Listener, c Config) *Mesh {
	m := &Mesh{config: c, listener: listener, links: map[int]*link{}}
	m.life, m.stop = context.WithCancel(context.Background())
	return m
}

// Serve begins to accept connections.
func (m *Mesh) Serve() { m.workers.Go(m.accept) }

// Link begins to connect to a peer, unless it has already.
func (m *Mesh) Link(p Peer) { m.link(p) }

// link returns the link to the latest life of a peer, and whether this call made it.
func (m *Mesh) link(p Peer) (l *link, made bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if l = m.links[p.ID]; l != nil {
		if l.peer.Life >= p.Life {
			return l, false
		}
		l.close()
	}
	l = newLink(m, p)
	m.links[p.ID] = l
	if m.life.Err() == nil {
		m.workers.Go(l.dial)
	}
	return l, true
}

// Keep ends the links to all other peers than these.
func (m *Mesh) Keep(ids []int) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, l := range m.links {
		if !slices.Contains(ids, id) {
			l.close()
			delete(m.links, id)
		}
	}
}

// Send queues a copy of a frame, and does not block. An expendable frame is dropped
// while the peer is down.
func (m *Mesh) Send(to Peer, frame []byte, expendable bool) {
	if l, _ := m.link(to); l.peer.Life != 0 {
		l.send(frame, expendable)
	}
}

// Congested reports whether so much waits for some peer that no new work should begin.
func (m *Mesh) Congested() bool { return m.congested.Load() > 0 }

func (m *Mesh) all() []*link {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.SortedFunc(maps.Values(m.links), func(a, b *link) int { return a.peer.ID - b.peer.ID })
}

// Down describes each link that is not connected, and why.
func (m *Mesh) Down() (links []string) {
	for _, l := range m.all() {
		if s := l.status(); s.failure != nil {
			links = append(links, fmt.Sprintf("%s (%v)", l.peer.Addr, s.failure))
		}
	}
	return links
}

// Tried waits until each link has either connected or failed to, or until ctx ends.
func (m *Mesh) Tried(ctx context.Context) {
	m.await(ctx, func(l *link) bool { s := l.status(); return s.connected || s.failure != nil })
}

// Drain waits until each peer that is up has taken all that has been sent to it so far,
// or until ctx ends.
func (m *Mesh) Drain(ctx context.Context) {
	sent := map[*link]uint64{}
	for _, l := range m.all() {
		sent[l] = l.askForAck()
	}
	m.await(ctx, func(l *link) bool { s := l.status(); return s.acked >= sent[l] || s.failure != nil })
}

func (m *Mesh) await(ctx context.Context, done func(*link) bool) {
	for pause := 50 * time.Microsecond; ctx.Err() == nil; pause = min(2*pause, 10*time.Millisecond) {
		if !slices.ContainsFunc(m.all(), func(l *link) bool { return !done(l) }) {
			return
		}
		time.Sleep(pause)
	}
}

// Close ends every link, and returns when the Handler is no longer being called.
func (m *Mesh) Close() {
	m.mu.Lock()
	m.stop()
	m.mu.Unlock()
	_ = m.listener.Close() // nothing is lost if it fails
	m.workers.Wait()
}
