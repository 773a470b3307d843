package mesh

import (
	"context"
	"encoding/binary"
	"errors"
	"net"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// After the hellos, each direction is a run of frames: a length, as a uvarint, and that
// many bytes. A length of 0 begins an acknowledgement, which is one more uvarint: twice
// the bytes of frames that have been taken, plus one to ask for an acknowledgement back.

const (
	maxFrame   = 1 << 30
	maxBacklog = 128 << 20
	readSize   = 64 << 10
	ackEvery   = 256 << 10 // bytes

	// An idle connection carries an acknowledgement each beat, so one that stays silent
	// is broken, although TCP may take minutes to say so.
	beat        = time.Second
	silentBeats = 5
)

var errMalformed = errors.New("a malformed frame")

// link is the stream of frames to and from one life of a peer.
type link struct {
	mesh   *Mesh
	peer   Peer
	life   context.Context
	cancel context.CancelFunc
	redial chan struct{}

	serving  sync.Mutex // held while an accepted connection is served
	received atomic.Uint64

	mu        sync.Mutex
	work      sync.Cond // for the writer
	conn      net.Conn  // nil while down
	failure   error     // of the last call, while down
	unacked   []byte    // only ever appended to and cut at the front, so the writer needs no copy
	acked     uint64    // the place of unacked in the stream
	written   uint64
	ackDue    bool
	wantAck   uint64 // we ask for acknowledgements until this much has been
	congested bool
}

func newLink(m *Mesh, p Peer) *link {
	l := &link{mesh: m, peer: p, redial: make(chan struct{}, 1)}
	l.life, l.cancel = context.WithCancel(m.life)
	l.work.L = &l.mu
	return l
}

type status struct {
	connected bool
	failure   error
	acked     uint64
}

func (l *link) status() status {
	l.mu.Lock()
	defer l.mu.Unlock()
	return status{l.conn != nil, l.failure, l.acked}
}

func (l *link) noteFailure(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn == nil {
		l.failure = err
	}
}

func (l *link) redialNow() {
	select {
	case l.redial <- struct{}{}:
	default:
	}
}

func (l *link) hangUp() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.conn != nil {
		_ = l.conn.Close() // its reader reports the end
	}
}

func (l *link) close() {
	l.cancel()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.weigh()
}

func (l *link) end() uint64 { return l.acked + uint64(len(l.unacked)) }

func (l *link) send(frame []byte, expendable bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if expendable && (l.failure != nil || l.conn == nil && len(l.unacked) > readSize) {
		return
	}
	l.unacked = append(binary.AppendUvarint(l.unacked, uint64(len(frame))), frame...)
	l.weigh()
	l.work.Signal()
}

func (l *link) weigh() {
	congested := len(l.unacked) > maxBacklog && l.life.Err() == nil
	if congested && !l.congested {
		l.mesh.congested.Add(1)
	} else if !congested && l.congested {
		l.mesh.congested.Add(-1)
	}
	l.congested = congested
}

// askForAck has the peer acknowledge all that has been sent, and returns how much that is.
func (l *link) askForAck() uint64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.wantAck, l.ackDue = l.end(), true
	l.work.Signal()
	return l.wantAck
}

func (l *link) acknowledge() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ackDue = true
	l.work.Signal()
}

// forget drops what the peer has taken. It reports false if that was never sent.
func (l *link) forget(taken uint64) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if taken < l.acked || taken > l.written {
		return false
	}
	l.unacked, l.acked = l.unacked[taken-l.acked:], taken
	l.weigh()
	return true
}

// serve carries frames on conn, from where the peer has got to, until it breaks. raw is
// conn without its TLS, whose Close could block.
func (l *link) serve(raw, conn net.Conn, taken uint64) {
	if !l.forget(taken) {
		return
	}
	defer context.AfterFunc(l.life, func() { _ = raw.Close() })()
	_ = raw.SetDeadline(time.Time{}) // fails only if reading will
	l.mu.Lock()
	l.conn, l.failure, l.ackDue = raw, nil, l.acked < l.wantAck
	l.mu.Unlock()

	var (
		helpers sync.WaitGroup
		silence atomic.Int32
	)
	served, stop := context.WithCancel(l.life)
	helpers.Go(func() { l.write(raw, conn, taken) })
	helpers.Go(func() {
		for ; served.Err() == nil && silence.Add(1) <= silentBeats; pause(served, beat, nil) {
			l.acknowledge()
		}
		_ = raw.Close() // the reader reports the end
	})
	l.read(conn, &silence)

	stop()
	l.mu.Lock()
	l.conn = nil
	l.work.Signal()
	l.mu.Unlock()
	helpers.Wait()
	if l.peer.ID < l.mesh.config.Self.ID {
		l.redialNow()
	}
}

func (l *link) write(raw, conn net.Conn, next uint64) {
	defer raw.Close()
	for {
		l.mu.Lock()
		for l.conn != nil && next == l.end() && !l.ackDue {
			l.work.Wait()
		}
		l.mu.Unlock()
		runtime.Gosched() // those who are about to send join in, which batches well and needs no timer

		l.mu.Lock()
		if l.conn == nil || next < l.acked {
			l.mu.Unlock()
			return
		}
		frames, ackDue, ack := l.unacked[next-l.acked:], l.ackDue, 2*l.received.Load()
		if l.acked < l.wantAck {
			ack++
		}
		next, l.ackDue = l.end(), false
		l.written = max(l.written, next)
		l.mu.Unlock()

		var err error
		if len(frames) > 0 {
			_, err = conn.Write(frames)
		}
		if ackDue && err == nil {
			_, err = conn.Write(binary.AppendUvarint([]byte{0}, ack))
		}
		if err != nil {
			return
		}
	}
}

func (l *link) read(conn net.Conn, silence *atomic.Int32) {
	var (
		buffer  []byte
		b       batch
		unacked int
	)
	for {
		buffer = slices.Grow(buffer, readSize/2) // a long frame gets room as its bytes come, not on its word
		n, err := conn.Read(buffer[len(buffer):cap(buffer)])
		buffer = buffer[:len(buffer)+n]
		silence.Store(0)
		rest, malformed := b.parse(buffer)
		if malformed != nil || len(b.frames) > 0 && l.mesh.config.Handler.Receive(l.peer, b.frames) != nil {
			return
		}
		l.received.Add(uint64(b.size))
		// Only now, so that Drain also waits for the answers that came with the acknowledgement.
		if b.hasAck && !l.forget(b.taken) {
			return
		}
		if unacked += b.size; unacked >= ackEvery || b.wantsAck {
			unacked = 0
			l.acknowledge()
		}
		switch {
		case err != nil:
			return
		case len(rest) == len(buffer):
		case cap(buffer) > 16*readSize:
			buffer = slices.Clone(rest)
		default:
			buffer = buffer[:copy(buffer, rest)]
		}
	}
}

// batch is the whole frames and acknowledgements at the start of a buffer.
type batch struct {
	frames           [][]byte
	size             int // of the frames, with their lengths
	taken            uint64
	hasAck, wantsAck bool
}

func (b *batch) parse(buffer []byte) (rest []byte, err error) {
	clear(b.frames)
	*b = batch{frames: b.frames[:0]}
	for {
		length, n := binary.Uvarint(buffer)
		switch {
		case n < 0 || length > maxFrame:
			return nil, errMalformed
		case n == 0 || length > uint64(len(buffer)-n):
			return buffer, nil
		case length > 0:
			end := n + int(length)
			b.frames, b.size, buffer = append(b.frames, buffer[n:end]), b.size+end, buffer[end:]
			continue
		}
		ack, k := binary.Uvarint(buffer[n:])
		if k < 0 {
			return nil, errMalformed
		} else if k == 0 {
			return buffer, nil
		}
		b.taken, b.hasAck, b.wantsAck, buffer = ack/2, true, b.wantsAck || ack%2 == 1, buffer[n+k:]
	}
}
