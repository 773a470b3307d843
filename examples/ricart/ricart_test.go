package ricart

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/takt/takt/sim/check"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/sim/simtest"
)

func system(n, entries int) lab.Model {
	return check.Mutex(check.Workload{Processes: n, Entries: entries}, func(Env) *Lock { return &Lock{N: n} })
}

func TestRandomRuns(t *testing.T) {
	simtest.Runs(t, system(5, 10), 300, lab.Hazards{})
}

func TestEveryInterleaving(t *testing.T) {
	t.Log(simtest.Explore(t, system(3, 1), lab.Budget{}), "states")
}

func TestPicture(t *testing.T) {
	diagram, err := system(3, 1).Draw(lab.Schedule{Seed: 1})
	if err != nil {
		t.Fatal(err)
	}
	page, err := os.Create(filepath.Join(t.ArtifactDir(), "ricart.html"))
	if err != nil {
		t.Fatal(err)
	}
	defer page.Close()
	if err := diagram.HTML(page); err != nil {
		t.Fatal(err)
	}
}
