//go:build linux

package main

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/anishathalye/porcupine"
)

// row is a few keys that transactions read and write together. Every value that
// is written is unique; "" is a key that was never written, or is left alone.
type row [3]string

// attempt is one run of a transaction's function. It is reported before it
// commits, and again with its outcome if its client lives to learn that.
type attempt struct {
	ID           string
	Row          int
	Read, Wrote  row
	Saw          [len(row{})]bool // which keys it read
	Began, Ended time.Duration
	Outcome      outcome
}

type outcome int

const (
	unknown outcome = iota
	committed
	aborted
)

// rowModel takes a whole transaction as one operation, which makes strict
// serializability the linearizability that Porcupine checks.
var rowModel = porcupine.Model{
	Init: func() any { return row{} },
	Step: func(state, input, _ any) (bool, any) {
		now, a := state.(row), input.(attempt)
		for key := range now {
			if a.Saw[key] && a.Read[key] != now[key] {
				return false, state
			}
			if a.Wrote[key] != "" {
				now[key] = a.Wrote[key]
			}
		}
		return true, now
	},
}

func checkAttempts(reports []attempt) (commits, unknowns int, err error) {
	latest := map[string]attempt{}
	for _, a := range reports {
		latest[a.ID] = a
	}
	byRow := map[int][]attempt{}
	for _, a := range latest {
		byRow[a.Row] = append(byRow[a.Row], a)
		switch a.Outcome {
		case committed:
			commits++
		case unknown:
			unknowns++
		}
	}
	for _, n := range slices.Sorted(maps.Keys(byRow)) {
		switch porcupine.CheckOperationsTimeout(rowModel, effective(byRow[n]), time.Minute) {
		case porcupine.Illegal:
			return 0, 0, fmt.Errorf("row %d: its transactions are not strictly serializable", n)
		case porcupine.Unknown:
			return 0, 0, fmt.Errorf("row %d: its transactions could not be judged in a minute", n)
		}
	}
	return commits, unknowns, nil
}

// effective is the attempts that took effect: those that committed, and those of
// unknown outcome that one of them read from. The rest might as well have aborted.
func effective(attempts []attempt) (operations []porcupine.Operation) {
	var todo []attempt
	doubtful := map[string]attempt{} // by ID, which is also the value that it writes
	for _, a := range attempts {
		switch a.Outcome {
		case committed:
			todo = append(todo, a)
		case unknown:
			a.Ended = math.MaxInt64
			doubtful[a.ID] = a
		}
	}
	for ; len(todo) > 0; todo = todo[1:] {
		a := todo[0]
		operations = append(operations, porcupine.Operation{Input: a, Call: int64(a.Began), Return: int64(a.Ended)})
		for _, value := range a.Read {
			if writer, ok := doubtful[value]; ok {
				delete(doubtful, value)
				todo = append(todo, writer)
			}
		}
	}
	return operations
}
