package group_test

import (
	"errors"
	"fmt"
	"testing"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
	"github.com/takt/takt/takttest"
)

// wantOneTime has each member wait out a stamp of its own, which the next must then be past.
func wantOneTime(t *testing.T, members []*group.Group) {
	t.Helper()
	for _, g := range members {
		must(t, g.WaitUntil(patient(t), takt.Time{}.Time())) // a busy machine may outlast Now's patience
	}
	for i, g := range members {
		first, err := g.Now()
		must(t, errors.Join(err, g.WaitUntil(patient(t), first.Latest())))
		second, err := members[(i+1)%len(members)].Now()
		if err != nil || !second.Latest().After(first.Latest()) {
			t.Errorf("after member %d has waited out %v, the next reads %v, %v", i, first, second, err)
		}
	}
}

func TestTime(t *testing.T) {
	for _, algorithm := range []group.TimeAlgorithm{group.Berkeley, group.Averaging} {
		t.Run(fmt.Sprint(algorithm, " on a fixed list"), func(t *testing.T) {
			members := fixed(t, 3, func(_ int, c *group.Config) { c.Time = algorithm })
			wantOneTime(t, members)
			if n := testing.AllocsPerRun(100_000, func() { _, _ = members[0].Now() }); n != 0 {
				t.Errorf("a reading makes %v allocations", n)
			}
			must(t, members[0].Close())
			if _, err := members[0].Now(); !errors.Is(err, takt.ErrClosed) {
				t.Errorf("after Close: %v", err)
			}
		})
	}
	t.Run("as members join", func(t *testing.T) {
		c := takttest.Client(t)
		var members []*group.Group
		for range 3 {
			members = append(members, join(t, group.Config{Client: c}))
			wantOneTime(t, members)
		}
	})
}
