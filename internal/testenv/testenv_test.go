package testenv

import (
	"net"
	"os"
	"runtime"
	"slices"
	"sync"
	"testing"
)

// ending records how a test was ended.
type ending struct {
	testing.TB
	how string
}

func (e *ending) Fatalf(string, ...any) { e.how = "failed"; runtime.Goexit() }
func (e *ending) Skipf(string, ...any)  { e.how = "skipped"; runtime.Goexit() }

func TestProgram(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	if got := Program(t, "no-such-program", self); got != self {
		t.Errorf("found %q, want %q", got, self)
	}
	for ci, want := range map[string]string{"": "skipped", "true": "failed"} {
		t.Setenv("CI", ci)
		e := &ending{TB: t}
		var wg sync.WaitGroup
		wg.Go(func() { Program(e, "no-such-program") })
		wg.Wait()
		if e.how != want {
			t.Errorf("with CI=%q the test %q, want %q", ci, e.how, want)
		}
	}
}

func TestAddrsAvoidsPortsInUseOrHandedOut(t *testing.T) {
	first := Addrs(t, 2)
	l, err := net.Listen("tcp", first[1])
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	ports.next-- // so that the busy port is tried next
	if next := Addr(t); slices.Contains(first, next) {
		t.Errorf("got %s after %v", next, first)
	}
}
