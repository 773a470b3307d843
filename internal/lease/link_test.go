package lease

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol"
)

// switchboard greets each dial at once. The second server is cut off from its peers, and
// relays to a coordinator that has since become a standby.
type switchboard struct {
	now   time.Duration
	inbox []Message
	timer map[time.Duration]Message
}

func (s *switchboard) Self() protocol.ID                { return -1 }
func (s *switchboard) Now() time.Duration               { return s.now }
func (s *switchboard) After(d time.Duration, m Message) { s.timer[s.now+d] = m }

func (s *switchboard) Send(to protocol.ID, m Message) {
	if m.Dial {
		greeting := &api.Greeting{Epoch: 2, Coordinating: m.Relay && to == 0}
		s.inbox = append(s.inbox, Message{Stream: m.Stream, Reply: &api.Reply{Kind: &api.Reply_Greeting{Greeting: greeting}}})
	}
}

func TestARelayThatLeadsToAStandbyIsGivenUp(t *testing.T) {
	s := &switchboard{timer: map[time.Duration]Message{}}
	m := New[int](s, Config{Servers: 2, TTL: 10 * time.Second, Rand: rand.New(rand.NewPCG(1, 1))})
	for ; m.Coordinator() == 0; s.now += time.Millisecond {
		if s.now > time.Second {
			t.Fatal("the other server is never asked to relay")
		}
		if timer, due := s.timer[s.now]; due {
			m.Receive(s, -1, timer)
		}
		for ; len(s.inbox) > 0; s.inbox = s.inbox[1:] {
			m.Receive(s, 0, s.inbox[0])
		}
	}
}
