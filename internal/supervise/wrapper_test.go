//go:build linux

package supervise

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/proctest"
)

// TestMain puts this executable on the PATH as wrap, a wrapper with a pretend lease.
func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == "wrap" {
		os.Exit(wrap(os.Args[1:]))
	}
	bin, err := os.MkdirTemp("", "wrap")
	self, err2 := os.Executable()
	if err := errors.Join(err, err2, os.Symlink(self, filepath.Join(bin, "wrap")),
		os.Setenv("PATH", bin+":"+os.Getenv("PATH"))); err != nil {
		panic(err)
	}
	defer os.RemoveAll(bin)
	proctest.Parallel(16)
	m.Run()
}

const exitRevoked = 75

func wrap(args []string) int {
	flags := flag.NewFlagSet("wrap", flag.ExitOnError)
	lease := &fileLease{}
	config := Config{LookPath: exec.LookPath, Notice: func(text string) { fmt.Fprintln(os.Stderr, text) }}
	flags.DurationVar(&lease.ttl, "ttl", time.Hour, "")
	flags.DurationVar(&config.Grace, "grace", 2*time.Second, "")
	flags.BoolVar(&config.LeaveBackground, "leave", false, "")
	wait := flags.Bool("wait", false, "wait for the lease for ever")
	_ = flags.Parse(args)
	config.Args = flags.Args()

	s, err := New(config)
	if err != nil {
		panic(err)
	}
	defer s.Close()
	if *wait {
		fmt.Println("waiting")
		<-s.Context().Done()
	}
	result, err := s.Run(lease.start(), []string{"ADDED=new"})
	var coded interface{ Code() int }
	if errors.As(err, &coded) {
		fmt.Fprintln(os.Stderr, err)
		return coded.Code()
	}
	if result.Revoked {
		fmt.Fprintln(os.Stderr, "revoked:", err)
		return exitRevoked
	}
	return result.Code
}

// A fileLease is renewed until a file named cutoff appears, and ends when one named
// evict does. Its context ignores the deadline, which leaves that to the watchdog.
type fileLease struct {
	ctx           context.Context
	ttl, deadline time.Duration
}

func (l *fileLease) start() *fileLease {
	ctx, cancel := context.WithCancel(context.Background())
	l.ctx = ctx
	go func() {
		defer cancel()
		for !exists("evict") {
			time.Sleep(10 * time.Millisecond)
		}
	}()
	return l
}

func (l *fileLease) Context() context.Context { return l.ctx }

func (l *fileLease) Deadline() time.Duration {
	if now := host.Now(); !exists("cutoff") {
		l.deadline = now + l.ttl
	}
	return l.deadline
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}
