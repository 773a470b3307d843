// Package servetest runs a package's tests and examples beside a real `takt serve`.
// Unlike takttest it links no server, so a module that uses it need not list etcd.
package servetest

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/testenv"
)

// Main is a TestMain that builds takt from the repository at root, and runs the tests
// with $TAKT_SERVER set to a server of theirs.
func Main(m *testing.M, root string) {
	if err := serve(root, func() { m.Run() }); err != nil {
		log.Fatal(err)
	}
}

func serve(root string, tests func()) error {
	dir, err := os.MkdirTemp("", "takt")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	binary := filepath.Join(dir, "takt.exe")
	if said, err := exec.Command("go", "build", "-C", root, "-ldflags=-s", "-o", binary, "./cmd/takt").CombinedOutput(); err != nil {
		return fmt.Errorf("building takt: %w\n%s", err, said)
	}
	addrs, err := testenv.FreeAddrs(1)
	if err != nil {
		return err
	}
	var said bytes.Buffer
	server := exec.Command(binary, "serve", "--listen", addrs[0], "--data", filepath.Join(dir, "data"))
	server.Stderr, server.SysProcAttr = &said, withParent
	if err := server.Start(); err != nil {
		return err
	}
	if err = await(addrs[0]); err == nil {
		if err = os.Setenv("TAKT_SERVER", addrs[0]); err == nil {
			tests()
		}
	}
	_ = server.Process.Kill()
	_ = server.Wait()
	if err != nil {
		return fmt.Errorf("%w\n%s", err, &said)
	}
	return nil
}

func await(addr string) error {
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	for ; ; time.Sleep(20 * time.Millisecond) {
		c, err := takt.Connect(ctx, addr)
		if err == nil {
			return c.Close()
		} else if ctx.Err() != nil {
			return err
		}
	}
}

// Connect returns a client of the server, which lasts as long as the test.
func Connect(t testing.TB) *takt.Client {
	t.Helper()
	c, err := takt.Connect(t.Context(), os.Getenv("TAKT_SERVER"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = c.Close() })
	return c
}

// Await waits for a condition.
func Await(t testing.TB, what string, done func() bool) {
	t.Helper()
	for start := time.Now(); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Since(start) > time.Minute {
			t.Fatal("gave up waiting until", what)
		}
	}
}
