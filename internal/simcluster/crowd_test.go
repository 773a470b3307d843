package simcluster

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
)

func TestACrowdTakesTurnsAfterAFailover(t *testing.T) {
	s := begin(t)
	const crowd = 300
	var holds []*Hold
	for i := range crowd {
		c := s.AddClient(fmt.Sprint("c", i), 10*second)
		holds = append(holds, c.Lock(fmt.Sprint(i, "a")), c.Lock(fmt.Sprint(i, "b")))
	}
	s.run(2 * second)
	var (
		dials, reports []time.Duration
		renewed        = map[protocol.ID]bool{}
		last           protocol.ID
	)
	s.Observe = func(e sim.Event[Message]) {
		switch m := e.Message; {
		case e.Kind != sim.Sent:
		case m.Dial:
			dials = append(dials, e.At)
		case m.Reply.GetTurn() != nil:
			s.Delay(e.To, e.From, 200*ms) // a slow reporter must not hold up the line
			last = e.To
		case m.Request.GetReported() != nil:
			reports = append(reports, e.At)
		case m.Reply.GetRenewed() != nil && e.From == s.s2.ID && len(reports) < crowd/2:
			renewed[e.To] = true
		}
	}
	s.failOver(s.s2)
	s.await("every report", 5*second, func() bool { return len(reports) == crowd })
	s.expect(reports[crowd-1]-reports[0] > 200*ms, "the reports are spread out")
	s.expect(renewed[last], "the last in line was renewed while it waited")
	s.expect(len(dials) < crowd/2, "few dial a server that they do not need yet")
	s.run(12 * second)
	s.expect(dials[crowd/2]-dials[0] > 20*ms, "the dials are spread out")
	s.expect(!slices.ContainsFunc(holds, func(h *Hold) bool { return !h.Held() }), "every lock is still held")
}
