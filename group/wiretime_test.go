package group

import (
	"testing"

	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/protocol/timesync"
)

func TestTimeMessagesCrossTheWire(t *testing.T) {
	report := timesync.Report{Round: 1, Exchange: timesync.Exchange{Asked: 2, Held: 3, Time: 4}, Local: 5, Firm: true}
	for _, sent := range []timesync.Message{
		timesync.Ask{Round: 1, Local: 2}, report, timesync.Announcement{Report: report, Answers: true},
		timesync.Correction{Sample: timesync.Sample{At: 1, Offset: -3, Interval: timesync.Interval{Earliest: -4, Latest: 2}}, Settled: true, Bounded: true},
	} {
		frame := encode(nil, &member.Message{Kind: member.Time, Time: sent})
		var got member.Message
		if err := decode(frame, &got); err != nil || got.Time != sent {
			t.Errorf("sent %+v, got %+v, %v", sent, got.Time, err)
		}
		for n := range frame {
			if decode(frame[:n], &member.Message{}) == nil {
				t.Errorf("%d bytes of %+v passed for a message", n, sent)
			}
		}
	}
}
