package host_test

import (
	"fmt"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/protocol"
)

// diary is a machine and its effects. It writes down all that happens to it.
type diary []string

func (d *diary) Receive(_ protocol.Env[string], from protocol.ID, m string) {
	*d = append(*d, fmt.Sprint(m, " from ", from))
}
func (d *diary) Send(to protocol.ID, m string)  { *d = append(*d, fmt.Sprint(m, " to ", to)) }
func (d *diary) AfterStep(protocol.Env[string]) { *d = append(*d, "drained") }

func Example() {
	var d diary
	h := host.New(0, &d, &d)
	h.Do(func(env protocol.Env[string]) {
		env.Send(env.Self(), "note") // arrives once this step is over
		env.Send(1, "ping")
	})
	h.Deliver(1, "pong")
	fmt.Printf("%q\n", d)
	// Output: ["ping to 1" "drained" "note from 0" "drained" "pong from 1" "drained"]
}

func TestTimersFireUntilStop(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var d diary
		h := host.New(3, &d, &d)
		h.Do(func(env protocol.Env[string]) {
			env.After(3*time.Second, "late")
			env.After(time.Second, "early")
		})
		time.Sleep(2 * time.Second)
		h.Stop()
		time.Sleep(2 * time.Second)
		if h.Deliver(1, "more") {
			t.Error("a stopped host took a message")
		}
		if want := (diary{"drained", "early from 3", "drained"}); !slices.Equal(d, want) {
			t.Errorf("got %q, want %q", d, want)
		}
	})
}

func TestTheClockMovesOnlyBetweenSteps(t *testing.T) {
	var d diary
	h := host.New(0, &d, &d)
	for range 2 {
		before := host.Now()
		h.Do(func(env protocol.Env[string]) {
			first := env.Now()
			time.Sleep(20 * time.Millisecond)
			if first < before || env.Now() != first || host.Now() == first {
				t.Errorf("a step that began after %v read %v, then %v at %v", before, first, env.Now(), host.Now())
			}
		})
	}
}

func TestStepsDoNotOverlap(t *testing.T) {
	var d diary
	h := host.New(0, &d, &d)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			for range 1000 {
				h.Deliver(1, "m")
			}
		})
	}
	wg.Wait()
	if !slices.Equal(d, slices.Repeat(diary{"m from 1", "drained"}, 8000)) {
		t.Error("steps were lost or interleaved")
	}
}

func TestMailboxKeepsEachSendersOrder(t *testing.T) {
	const senders, each = 4, 5000
	box := host.NewMailbox[[2]int]()
	var wg sync.WaitGroup
	for sender := range senders {
		wg.Go(func() {
			for n := range each {
				box.Put([2]int{sender, n})
			}
		})
	}
	go func() { wg.Wait(); box.Close() }()
	next := make([]int, senders)
	for batch := range box.Batches {
		for _, m := range batch {
			if m[1] != next[m[0]] {
				t.Fatalf("sender %d: got %d, want %d", m[0], m[1], next[m[0]])
			}
			next[m[0]]++
		}
	}
	if !slices.Equal(next, slices.Repeat([]int{each}, senders)) {
		t.Errorf("received %v", next)
	}
}

func TestAClosedMailboxYieldsWhatWaitedAndTakesNoMore(t *testing.T) {
	box := host.NewMailbox[int]()
	counts := []int{box.Put(1), box.Put(2)}
	box.Close()
	counts = append(counts, box.Put(3))
	got := slices.Collect(box.Batches)
	if !slices.Equal(counts, []int{1, 2, 2}) || len(got) != 1 || !slices.Equal(got[0], []int{1, 2}) {
		t.Errorf("Put returned %v, and the batches were %v", counts, got)
	}
}
