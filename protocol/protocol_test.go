package protocol_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
)

// countdown returns each number to its sender, less one.
type countdown struct{ Heard protocol.Output[int] }

func (c *countdown) Receive(env protocol.Env[int], from protocol.ID, n int) {
	c.Heard.Emit(n)
	if n > 0 {
		env.Send(from, n-1)
	}
}

func Example() {
	w := sim.New[int](1, sim.Network{MinDelay: time.Millisecond})
	machines := []*countdown{{}, {}}
	for _, m := range machines {
		w.Add("player", func(protocol.Env[int]) protocol.Machine[int] { return m })
	}
	w.AfterStep = func(id protocol.ID) {
		for n := range machines[id].Heard.Drain {
			fmt.Println(w.Now(), "process", id, "hears", n)
		}
	}
	w.Do(0, 0, func(env protocol.Env[int]) { env.Send(1, 2) })
	if err := w.Run(time.Second); err != nil {
		fmt.Println(err)
	}
	// Output:
	// 1ms process 1 hears 2
	// 2ms process 0 hears 1
	// 3ms process 1 hears 0
}

// recorder is an Env that writes down what it is asked to do.
type recorder []string

func (r *recorder) Self() protocol.ID               { return 7 }
func (r *recorder) Now() time.Duration              { return time.Hour }
func (r *recorder) Send(to protocol.ID, m string)   { *r = append(*r, fmt.Sprint(m, " to ", to)) }
func (r *recorder) After(d time.Duration, m string) { *r = append(*r, fmt.Sprint(m, " after ", d)) }

func TestChildWrapsMessagesAndTimers(t *testing.T) {
	var parent recorder
	env := protocol.Child(&parent, func(n int) string { return fmt.Sprint("child ", n) })
	env.Send(env.Self()+1, 1)
	env.After(env.Now(), 2)
	if want := (recorder{"child 1 to 8", "child 2 after 1h0m0s"}); !slices.Equal(parent, want) {
		t.Errorf("got %q, want %q", parent, want)
	}
}

func TestDrainYieldsEachResultOnce(t *testing.T) {
	var out protocol.Output[int]
	out.Emit(1)
	out.Emit(2)
	for range out.Drain {
		break
	}
	var got []int
	for n := range out.Drain {
		if got = append(got, n); n < 4 {
			out.Emit(n + 1)
		}
	}
	if !slices.Equal(got, []int{2, 3, 4}) {
		t.Errorf("drained %v, want what the break left and what the loop added", got)
	}
	if left := slices.Collect(out.Drain); left != nil {
		t.Errorf("%v came again", left)
	}
}
