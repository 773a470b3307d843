package simtest

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/takt/takt/sim/lab"
)

// Runs runs a system on the seeds 1 to n, as [Seeds] does. A failure is shrunk and
// drawn in the test's log, and as a page that `go test -artifacts` keeps.
func Runs(t *testing.T, m lab.Model, n int, h lab.Hazards) {
	t.Helper()
	var reported atomic.Bool
	Seeds(t, n, func(seed uint64) error {
		r := m.Run(seed, h)
		if r.Failure() == nil || reported.Swap(true) {
			return nil
		}
		return fmt.Errorf("%s\nshrunk to: %w", r.Failure().Detail, illustrate(t, m, lab.Shrink(m, r, h)))
	})
}

// Explore fails the test unless the system's properties hold in every
// interleaving, and shows a counterexample as [Runs] does. A search that runs out
// of budget fails too. It returns the number of states.
func Explore(t *testing.T, m lab.Model, b lab.Budget) int {
	t.Helper()
	r := m.Explore(t.Context(), b)
	if r.Failure() != nil {
		t.Fatal(illustrate(t, m, r))
	} else if err := r.Err(); err != nil {
		t.Fatal(err)
	}
	return r.Search.States
}

// loggedEvents is the longest run that is drawn in a log.
const loggedEvents = 200

func illustrate(t *testing.T, m lab.Model, r lab.Report) error {
	diagram, err := m.Draw(r.Schedule)
	if err != nil {
		return fmt.Errorf("%w\nno picture: %w", r.Err(), err)
	}
	diagram.Title = t.Name()
	var text, page bytes.Buffer
	if len(diagram.Execution.Events) <= loggedEvents {
		err = diagram.Text(&text)
	}
	if err == nil {
		err = diagram.HTML(&page)
	}
	if err == nil {
		err = os.WriteFile(filepath.Join(t.ArtifactDir(), "failure.html"), page.Bytes(), 0o644)
	}
	if err != nil {
		t.Log("no picture:", err)
	}
	return fmt.Errorf("%w\n%s", r.Err(), &text)
}
