package mesh

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"slices"
	"time"
)

// Both ends of a link dial while it is down, and exchange hellos. Only a connection
// from the lower ID to the higher, between lives that know each other, goes on to carry
// frames. Any other is a knock: it tells who is there, and wakes the other's dialling.

type hello struct {
	From, To Peer
	Settings map[string]string
	Linked   bool   // the sender will carry frames on this connection
	Received uint64 // how many bytes of frames it has taken from To
}

const (
	magic        = "takt group 1\n"
	helloTimeout = 5 * time.Second
	firstRedial  = 5 * time.Millisecond
	lastRedial   = 500 * time.Millisecond
	// maxStrangers bounds the connections that have yet to say who they are.
	maxStrangers = 256
)

var errNotAPeer = errors.New("it does not speak this version of takt's group protocol, or only one of us has TLS")

func writeHello(w io.Writer, h hello) error {
	text, err := json.Marshal(h)
	if err == nil {
		_, err = w.Write(append(binary.BigEndian.AppendUint16([]byte(magic), uint16(len(text))), text...))
	}
	return err
}

func readHello(r io.Reader) (h hello, err error) {
	var head [len(magic) + 2]byte
	if _, err := io.ReadFull(r, head[:]); err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, io.ErrUnexpectedEOF) {
		return h, err
	}
	if string(head[:len(magic)]) != magic {
		return h, errNotAPeer
	}
	text := make([]byte, binary.BigEndian.Uint16(head[len(magic):]))
	if _, err := io.ReadFull(r, text); err != nil {
		return h, err
	}
	err = json.Unmarshal(text, &h)
	return h, err
}

// mismatch says why the sender of a hello cannot be in one group with us, if it cannot.
func (m *Mesh) mismatch(h hello) error {
	for _, name := range slices.Sorted(maps.Keys(m.config.Settings)) {
		if ours, theirs := m.config.Settings[name], h.Settings[name]; ours != theirs {
			return fmt.Errorf("its %s is %q, and ours is %q", name, theirs, ours)
		}
	}
	return nil
}

func (m *Mesh) accept() {
	strangers := make(chan struct{}, maxStrangers)
	for m.life.Err() == nil {
		conn, err := m.listener.Accept()
		if err != nil {
			pause(m.life, 10*time.Millisecond, nil) // out of file descriptors, or closing
			continue
		}
		select {
		case strangers <- struct{}{}:
			m.workers.Go(func() { m.answer(conn, func() { <-strangers }) })
		default:
			_ = conn.Close() // a peer dials again
		}
	}
}

// answer serves a connection that the other end has dialled.
func (m *Mesh) answer(raw net.Conn, known func()) {
	defer raw.Close()
	defer context.AfterFunc(m.life, func() { _ = raw.Close() })()
	_ = raw.SetDeadline(time.Now().Add(helloTimeout)) // fails only if reading will
	conn := raw
	if m.config.TLS != nil {
		conn = tls.Server(raw, m.config.TLS)
	}
	h, err := readHello(conn)
	if known(); err != nil {
		return
	}
	reply := hello{From: m.config.Self, Settings: m.config.Settings}
	var l *link
	if m.mismatch(h) == nil && h.To.ID == m.config.Self.ID {
		l = m.introduce(h.From)
	}
	if l != nil {
		reply.To = l.peer
	}
	if l == nil || !h.Linked || h.To != m.config.Self || h.From != l.peer {
		if l != nil && h.From.ID > m.config.Self.ID {
			l.redialNow()
		}
		_ = writeHello(conn, reply) // the dialler notices
		return
	}
	l.hangUp()
	l.serving.Lock()
	defer l.serving.Unlock()
	reply.Linked, reply.Received = true, l.received.Load()
	if writeHello(conn, reply) == nil {
		l.serve(raw, conn, h.Received)
	}
}

// introduce returns the link to a peer that has said who it is, if it is expected.
func (m *Mesh) introduce(p Peer) *link {
	m.mu.Lock()
	l := m.links[p.ID]
	m.mu.Unlock()
	if l == nil || l.peer.Addr != p.Addr {
		return nil
	}
	if m.config.Restarts {
		var made bool
		if l, made = m.link(p); made {
			m.config.Handler.Met(p)
		}
	}
	return l
}

// dial keeps the link connected.
func (l *link) dial() {
	for wait := firstRedial; l.life.Err() == nil; wait = min(2*wait, lastRedial) {
		if l.status().connected {
			wait = firstRedial
			pause(l.life, time.Hour, l.redial)
			continue
		}
		began := time.Now()
		if l.noteFailure(l.call()); time.Since(began) > lastRedial {
			wait = firstRedial
		}
		pause(l.life, wait, l.redial)
	}
}

func pause(ctx context.Context, d time.Duration, wake <-chan struct{}) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-wake:
	}
}

// call dials once and, if the connection is to carry frames, serves it until it breaks.
func (l *link) call() error {
	m := l.mesh
	raw, err := (&net.Dialer{Timeout: helloTimeout}).DialContext(l.life, "tcp", l.peer.Addr)
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err // the rest repeats the address
	} else if err != nil {
		return err
	}
	defer raw.Close()
	defer context.AfterFunc(l.life, func() { _ = raw.Close() })()
	_ = raw.SetDeadline(time.Now().Add(helloTimeout)) // fails only if writing will
	conn := raw
	if m.config.TLS != nil {
		config := m.config.TLS.Clone()
		if config.ServerName == "" {
			config.ServerName, _, _ = net.SplitHostPort(l.peer.Addr)
		}
		conn = tls.Client(raw, config)
	}
	self := m.config.Self
	err = writeHello(conn, hello{From: self, To: l.peer, Settings: m.config.Settings, Linked: self.ID < l.peer.ID, Received: l.received.Load()})
	if err != nil {
		return err
	}
	h, err := readHello(conn)
	if err != nil {
		return err
	}
	refusal := m.mismatch(h)
	switch {
	case h.From.ID != l.peer.ID && !m.config.Restarts:
		return errors.New("another process has its address now")
	case refusal != nil:
	case h.From.ID != l.peer.ID:
		refusal = fmt.Errorf("it is the same process as %s", h.From.Addr)
	case h.To.Life > self.Life:
		refusal = ErrReplaced
	case h.Linked && h.From == l.peer && self.ID < l.peer.ID:
		l.serve(raw, conn, h.Received)
	default:
		m.introduce(h.From)
	}
	if refusal != nil {
		m.config.Handler.Refused(Peer{l.peer.ID, h.From.Life, l.peer.Addr}, refusal)
	}
	return refusal
}
