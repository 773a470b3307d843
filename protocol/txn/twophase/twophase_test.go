package twophase_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	. "github.com/takt/takt/protocol/txn/twophase"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/simtest"
)

var (
	steady = sim.Network{MinDelay: tick / 20, MaxDelay: tick / 10}
	rough  = sim.Network{MaxDelay: tick / 2, Stall: 0.05, MaxStall: 25 * tick, Loss: 0.05, Duplication: 0.1, Reorder: true}
	shapes = []work{{Writing, Writing}, {Writing, Reading, Writing}, {Writing, Absent}, {Reading, Writing}, {Absent}, {Reading, Reading}}
)

func Example() {
	w := newWorld(1, sim.Network{MinDelay: time.Millisecond}, 2)
	w.Observe = func(e sim.Event[Message]) {
		if e.Kind == sim.Delivered {
			fmt.Printf("%s -> %s: %v\n", w.Name(e.From), w.Name(e.To), e.Message)
		}
	}
	t := w.commit(work{Writing, Writing})
	w.RunUntil(time.Second, func() bool { return t.told })
	fmt.Println(t.outcome)
	// Output:
	// client -> db0: PREPARE
	// client -> db1: PREPARE
	// db0 -> client: YES
	// db1 -> client: YES
	// client -> coordinator: PROPOSE commit
	// coordinator -> client: DECIDED committed
	// client -> db0: COMMIT
	// client -> db1: COMMIT
	// db0 -> client: FINISHED
	// db1 -> client: FINISHED
	// committed
}

func TestShortCuts(t *testing.T) {
	for _, c := range []struct {
		work              work
		outcome           Outcome
		messages, records int
	}{
		{work{Writing, Writing}, Committed, 11, 1},
		{work{Writing, Reading, Writing}, Committed, 13, 1},
		{work{Writing, Absent}, Aborted, 8, 0},
		{work{Reading, Writing}, Committed, 4, 0},
		{work{Writing}, Committed, 2, 0},
		{work{Absent}, Aborted, 2, 0},
		{work{Reading, Reading}, Committed, 4, 0},
	} {
		w := newWorld(1, steady, 3)
		txn := w.commit(c.work)
		w.RunUntil(tick, func() bool { return txn.told })
		if txn.outcome != c.outcome || w.Stats().Messages != c.messages || len(w.journal) != c.records {
			t.Errorf("%v: %v after %d messages and %d records, want %+v", c.work, txn.outcome, w.Stats().Messages, len(w.journal), c)
		}
	}
}

// TestKillMatrix strikes each process after each step of each shape of
// transaction, for less and for more than the others' patience.
func TestKillMatrix(t *testing.T) {
	outcomes := map[Outcome]int{}
	for _, work := range shapes {
		for victim := range protocol.ID(len(work) + 2) {
			for step := range 16 {
				for _, outage := range []time.Duration{tick / 2, 8 * tick, 50 * tick} {
					for _, fault := range []string{"crash", "pause"} {
						w := newWorld(uint64(step), steady, len(work))
						txn := w.commit(work)
						for range step {
							w.Step()
						}
						if fault == "crash" {
							w.Crash(victim)
						} else {
							w.Pause(victim)
						}
						w.After(outage, func() { w.Restart(victim); w.Resume(victim) })
						err := w.settle()
						if err == nil && !txn.told && (victim != txn.id || fault != "crash") {
							err = fmt.Errorf("the caller is still waiting")
						}
						if err != nil {
							t.Fatalf("%v, %s of %s after step %d for %v: %v", work, fault, w.Name(victim), step, outage, err)
						}
						if txn.told {
							outcomes[txn.outcome]++
						}
					}
				}
			}
		}
	}
	if len(outcomes) != 3 {
		t.Errorf("the matrix should reach every outcome: %v", outcomes)
	}
}

func TestRandomFaults(t *testing.T) {
	simtest.Seeds(t, 500, func(seed uint64) error {
		const span = 60 * tick
		w := newWorld(seed, rough, 3)
		servers := append([]protocol.ID{w.coordinatorID}, w.sites...)
		w.Inflict(sim.Faults{Crash: servers, Pause: servers, Partition: servers, Every: 10 * tick, Longest: 20 * tick}, span)
		for range 15 {
			w.After(w.Between(0, span), func() {
				client := []protocol.ID{w.commit(shapes[w.Rand.IntN(len(shapes))]).id}
				w.Inflict(sim.Faults{Crash: client, Pause: client, Every: 4 * tick, Longest: 20 * tick}, 20*tick)
			})
		}
		if err := w.Run(2 * span); err != nil {
			return err
		}
		w.Network = steady
		return w.settle()
	})
}

// slowClient pauses a client whose branches have both prepared, and cuts db1
// off from recovery, so that only db0 is rolled back before the client wakes.
func slowClient(t *testing.T, pause time.Duration) Outcome {
	w := newWorld(1, sim.Network{MinDelay: tick / 10}, 2)
	w.Cut(w.coordinatorID, w.sites[1])
	txn := w.commit(work{Writing, Writing})
	when[Vote](w, func() { w.Pause(txn.id) })
	w.After(pause, func() { w.Resume(txn.id) })
	w.After(pause+5*tick, w.Heal)
	if err := w.settle(); err != nil {
		t.Fatal(err)
	}
	return txn.outcome
}

func TestRecoveryRecordsAbortBeforeRollingBack(t *testing.T) {
	if got := slowClient(t, 5*tick); got != Aborted {
		t.Errorf("the client was told %v", got)
	}
}

func TestClosedEraCannotCommit(t *testing.T) {
	if got := slowClient(t, 25*tick); got != Unknown {
		t.Errorf("the client was told %v", got)
	}
}

func TestCommitIsKeptWhileASiteIsAway(t *testing.T) {
	w := newWorld(1, steady, 2)
	txn := w.commit(work{Writing, Writing})
	when[Decided](w, func() { w.Crash(w.sites[1]) })
	w.After(60*tick, func() { w.Restart(w.sites[1]) })
	if err := w.settle(); err != nil || txn.outcome != Committed {
		t.Fatal(txn.outcome, err)
	}
}

func TestAbortOvertakesPrepare(t *testing.T) {
	w := newWorld(1, sim.Network{MinDelay: tick / 10, Reorder: true}, 2)
	client := w.coordinatorID + 1
	w.Observe = func(e sim.Event[Message]) {
		if _, ok := e.Message.(Prepare); ok && e.Kind == sim.Sent && e.To == w.sites[1] {
			w.Delay(client, e.To, 5*tick)
			w.After(0, func() { w.Delay(client, e.To, 0) })
		}
	}
	txn := w.commit(work{Absent, Writing})
	if !w.RunUntil(10*tick, func() bool { return txn.told && len(w.databases[1].InDoubt()) == 1 }) {
		t.Fatal("the late Prepare left no branch behind")
	}
	if err := w.settle(); err != nil || txn.outcome != Aborted {
		t.Fatal(txn.outcome, err)
	}
}

func TestIdleCoordinatorWritesNothing(t *testing.T) {
	w := newWorld(1, steady, 2)
	if err := w.settle(); err != nil || len(w.journal) > 0 {
		t.Fatal(w.journal, err)
	}
}

func FuzzParseBranch(f *testing.F) {
	f.Add(uint64(7), uint64(1), uint64(1<<63), uint64(3), uint8(2), "x")
	f.Add(uint64(0), uint64(0), uint64(0), uint64(0), uint8(0), " ")
	f.Fuzz(func(t *testing.T, cluster, era, client, serial uint64, index uint8, suffix string) {
		b := Branch{Txn: Txn{Era: era, Client: client, Serial: serial}, Index: int(index)}
		name := b.Name(cluster)
		if got, ok := ParseBranch(cluster, name); !ok || got != b {
			t.Errorf("%s reads as %v, %v", name, got, ok)
		}
		if _, ok := ParseBranch(cluster+1, name); ok {
			t.Errorf("another cluster claims %s", name)
		}
		if got, ok := ParseBranch(cluster, name+suffix); ok && suffix != "" && got == b {
			t.Errorf("%q passes for %s", name+suffix, name)
		}
	})
}

func TestCopyOfASiteDoesNotVouchForIt(t *testing.T) {
	w := newWorld(1, steady, 3)
	w.databases[2].Site = w.databases[1].Site
	txn := w.commit(work{Writing, Writing})
	when[Decided](w, func() { w.Crash(w.sites[1]) })
	w.After(60*tick, func() { w.Restart(w.sites[1]) })
	if err := w.settle(); err != nil || txn.outcome != Committed {
		t.Fatal(txn.outcome, err)
	}
}
