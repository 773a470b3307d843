package snapshot

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
	"github.com/takt/takt/sim/simtest"
)

const (
	hop     = time.Millisecond
	opening = 1000
)

// message is a payment, or else a message of the snapshot.
type message struct {
	amount   int
	snapshot Message[int, int]
}

type env = protocol.Env[message]

func inner(e env) protocol.Env[Message[int, int]] {
	return protocol.Child(e, func(m Message[int, int]) message { return message{snapshot: m} })
}

// bank is branches that pay each other.
type bank struct {
	*sim.World[message]
	ids      []protocol.ID
	balances []int
	machines []*Machine[int, int]
	done     []Snapshot[int, int]
}

func newBank(seed uint64, n int, network sim.Network, loopback bool) *bank {
	b := &bank{World: sim.New[message](seed, network), balances: slices.Repeat([]int{opening}, n)}
	for i := range n {
		b.ids = append(b.ids, protocol.ID(i))
	}
	for _, id := range b.ids {
		b.machines = append(b.machines, New[int, int](id, b.ids, loopback))
		b.Add("branch", func(env) protocol.Machine[message] { return b })
	}
	b.AfterStep = func(id protocol.ID) {
		for due := range b.machines[id].Due.Drain {
			b.machines[id].Record(inner(b.Env(id)), due, b.balances[id])
		}
		b.done = slices.AppendSeq(b.done, b.machines[id].Done.Drain)
	}
	return b
}

func (b *bank) Receive(e env, from protocol.ID, m message) {
	if m.amount == 0 {
		b.machines[e.Self()].Receive(inner(e), from, m.snapshot)
		return
	}
	b.machines[e.Self()].Observe(from, m.amount)
	b.balances[e.Self()] += m.amount
}

func (b *bank) pay(from, to protocol.ID, after time.Duration, amount int) {
	b.Do(from, after, func(e env) {
		b.balances[from] -= amount
		e.Send(to, message{amount: amount})
	})
}

func (b *bank) start(id protocol.ID, after time.Duration) {
	b.Do(id, after, func(e env) { b.machines[id].Start(inner(e)) })
}

func total(s Snapshot[int, int]) (sum int) {
	for _, part := range s.Parts {
		sum += part.State
		for _, m := range part.InFlight {
			sum += m.Payload
		}
	}
	return sum
}

func TestMessagesBeforeTheMarkerAreTheChannelsState(t *testing.T) {
	const p, q = 0, 1
	b := newBank(1, 2, sim.Network{MinDelay: 10 * hop, MaxDelay: 10 * hop}, false)
	b.start(q, 0)
	for i, letter := range "abcd" {
		b.pay(p, q, time.Duration(i)*hop, int(letter))
	}
	b.pay(p, q, 11*hop, 'e') // behind the marker
	if err := b.Run(time.Second); err != nil {
		t.Fatal(err)
	}
	want := []InFlight[int]{{p, 'a'}, {p, 'b'}, {p, 'c'}, {p, 'd'}}
	if got := b.done[0].Parts[q]; got.State != opening || !slices.Equal(got.InFlight, want) {
		t.Errorf("Q recorded %v", got)
	}
}

func audit(seed uint64, reorder bool) error {
	const span, snapshots = 30 * hop, 4
	n, loopback := 1+int(seed%16), seed%3 == 0
	b := newBank(seed, n, sim.Network{MaxDelay: 5 * hop, Reorder: reorder}, loopback)
	for range 200 {
		if from, to := b.ids[b.Rand.IntN(n)], b.ids[b.Rand.IntN(n)]; from != to || loopback {
			b.pay(from, to, b.Between(0, span), 1+b.Rand.IntN(50))
		}
	}
	for range snapshots {
		b.start(b.ids[b.Rand.IntN(n)], b.Between(0, span))
	}
	if !b.RunUntil(time.Second, func() bool { return len(b.done) == snapshots }) {
		return fmt.Errorf("%d of %d snapshots finished", len(b.done), snapshots)
	}
	for _, s := range b.done {
		if total(s) != n*opening {
			return fmt.Errorf("snapshot %v holds %d, want %d", s.ID, total(s), n*opening)
		}
	}
	return nil
}

func TestOverlappingSnapshotsConserveMoney(t *testing.T) {
	simtest.Seeds(t, 160, func(seed uint64) error { return audit(seed, false) })
}

func TestItNeedsFIFOLinks(t *testing.T) {
	if audit(4, true) == nil {
		t.Error("every snapshot was right although payments overtook markers")
	}
}
