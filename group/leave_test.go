package group_test

import (
	"context"
	"log/slog"
	"runtime"
	"testing"
	"time"

	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/testenv"
)

// A peer that is stopped as it starts may have introduced itself, and heard no answer yet.
func TestGoodbyeDuringTheIntroductionsCounts(t *testing.T) {
	addrs := testenv.Addrs(t, 2)
	config := func(i int) group.Config {
		return group.Config{Name: "g", Listen: addrs[i], Peers: addrs, Logger: slog.New(slog.DiscardHandler)}
	}
	stayer, first := join(t, config(0)), join(t, config(1))
	must(t, stayer.Wait(patient(t), 2))
	must(t, first.Close())
	for i := range 100 {
		ended, cancel := context.WithCancel(t.Context())
		cancel() // so that Join does not wait for the links
		g, err := group.Join(ended, config(1))
		must(t, err)
		for began := time.Now(); time.Since(began) < time.Duration(i)*10*time.Microsecond; { // a sleep is too coarse
			runtime.Gosched()
		}
		must(t, g.Close())
		l, err := stayer.Lock(patient(t), "a")
		must(t, err)
		must(t, l.Unlock())
	}
}
