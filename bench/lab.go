package main

import (
	"context"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/takt/takt/internal/scenario"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/sim/search"
)

var labSuite = suite{
	name: "lab",
	note: `The simulate row counts messages and timers handled, with the checks of safety, liveness and fairness after each; its target is
5,000,000. The explore rows count distinct states; the target on the commit model is 2,200,000. Both tools store whole states and must
count the same number. spin searches depth first on one core, and the time to compile its verifier is left out.`,
	rows: []row{
		{name: "simulate", about: "Ricart-Agrawala among 5 processes, on one core", subject: contender{"takt", simulate}},
		{
			name: "explore", about: "Gray and Lamport's two-phase commit with 9 participants",
			subject: explorer(0, "gray-lamport", scenario.Settings{Nodes: 9}, commitStates), peers: []contender{{"spin", spinCommit}},
		},
		{
			name: "explore-onecore", about: "the same, on one core",
			subject: explorer(1, "gray-lamport", scenario.Settings{Nodes: 9}, commitStates), peers: []contender{{"spin", spinCommit}},
		},
		{
			name: "explore-machines", about: "the shipped Ricart-Agrawala, 3 processes that enter twice",
			subject: explorer(0, "ricart-agrawala", scenario.Settings{Nodes: 3, Rounds: 2}, 0),
		},
	},
}

const commitStates = 10_340_352

func labModel(name string, s scenario.Settings) (lab.Model, error) {
	sc, err := scenario.Find(name)
	if err != nil {
		return nil, err
	}
	return sc.Model(&s)
}

func simulate(ctx context.Context, r *rig) (result, error) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1)) // the garbage collector shares the core
	model, err := labModel("ricart-agrawala", scenario.Settings{Nodes: 5, Rounds: 100})
	if err != nil {
		return result{}, err
	}
	runs, steps := 0, 0
	res, err := r.drive(ctx, 1, func(context.Context, int) error {
		runs++
		report := model.Run(uint64(runs), lab.Hazards{})
		steps += report.Steps
		return report.Err()
	})
	return result{rate: res.rate * float64(steps) / float64(runs)}, err
}

// explorer searches a scenario once. With cores or states 0, any number will do.
func explorer(cores int, name string, s scenario.Settings, states int) contender {
	return contender{"takt", func(ctx context.Context, _ *rig) (result, error) {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(cores))
		model, err := labModel(name, s)
		if err != nil {
			return result{}, err
		}
		runtime.GC()
		start := time.Now()
		report := model.Explore(ctx, lab.Budget{})
		if report.Verdict != search.Holds || states != 0 && report.Search.States != states {
			return result{}, fmt.Errorf("%s, after %d states: %v", report.Verdict, report.Search.States, report.Err())
		}
		return result{rate: float64(report.Search.States) / time.Since(start).Seconds()}, nil
	}}
}

//go:embed twophase.pml
var commitModel []byte

func spinCommit(ctx context.Context, r *rig) (result, error) {
	for _, program := range []string{"spin", "gcc"} {
		if _, err := exec.LookPath(program); err != nil {
			return result{}, notInstalled(program)
		}
	}
	dir, err := r.tempDir("spin")
	if err != nil {
		return result{}, err
	}
	run := func(name string, args ...string) (string, error) {
		cmd := exec.CommandContext(ctx, name, args...)
		cmd.Dir = dir
		return output(cmd)
	}
	if err := os.WriteFile(filepath.Join(dir, "commit.pml"), commitModel, 0o644); err != nil {
		return result{}, err
	}
	if _, err := run("spin", "-a", "commit.pml"); err != nil {
		return result{}, err
	}
	if _, err := run("gcc", "-O2", "-DSAFETY", "-DNOFAIR", "-DNOBOUNDCHECK", "-DNOCOMP", "-DSFH", "-o", "pan", "pan.c"); err != nil {
		return result{}, err
	}
	start := time.Now()
	report, err := run(filepath.Join(dir, "pan"), "-w24", "-n")
	if err != nil {
		return result{}, err
	}
	if !strings.Contains(report, "errors: 0") || !strings.Contains(report, fmt.Sprint(commitStates, " states, stored")) {
		return result{}, fmt.Errorf("spin does not count %d states:\n%s", commitStates, report)
	}
	return result{rate: commitStates / time.Since(start).Seconds()}, nil
}
