package search_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/takt/takt/sim/search"
)

// Can 10 be reached from 1 by doubling and adding one?
func Example() {
	result := search.Run(context.Background(), search.Model[int]{
		Initial: 1,
		Next:    func(n int, list []int) []int { return append(list, n+1, 2*n) },
		Invariant: func(n int) error {
			if n == 10 {
				return errors.New("reached")
			}
			return nil
		},
	}, search.Options{})
	fmt.Println(result.Verdict, result.Path)
	// Output: violated [1 2 4 5 10]
}

func distances(edges [][]int, from int) map[int]int {
	distance := map[int]int{from: 0}
	for queue := []int{from}; len(queue) > 0; queue = queue[1:] {
		for _, next := range edges[queue[0]] {
			if _, seen := distance[next]; !seen {
				distance[next], queue = distance[queue[0]]+1, append(queue, next)
			}
		}
	}
	return distance
}

func TestAgainstAPlainSearch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		n := rapid.IntRange(1, 12).Draw(t, "states")
		node := rapid.IntRange(0, n-1)
		edges := rapid.SliceOfN(rapid.SliceOfN(node, 0, 3), n, n).Draw(t, "edges")
		special, reached := node.Draw(t, "special"), distances(edges, 0)
		next := func(s int, list []int) []int { return append(list, edges[s]...) }
		errIf := func(bad bool) error { return map[bool]error{true: errors.New("bad")}[bad] }

		r := search.Run(t.Context(), search.Model[int]{Next: next, Invariant: func(s int) error { return errIf(s == special) }}, search.Options{})
		if depth, ok := reached[special]; ok && len(r.Path) != depth+1 || !ok && (r.Verdict != search.Holds || r.States != len(reached)) {
			t.Fatalf("got %+v with distances %v", r, reached)
		}
		for i := 1; i < len(r.Path); i++ {
			if !slices.Contains(edges[r.Path[i-1]], r.Path[i]) {
				t.Fatalf("%v is no path", r.Path)
			}
		}

		live := true
		for s := range reached {
			_, leads := distances(edges, s)[special]
			live = live && leads
		}
		r = search.Run(t.Context(), search.Model[int]{Next: next, Goal: func(s int) error { return errIf(s != special) }}, search.Options{})
		if live != (r.Verdict == search.Holds) {
			t.Fatalf("got %+v, but live is %v", r, live)
		}
	})
}
