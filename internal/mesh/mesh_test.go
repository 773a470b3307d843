package mesh

import (
	"bytes"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"testing"
	"time"
)

// end is a mesh that keeps what it is told.
type end struct {
	*Mesh
	self Peer

	mu       sync.Mutex
	frames   []string
	refusal  error
	objectTo string // a frame that it refuses, once
}

func (e *end) Receive(_ Peer, frames [][]byte) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, frame := range frames {
		if string(frame) == e.objectTo {
			e.objectTo = ""
			return errMalformed
		}
	}
	for _, frame := range frames {
		e.frames = append(e.frames, string(frame))
	}
	return nil
}

func (*end) Met(Peer) {}

func (e *end) Refused(_ Peer, why error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.refusal = why
}

func (e *end) await(t *testing.T, what string, done func() bool) {
	t.Helper()
	for began := time.Now(); time.Since(began) < 30*time.Second; time.Sleep(time.Millisecond) {
		e.mu.Lock()
		ok := done()
		e.mu.Unlock()
		if ok {
			return
		}
	}
	t.Fatalf("gave up waiting for %s", what)
}

func start(t *testing.T, self Peer) *end {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	if self.Addr == "" {
		self.Addr = listener.Addr().String()
	}
	e := &end{self: self}
	e.Mesh = New(listener, Config{Self: self, Restarts: true, Handler: e})
	e.Serve()
	t.Cleanup(e.Close)
	return e
}

func pair(t *testing.T) (a, b *end) {
	a, b = start(t, Peer{ID: 0, Life: 5}), start(t, Peer{ID: 1, Life: 5})
	a.Link(b.self)
	b.Link(a.self)
	return a, b
}

func TestFramesSurviveBrokenConnections(t *testing.T) {
	const count = 3000
	frame := func(i int) string { return fmt.Sprint(i, strings.Repeat(".", i*i%9000)) }
	a, b := pair(t)
	b.await(t, "nothing", func() bool { b.objectTo = frame(1000); return true })
	for i := range count {
		a.Send(b.self, []byte(frame(i)), false)
		b.Send(a.self, []byte(frame(i)), false)
		if i%150 == 149 {
			a.await(t, "some frames", func() bool { return len(a.frames) > i-100 })
			[]*end{a, b}[i/150%2].all()[0].hangUp()
		}
	}
	for _, e := range []*end{a, b} {
		e.await(t, "every frame", func() bool { return len(e.frames) >= count })
		for i, got := range e.frames {
			if got != frame(i) {
				t.Fatalf("frame %d is %.10q", i, got)
			}
		}
		e.Drain(t.Context())
		if l := e.all()[0]; l.status().acked != l.askForAck() {
			t.Error("frames that have arrived are still kept")
		}
	}
}

func TestMalformedFrameCostsOnlyItsConnection(t *testing.T) {
	for _, garbage := range [][]byte{bytes.Repeat([]byte{0xff}, 11), {0xff, 0xff, 0xff, 0xff, 0x7f}, {0, 100}} {
		a, b := pair(t)
		a.Tried(t.Context())
		l := a.all()[0]
		a.await(t, "a connection", func() bool {
			l.mu.Lock()
			defer l.mu.Unlock()
			if l.conn != nil {
				_, _ = l.conn.Write(garbage)
			}
			return l.conn != nil
		})
		a.Send(b.self, []byte("next"), false)
		b.await(t, "the next frame", func() bool { return len(b.frames) == 1 && b.frames[0] == "next" })
	}
}

func TestEarlierLifeIsRefused(t *testing.T) {
	a, b := pair(t)
	a.Send(b.self, []byte("from the later life"), false)
	b.await(t, "a frame", func() bool { return len(b.frames) == 1 })
	ghost := start(t, Peer{ID: 0, Life: 4, Addr: a.self.Addr})
	ghost.Send(b.self, []byte("from the earlier life"), false)
	ghost.await(t, "a refusal", func() bool { return errors.Is(ghost.refusal, ErrReplaced) })
}

func TestWhatWaitsForADeadPeerIsBounded(t *testing.T) {
	a, b := pair(t)
	b.Close()
	a.await(t, "the link to fail", func() bool { return len(a.Down()) == 1 })
	if a.Send(b.self, []byte("heartbeat"), true); a.all()[0].askForAck() != 0 {
		t.Error("an expendable frame was kept")
	}
	if testing.Short() {
		return
	}
	if a.Send(b.self, make([]byte, maxBacklog), false); !a.Congested() {
		t.Error("not congested")
	}
	if a.Keep(nil); a.Congested() {
		t.Error("still congested")
	}
}

// FuzzStream checks that a stream parses alike wherever it is cut in two.
func FuzzStream(f *testing.F) {
	f.Add([]byte{2, 'h', 'i', 0, 7, 1, '!', 9}, uint8(4))
	f.Add(append([]byte(magic), 0, 2, '{', '}'), uint8(0))
	f.Fuzz(func(t *testing.T, stream []byte, at uint8) {
		_, _ = readHello(bytes.NewReader(stream))
		var whole, first, second batch
		rest, err := whole.parse(stream)
		if err != nil {
			return
		}
		cut := min(int(at), len(stream))
		unparsed, firstErr := first.parse(stream[:cut])
		last, secondErr := second.parse(stream[cut-len(unparsed):])
		if firstErr != nil || secondErr != nil || !bytes.Equal(last, rest) || first.size+second.size != whole.size {
			t.Fatalf("whole: %+v; in two: %+v (%v), %+v (%v)", whole, first, firstErr, second, secondErr)
		}
	})
}
