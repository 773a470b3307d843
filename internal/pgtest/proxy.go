//go:build linux

package pgtest

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// Proxy stands before a server, so that a test can act at a chosen step.
type Proxy struct {
	Addr string
	mu   sync.Mutex
	trap *Trap
}

// Trap holds up the first statement that contains some text, or the reply to it.
type Trap struct {
	sprung atomic.Bool
	text   []byte
	reply  bool
	pass   chan bool
}

// Proxy starts a proxy, which lasts as long as the test.
func (s *Server) Proxy(t testing.TB) *Proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	p := &Proxy{Addr: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go p.serve(t.Context().Done(), client, s.Addr)
		}
	}()
	return p
}

// Before holds a statement on its way to the server.
func (p *Proxy) Before(text string) *Trap { return p.set(text, false) }

// After lets the server run a statement, and holds the reply.
func (p *Proxy) After(text string) *Trap { return p.set(text, true) }

func (p *Proxy) set(text string, reply bool) *Trap {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.trap = &Trap{text: []byte(text), reply: reply, pass: make(chan bool, 1)}
	return p.trap
}

// Sprung reports whether something has been caught.
func (t *Trap) Sprung() bool { return t.sprung.Load() }

// Pass sends on what is held, even if its sender has gone.
func (t *Trap) Pass() { t.pass <- true }

// Drop loses what is held, and breaks its connection.
func (t *Trap) Drop() { t.pass <- false }

func (t *Trap) hold(over <-chan struct{}) bool {
	t.sprung.Store(true)
	select {
	case pass := <-t.pass:
		return pass
	case <-over:
		return false
	}
}

func (p *Proxy) match(statement []byte) (t *Trap) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.trap != nil && bytes.Contains(statement, p.trap.text) {
		t, p.trap = p.trap, nil
	}
	return t
}

func (p *Proxy) serve(over <-chan struct{}, client net.Conn, addr string) {
	defer client.Close()
	server, err := net.Dial("tcp", addr)
	if err != nil {
		return
	}
	defer server.Close()
	awaitingReply := make(chan *Trap, 1)
	go func() {
		defer server.Close()
		relay(server, client, func(statement []byte) bool {
			t := p.match(statement)
			if t != nil && t.reply {
				awaitingReply <- t
			}
			return t == nil || t.reply || t.hold(over)
		})
	}()
	relay(client, server, func([]byte) bool {
		select {
		case t := <-awaitingReply:
			return t.hold(over)
		default:
			return true
		}
	})
}

// relay relies on a short write arriving in one piece, as it does on loopback.
func relay(to, from net.Conn, admit func([]byte) bool) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if err != nil || !admit(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
