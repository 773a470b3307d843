package locks_test

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/takt/takt/protocol/locks"
)

func TestKeysMatchASortedListWhileLocksComeAndGo(t *testing.T) {
	text := rapid.StringOfN(rapid.RuneFrom([]rune("abc")), 0, 3, -1)
	rapid.Check(t, func(t *rapid.T) {
		var s scene
		held := map[string]*locks.Request[int]{}
		for range 10 {
			for _, name := range rapid.SliceOfN(text, 0, 12).Draw(t, "toggled") {
				if r := held[name]; r != nil {
					s.Remove(r)
					delete(held, name)
				} else {
					held[name] = s.ask(name, locks.Exclusive)
				}
			}
			n, query := rapid.IntRange(1, 4).Draw(t, "n"), locks.Query{After: text.Draw(t, "after"), Prefix: text.Draw(t, "prefix")}
			var want []locks.Key
			for _, name := range slices.Sorted(maps.Keys(held)) {
				if name > query.After && strings.HasPrefix(name, query.Prefix) && !strings.HasSuffix(name, "b") && len(want) < n {
					want = append(want, locks.Key{Name: name})
				}
			}
			if got := s.Keys(n, query, func(key locks.Key) bool { return !strings.HasSuffix(key.Name, "b") }); !slices.Equal(got, want) {
				t.Fatalf("got %v, want %v", got, want)
			}
		}
	})
}

func TestOnceATableHasBeenPagedAPageLooksOnlyAtItsOwnKeys(t *testing.T) {
	const size, page = 5000, 50
	var s scene
	for i := range size {
		s.ask(fmt.Sprintf("%04d", i), locks.Exclusive)
	}
	for pass := range 2 {
		listed, looks := 0, 0
		for after := ""; listed < size; listed += page {
			keys := s.Keys(page, locks.Query{After: after}, func(locks.Key) bool { looks++; return true })
			if after = keys[page-1].Name; after != fmt.Sprintf("%04d", listed+page-1) {
				t.Fatalf("the page after %d keys ends at %s", listed, after)
			}
		}
		if pass == 1 && looks != size {
			t.Errorf("listing %d keys looked at %d", size, looks)
		}
	}
}

// The search allocates for each request that it visits.
func TestANewcomerToALongQueueDoesNotSearchIt(t *testing.T) {
	var s scene
	s.ask("hot", locks.Exclusive)
	var last *locks.Request[int]
	for i := range 1000 {
		own := s.ask(strconv.Itoa(i), locks.Exclusive)
		s.ask(strconv.Itoa(i), locks.Exclusive, s.ask("outer"+strconv.Itoa(i), locks.Exclusive))
		last = s.ask("hot", locks.Exclusive, own)
	}
	if allocations := testing.AllocsPerRun(1, func() { s.Deadlock(last) }); allocations > 20 {
		t.Errorf("the search made %v allocations", allocations)
	}
}

func TestAWaitThatIsDeclaredLateCanDeadlock(t *testing.T) {
	var s scene
	a, b := s.ask("a", locks.Exclusive), s.ask("b", locks.Exclusive)
	s.ask("b", locks.Exclusive).Nest(a)
	if s.Deadlock(s.ask("a", locks.Exclusive, b)) == nil {
		t.Error("no deadlock")
	}
}
