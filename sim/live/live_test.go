package live_test

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/live"
)

type env = protocol.Env[int]

type inbox struct{ got []int }

func (b *inbox) Receive(_ env, _ protocol.ID, m int) { b.got = append(b.got, m) }

func Example() {
	box := &inbox{}
	node, err := live.Start(live.Config{Peers: []string{"127.0.0.1:0"}}, box)
	if err != nil {
		log.Fatal(err)
	}
	defer node.Close()
	_ = node.Do(func(env protocol.Env[int]) { env.After(time.Millisecond, 42) })
	err = node.Await(context.Background(), func() bool { return len(box.got) > 0 })
	fmt.Println(box.got, err)
	// Output: [42] <nil>
}

func listen(t *testing.T, n int) (listeners []net.Listener, peers []string) {
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = l.Close() })
		listeners, peers = append(listeners, l), append(peers, l.Addr().String())
	}
	return listeners, peers
}

func start(t *testing.T, c live.Config) (*live.Node[int], *inbox) {
	box := &inbox{}
	node, err := live.Start(c, box)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = node.Close() })
	return node, box
}

func TestMessagesArriveInOrderEvenAfterClose(t *testing.T) {
	server := httptest.NewTLSServer(nil) // for its certificate
	server.Close()
	roots := x509.NewCertPool()
	roots.AddCert(server.Certificate())
	for name, security := range map[string]*tls.Config{"plain": nil, "tls": {Certificates: server.TLS.Certificates, RootCAs: roots}} {
		t.Run(name, func(t *testing.T) {
			listeners, peers := listen(t, 2)
			sender, _ := start(t, live.Config{Self: 0, Peers: peers, Listener: listeners[0], TLS: security})
			var want []int
			for i := range 1000 {
				want = append(want, i%3) // a zero must not take the value before it
				if err := sender.Do(func(env env) { env.Send(1, i%3) }); err != nil {
					t.Fatal(err)
				}
			}
			receiver, box := start(t, live.Config{Self: 1, Peers: peers, Listener: listeners[1], TLS: security})
			if err := sender.Close(); err != nil {
				t.Fatal(err)
			}
			if err := receiver.Await(t.Context(), func() bool { return len(box.got) == len(want) }); err != nil || !slices.Equal(box.got, want) {
				t.Errorf("got %v, %v", box.got, err)
			}
			if err := sender.Do(func(env) {}); !errors.Is(err, live.ErrClosed) {
				t.Errorf("after Close: %v", err)
			}
		})
	}
}

// severing ends each connection after its first read, as a crash of the sender would.
type severing struct{ net.Listener }

type oneRead struct{ net.Conn }

func (l severing) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	return oneRead{conn}, err
}

func (c oneRead) Read(b []byte) (int, error) {
	defer c.Close()
	return c.Conn.Read(b)
}

func TestABrokenLinkStopsTheNode(t *testing.T) {
	listeners, peers := listen(t, 2)
	sender, _ := start(t, live.Config{Self: 0, Peers: peers, Listener: listeners[0]})
	receiver, _ := start(t, live.Config{Self: 1, Peers: peers, Listener: severing{listeners[1]}})
	_ = sender.Do(func(env env) { env.Send(1, 7) })
	if err := receiver.Await(t.Context(), func() bool { return false }); err == nil || !strings.Contains(err.Error(), "from process 0") {
		t.Errorf("got %v", err)
	}
}

// exposed claims to listen on every address.
type exposed struct{ net.Listener }

func (exposed) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4zero} }

func TestUnsafeOrMistakenConfigsAreRefused(t *testing.T) {
	listeners, peers := listen(t, 2)
	for want, c := range map[string]live.Config{
		"beyond loopback":            {Peers: peers, Listener: exposed{listeners[0]}},
		"RequireAndVerifyClientCert": {Peers: peers, Listener: exposed{listeners[1]}, TLS: &tls.Config{}},
		"not among the 2 peers":      {Self: 2, Peers: peers},
	} {
		if _, err := live.Start(c, &inbox{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
