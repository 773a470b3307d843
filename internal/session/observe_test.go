package session

import (
	"testing"

	"github.com/takt/takt/internal/lease"
)

func TestASlowObserverLosesOnlyTheOldest(t *testing.T) {
	o := &observer{arrived: make(chan struct{}, 1)}
	for _, sent := range []uint64{1, maxUnread + 5, 3} {
		for token := range sent {
			o.handle(lease.Event[listener]{Token: token})
		}
		for want := sent - min(sent, maxUnread); want < sent; want++ {
			<-o.arrived
			if got := o.next().Token; got != want {
				t.Fatalf("of %d events, got number %d, want %d", sent, got, want)
			}
		}
		if len(o.arrived) > 0 {
			t.Fatalf("after %d events, there is a signal for none", sent)
		}
	}
}
