//go:build linux

package main

import (
	"errors"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/takt/takt/internal/testenv"
)

func TestACutIsOneWay(t *testing.T) {
	caller, callee := &process{name: "caller"}, &process{name: "callee"}
	caller.pid.Store(int64(os.Getpid()))
	var n network
	defer n.close()
	n.join(caller)
	addrs := testenv.Addrs(t, 2)
	l, err := net.Listen("tcp", addrs[1])
	must(t, err)
	defer l.Close()
	must(t, n.expose(callee, addrs[0], addrs[1]))
	near, err := net.Dial("tcp", addrs[0])
	must(t, err)
	defer near.Close()
	far, err := l.Accept()
	must(t, err)
	defer far.Close()

	send := func(conn net.Conn) {
		_, err := conn.Write([]byte{1})
		must(t, err)
	}
	receive := func(conn net.Conn, wait time.Duration, want error) {
		t.Helper()
		must(t, conn.SetReadDeadline(time.Now().Add(wait)))
		if _, err := conn.Read([]byte{0}); !errors.Is(err, want) {
			t.Fatalf("got %v, want %v", err, want)
		}
	}
	n.cut([]*process{caller}, []*process{callee})
	send(near)
	send(far)
	receive(near, patience, nil)
	receive(far, 200*time.Millisecond, os.ErrDeadlineExceeded)
	n.heal(false)
	receive(far, patience, nil)

	n.cut([]*process{callee}, []*process{caller})
	send(far)
	receive(near, time.Second, os.ErrDeadlineExceeded)
	n.heal(true)
	receive(near, patience, io.EOF)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
