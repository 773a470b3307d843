//go:build linux

package main

import (
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	playRole()
	os.Exit(m.Run())
}

func TestEveryFault(t *testing.T) {
	for _, etcd := range []string{"embedded", "external"} {
		t.Run(etcd, func(t *testing.T) { suite(t, "-etcd", etcd) })
	}
}

// TestCrashOfEveryServer is the shortest run that catches the planted bug.
func TestCrashOfEveryServer(t *testing.T) { suite(t, "-faults", "kill-all", "-seed", "1") }

func suite(t *testing.T, args ...string) {
	if testing.Short() {
		t.Skip("takes most of a minute")
	}
	t.Parallel()
	s, err := parseFlags(args)
	must(t, err)
	must(t, run(t.Context(), s, t.TempDir(), t.Output()))
}
