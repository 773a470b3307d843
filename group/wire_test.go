package group

import (
	"reflect"
	"testing"
	"time"

	"github.com/takt/takt/internal/simgroup"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/sim"
)

var simulated = []simgroup.Config{
	{Size: 3, Member: member.Config{Fair: true, GivesState: true, TakesState: true}},
	{Size: 3, Fixed: true, Member: member.Config{Locks: Centralized, Election: Ring, Order: Causal}},
	{Size: 3, Member: member.Config{Locks: TokenRing, Order: FIFO, Priority: -1}},
}

func simulate(c simgroup.Config, sent func(member.Message)) *simgroup.Group {
	w := sim.New[member.Message](1, sim.Network{MaxDelay: time.Millisecond, Reliable: true})
	w.Observe = func(e sim.Event[member.Message]) {
		if e.Kind == sim.Sent {
			sent(e.Message)
		}
	}
	return simgroup.New(w, c)
}

// traffic is all that some eventful runs send.
func traffic(t testing.TB) (messages []member.Message) {
	for _, c := range simulated {
		g := simulate(c, func(m member.Message) { messages = append(messages, m) })
		g.Work(400, time.Second)
		g.Harm(8, time.Second)
		if err := g.Run(3 * time.Second); err != nil {
			t.Fatal(err)
		}
	}
	return messages
}

func TestMessagesSurviveTheWire(t *testing.T) {
	kinds := map[member.Kind]bool{}
	for _, m := range traffic(t) {
		kinds[m.Kind] = true
		var got member.Message
		frame := encode(nil, &m)
		if err := decode(frame, &got); err != nil || !reflect.DeepEqual(got, m) {
			t.Fatalf("sent %#v\ngot %#v (%v)", m, got, err)
		}
		if decode(frame[:len(frame)-1], new(member.Message)) == nil {
			t.Fatalf("%v was accepted without its last byte", m)
		}
	}
	for kind := member.Lock; kind <= member.Credit; kind++ {
		if !kinds[kind] {
			t.Errorf("no message of kind %d was tried", kind)
		}
	}
}

// mute keeps what a member does with a forged message from the others.
type mute struct{ member.Env }

func (mute) Send(protocol.ID, member.Message) {}

// FuzzFrame checks that what decodes also encodes, and cannot crash a member.
func FuzzFrame(f *testing.F) {
	seeded := map[[3]int]bool{}
	for _, m := range traffic(f) {
		if sort := [3]int{int(m.Kind), int(m.Lock.Kind) + int(m.Cast.Kind), len(m.String())}; !seeded[sort] {
			seeded[sort] = true
			f.Add(encode(nil, &m), uint8(len(seeded)))
		}
	}
	f.Fuzz(func(t *testing.T, frame []byte, variant uint8) {
		var m, again member.Message
		if decode(frame, &m) != nil {
			return
		}
		if err := decode(encode(nil, &m), &again); err != nil || !reflect.DeepEqual(m, again) {
			t.Fatalf("%#v became %#v (%v)", m, again, err)
		}
		g := simulate(simulated[int(variant)%len(simulated)], func(sent member.Message) {
			if sent.Kind == member.Ready {
				m.View = sent.View
			}
		})
		if !g.RunUntil(time.Second, g.Agreed) {
			t.Fatal("no view")
		}
		machine, env := g.Nodes[0].Machine, mute{g.Env(0)}
		machine.Acquire(env, 1, "a", false)
		machine.Snapshot(2)
		for _, from := range []protocol.ID{1, 2, 1} {
			machine.Receive(env, from, m)
			for machine.Readable() {
				if machine.Next(env).Kind == member.StateWanted {
					machine.GiveState(env, nil)
				}
			}
		}
	})
}
