// Package testenv gives tests what they need from the machine that they run on.
package testenv

import (
	"fmt"
	"os"
	"os/exec"
	"testing"
)

// Program returns the path of the first of names that is installed. If none
// is, it ends the test as [Missing] does.
func Program(t testing.TB, names ...string) string {
	t.Helper()
	for _, name := range names {
		if path, err := exec.LookPath(name); err == nil {
			return path
		}
	}
	Missing(t, names[0])
	return ""
}

// Missing skips a test that needs something not installed. With CI=true it fails
// the test instead, so that a gap in .ci/run cannot pass for a success.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed: add it to .ci/run", what)
	}
	// The test's own log is shown only with -v.
	fmt.Fprintf(os.Stderr, "skipping %s: %s is not installed\n", t.Name(), what)
	t.Skipf("%s is not installed", what)
}
