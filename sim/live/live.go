// Package live runs a [protocol.Machine] over TCP, in real time, exactly as it
// was written for the simulator.
//
// A link is one connection, so it is reliable and FIFO while that lasts, and what
// is sent before a peer has started waits for it. A broken link is not repaired: it
// stops the node with an error. Package group has links and membership that
// survive failures.
package live

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/protocol"
)

// Config places a node among its peers.
type Config struct {
	Self protocol.ID
	// Peers has every node's address, this one's included. An ID is an index.
	Peers []string
	// Listener, if set, is used in place of listening on Peers[Self].
	Listener net.Listener
	// TLS must be set, and must verify clients, to listen anywhere but on loopback.
	// It serves for both ends of a connection.
	TLS *tls.Config
}

// Node hosts one machine. Messages are encoded with [encoding/gob], so their
// fields must be exported. It is safe for concurrent use.
type Node[M any] struct {
	config   Config
	host     *host.Host[M]
	outboxes []*host.Mailbox[M]
	waiters  map[chan struct{}]func() bool // guarded by the host's step

	ctx              context.Context
	stop             context.CancelCauseFunc
	writers, readers sync.WaitGroup
}

// ErrClosed is the error of a node after Close.
var ErrClosed = errors.New("live: the node is closed")

const (
	maxQueued = 1 << 20 // messages for one peer
	redial    = 50 * time.Millisecond
	linger    = 5 * time.Second // for a first frame, and for the last messages at Close
)

// Start listens, and starts to connect to the peers.
func Start[M any](c Config, machine protocol.Machine[M]) (*Node[M], error) {
	listener, err := c.listen()
	if err != nil {
		return nil, fmt.Errorf("live: %w", err)
	}
	n := &Node[M]{config: c, waiters: map[chan struct{}]func() bool{}}
	n.ctx, n.stop = context.WithCancelCause(context.Background())
	n.host = host.New(c.Self, machine, effects[M]{n})
	for range c.Peers {
		n.outboxes = append(n.outboxes, host.NewMailbox[M]())
	}
	for i, outbox := range n.outboxes {
		if protocol.ID(i) != c.Self {
			n.writers.Go(func() { n.failOn("to", i, n.write(c.Peers[i], outbox)) })
		}
	}
	n.readers.Go(func() { n.accept(listener) })
	return n, nil
}

func (c Config) listen() (l net.Listener, err error) {
	if c.Self < 0 || int(c.Self) >= len(c.Peers) {
		return nil, fmt.Errorf("process %d is not among the %d peers, which count from 0", c.Self, len(c.Peers))
	}
	if l = c.Listener; l == nil {
		if l, err = net.Listen("tcp", c.Peers[c.Self]); err != nil {
			return nil, err
		}
	}
	address, _ := l.Addr().(*net.TCPAddr)
	if local := address != nil && address.IP.IsLoopback(); !local && (c.TLS == nil || c.TLS.ClientAuth != tls.RequireAndVerifyClientCert) {
		return nil, errors.Join(fmt.Errorf("%v is beyond loopback: set Config.TLS, with RequireAndVerifyClientCert", l.Addr()), l.Close())
	}
	if c.TLS != nil {
		l = tls.NewListener(l, c.TLS)
	}
	return l, nil
}

// Do runs a local operation as one step of the machine: n.Do(machine.Acquire).
func (n *Node[M]) Do(op func(env protocol.Env[M])) error {
	if n.ctx.Err() == nil {
		n.host.Do(op)
	}
	return context.Cause(n.ctx)
}

// Await returns once done, which may read the machine, is true after some step.
func (n *Node[M]) Await(ctx context.Context, done func() bool) error {
	ready := make(chan struct{})
	n.host.Do(func(protocol.Env[M]) { n.waiters[ready] = done })
	defer n.host.Do(func(protocol.Env[M]) { delete(n.waiters, ready) })
	select {
	case <-ready:
		return nil
	case <-n.ctx.Done():
		return context.Cause(n.ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Close stops the machine, and gives what it has sent a few seconds to leave. It
// returns the error that had stopped the node, if any.
func (n *Node[M]) Close() error {
	n.host.Stop()
	for _, outbox := range n.outboxes {
		outbox.Close()
	}
	impatience := time.AfterFunc(linger, func() { n.stop(ErrClosed) })
	n.writers.Wait()
	impatience.Stop()
	n.stop(ErrClosed)
	n.readers.Wait()
	if err := context.Cause(n.ctx); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

type effects[M any] struct{ *Node[M] }

func (e effects[M]) Send(to protocol.ID, m M) {
	if to < 0 || int(to) >= len(e.outboxes) {
		e.stop(fmt.Errorf("live: %v is sent to %d, which is no peer", m, to))
	} else if e.ctx.Err() == nil && e.outboxes[to].Put(m) > maxQueued {
		e.failOn("to", int(to), fmt.Errorf("more than %d messages are waiting", maxQueued))
	}
}

func (e effects[M]) AfterStep(protocol.Env[M]) {
	for ready, done := range e.waiters {
		if done() {
			close(ready)
			delete(e.waiters, ready)
		}
	}
}

func (n *Node[M]) failOn(direction string, peer int, err error) {
	if err != nil {
		n.stop(fmt.Errorf("live: the link %s process %d at %s: %w", direction, peer, n.config.Peers[peer], err))
	}
}

// frame lets a message be of an interface type. The first on a link tells the
// sender, and the last says that it closed on purpose.
type frame[M any] struct {
	From    protocol.ID
	Message M
	Last    bool
}

func (n *Node[M]) write(address string, outbox *host.Mailbox[M]) error {
	var out *bufio.Writer
	var encoder *gob.Encoder
	for batch := range outbox.Batches {
		if out == nil {
			conn, err := n.dial(address)
			if err != nil {
				return err
			}
			defer conn.Close()
			defer context.AfterFunc(n.ctx, func() { _ = conn.Close() })()
			out = bufio.NewWriter(conn)
			encoder = gob.NewEncoder(out)
		}
		for _, m := range batch {
			if err := encoder.Encode(frame[M]{From: n.config.Self, Message: m}); err != nil {
				return err
			}
		}
		if err := out.Flush(); err != nil {
			return err
		}
	}
	if out != nil { // a peer that has gone needs no goodbye
		_, _ = encoder.Encode(frame[M]{From: n.config.Self, Last: true}), out.Flush()
	}
	return nil
}

// dial waits for a peer that has not started yet.
func (n *Node[M]) dial(address string) (net.Conn, error) {
	name, _, err := net.SplitHostPort(address)
	if err != nil {
		return nil, err
	}
	for {
		conn, err := new(net.Dialer).DialContext(n.ctx, "tcp", address)
		if err == nil && n.config.TLS != nil {
			config := n.config.TLS.Clone()
			config.ServerName = name
			conn = tls.Client(conn, config)
		}
		if err == nil {
			return conn, nil
		}
		select {
		case <-n.ctx.Done():
			return nil, err
		case <-time.After(redial):
		}
	}
}

func (n *Node[M]) accept(listener net.Listener) {
	context.AfterFunc(n.ctx, func() { _ = listener.Close() })
	for {
		conn, err := listener.Accept()
		if err != nil {
			n.stop(fmt.Errorf("live: %w", err))
			return
		}
		n.readers.Go(func() {
			defer conn.Close()
			defer context.AfterFunc(n.ctx, func() { _ = conn.Close() })()
			n.read(conn)
		})
	}
}

func (n *Node[M]) read(conn net.Conn) {
	decoder := gob.NewDecoder(conn)
	var f frame[M]
	_ = conn.SetReadDeadline(time.Now().Add(linger))
	if decoder.Decode(&f) != nil || f.From < 0 || int(f.From) >= len(n.config.Peers) || f.From == n.config.Self {
		return // no peer of ours
	}
	_ = conn.SetReadDeadline(time.Time{})
	for from := f.From; !f.Last; {
		n.host.Deliver(from, f.Message)
		f = frame[M]{} // gob leaves out zero fields
		if err := decoder.Decode(&f); errors.Is(err, io.EOF) {
			n.failOn("from", int(from), errors.New("it has crashed"))
			return
		} else if err != nil {
			n.failOn("from", int(from), err)
			return
		}
	}
}
