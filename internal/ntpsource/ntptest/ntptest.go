// Package ntptest starts NTP servers on loopback for tests: mocks, and chronyd.
package ntptest

import (
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"sync/atomic"
	"testing"
	"time"

	"github.com/beevik/ntp"

	"github.com/takt/takt/internal/testenv"
)

// Mock is a server whose every answer a test decides.
type Mock struct {
	Addr  string
	Asked atomic.Int64 // how many packets it has had
}

// Start starts a mock. answer returns the reply to a request, or nil for none.
func Start(t testing.TB, answer func(request []byte) []byte) *Mock {
	t.Helper()
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	m := &Mock{Addr: conn.LocalAddr().String()}
	go func() {
		request := make([]byte, 48)
		for {
			_, from, err := conn.ReadFrom(request)
			if err != nil {
				return
			}
			m.Asked.Add(1)
			if reply := answer(request); reply != nil {
				_, _ = conn.WriteTo(reply, from)
			}
		}
	}()
	return m
}

// Ahead answers with this machine's time plus offset.
func Ahead(offset time.Duration) func([]byte) []byte {
	return func(request []byte) []byte { return Reply(request, time.Now().Add(offset)) }
}

// Silence never answers.
func Silence([]byte) []byte { return nil }

// Kiss answers with a kiss-of-death.
func Kiss(code string) func([]byte) []byte {
	return func(request []byte) []byte {
		reply := Reply(request, time.Now())
		reply[0] |= 3 << 6 // not synchronised
		reply[1] = 0
		copy(reply[12:16], code)
		return reply
	}
}

// Reply is the answer of a healthy server whose clock shows now.
func Reply(request []byte, now time.Time) []byte {
	const version4Server, stratum, precision = 4<<3 | 4, 2, 256 - 20
	const from1900To1970 = 2_208_988_800
	reply := append(make([]byte, 0, 48), version4Server, stratum, 0, precision)[:48]
	stamp := uint64(now.Unix()+from1900To1970)<<32 | uint64(now.Nanosecond())<<32/1e9
	for _, at := range []int{16, 32, 40} { // reference, receive, transmit
		binary.BigEndian.PutUint64(reply[at:], stamp)
	}
	copy(reply[24:32], request[40:48])
	return reply
}

// Chrony starts a chronyd that serves this machine's clock, and returns its
// address. It has no upstream and may not touch the clock.
func Chrony(t testing.TB) string {
	t.Helper()
	program := testenv.Program(t, "chronyd", "/usr/sbin/chronyd")
	me, err := user.Current()
	if err != nil {
		t.Fatal(err)
	}
	addr, dir := testenv.Addr(t), t.TempDir()
	_, port, _ := net.SplitHostPort(addr)
	config, log := filepath.Join(dir, "chrony.conf"), filepath.Join(dir, "log")
	text := fmt.Sprintf("port %s\nbindaddress 127.0.0.1\nallow 127.0.0.1\nlocal stratum 8\ncmdport 0\nbindcmdaddress /\npidfile %s/pid\n", port, dir)
	if err := os.WriteFile(config, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.CommandContext(t.Context(), program, "-x", "-n", "-4", "-U", "-u", me.Username, "-f", config, "-l", log)
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() })
	for start := time.Now(); time.Since(start) < 20*time.Second; time.Sleep(20 * time.Millisecond) {
		if r, err := ntp.Query(addr); err == nil && r.Validate() == nil {
			return addr
		}
	}
	said, _ := os.ReadFile(log)
	t.Fatalf("chronyd does not answer:\n%s", said)
	return ""
}
