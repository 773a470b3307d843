package locks_test

import (
	"iter"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/takt/takt/protocol/locks"
)

var (
	allKeys  = []locks.Key{{Name: "a"}, {Space: 1, Name: "a"}, {Name: "b"}, {Name: "c"}}
	allModes = []locks.Mode{locks.Exclusive, locks.Shared, 2, 3}
)

// pair does everything to both a table and the model.
type pair struct {
	table    locks.Table[int]
	model    model
	requests map[int]*locks.Request[int]
}

func TestTableMatchesTheModel(t *testing.T) {
	check(t, func(p *pair) map[string]func(*rapid.T) {
		return map[string]func(*rapid.T){"reprioritize": p.reprioritize, "restore": p.restore}
	})
}

func TestDeadlockMatchesBruteForce(t *testing.T) {
	check(t, func(p *pair) map[string]func(*rapid.T) {
		return map[string]func(*rapid.T){"nest": p.nest, "nest again": p.nest, "restore": p.restore}
	})
}

func check(t *testing.T, more func(*pair) map[string]func(*rapid.T)) {
	rounds := 3 // of rapid's hundred cases
	if testing.Short() {
		rounds = 1
	}
	for range rounds {
		rapid.Check(t, func(t *rapid.T) {
			p := &pair{requests: map[int]*locks.Request[int]{}}
			actions := more(p)
			actions["add"] = func(t *rapid.T) { p.add(t, p.draw(t)) }
			actions["remove"] = func(t *rapid.T) { p.remove(p.pick(t, func(entry) bool { return true }).id) }
			actions["upgrade"], actions["downgrade"] = p.upgrade, p.downgrade
			actions["suspend or resume"], actions[""] = p.suspendOrResume, p.compare
			t.Repeat(actions)
		})
	}
}

func (p *pair) pick(t *rapid.T, keep func(entry) bool) *entry {
	ids := p.model.ids(keep)
	if len(ids) == 0 {
		t.Skip()
	}
	return p.model.find(rapid.SampledFrom(ids).Draw(t, "request"))
}

func (p *pair) draw(t *rapid.T) entry {
	id := len(p.requests) + 1
	return entry{
		id:       id,
		keys:     rapid.SliceOfNDistinct(rapid.SampledFrom(allKeys), 1, 2, rapid.ID).Draw(t, "keys"),
		mode:     rapid.SampledFrom(allModes).Draw(t, "mode"),
		priority: rapid.SampledFrom([]int64{0, 0, 0, 1}).Draw(t, "priority"),
		// After a failover, waiters come back with their old tickets.
		ticket: rapid.SampledFrom([]uint64{1000, 1000, 1000, 0}).Draw(t, "era") + uint64(id),
	}
}

// request puts e in the model, and returns its twin for the table.
func (p *pair) request(e entry) *locks.Request[int] {
	r := &locks.Request[int]{Owner: e.id, Keys: e.keys, Mode: e.mode, Priority: e.priority, Ticket: e.ticket, Upgrades: p.requests[e.upgrades]}
	p.requests[e.id] = r
	for _, outer := range e.inside {
		r.Nest(p.requests[outer])
		e.inside = slices.Concat(e.inside, p.model.find(outer).inside)
	}
	p.model.entries = append(p.model.entries, e)
	return r
}

// add removes the new request again if it deadlocks, as the table's users do.
func (p *pair) add(t *rapid.T, e entry) {
	r := p.request(e)
	free := p.table.Free(r)
	p.table.Add(r)
	if free != r.Held() {
		t.Fatalf("Free said %v, and then Held said %v", free, r.Held())
	}
	p.compareGrants(t)
	cycle, stuck := p.table.Deadlock(r), p.model.stuck()
	if (cycle == nil) != (stuck == nil) {
		t.Fatalf("the table finds the cycle %v, but %v can never finish", owners(slices.Values(cycle)), stuck)
	}
	if cycle == nil {
		return
	}
	for i, member := range cycle {
		if (member == r) != (i == 0) || !slices.Contains(stuck, member.Owner) {
			t.Fatalf("the cycle of %d is %v, where %v can never finish", e.id, owners(slices.Values(cycle)), stuck)
		}
	}
	p.remove(e.id)
}

func (p *pair) remove(id int) {
	p.table.Remove(p.requests[id])
	p.model.remove(id)
}

func (p *pair) nest(t *rapid.T) {
	e := p.draw(t)
	for range rapid.IntRange(1, 2).Draw(t, "outer") {
		e.inside = append(e.inside, p.pick(t, func(e entry) bool { return e.held }).id)
	}
	p.add(t, e)
}

func (p *pair) upgrade(t *rapid.T) {
	hold := p.pick(t, func(e entry) bool { return e.held && e.mode == locks.Shared })
	e := p.draw(t)
	e.keys, e.mode, e.upgrades, e.inside = hold.keys, locks.Exclusive, hold.id, []int{hold.id}
	p.add(t, e)
}

func (p *pair) downgrade(t *rapid.T) {
	e := p.pick(t, func(e entry) bool { return e.held && e.mode == locks.Exclusive })
	e.mode = locks.Shared
	p.table.Downgrade(p.requests[e.id])
}

func (p *pair) restore(t *rapid.T) {
	e := p.draw(t)
	e.held = true
	p.table.Restore(p.request(e))
}

func (p *pair) reprioritize(t *rapid.T) {
	e := p.pick(t, func(e entry) bool { return !e.held && e.upgrades == 0 })
	e.priority = rapid.Int64Range(-1, 2).Draw(t, "priority")
	p.table.Reprioritize(p.requests[e.id], e.priority)
}

func (p *pair) suspendOrResume(t *rapid.T) {
	key := rapid.SampledFrom(allKeys).Draw(t, "key")
	if i := slices.Index(p.model.suspended, key); i >= 0 && rapid.IntRange(0, 3).Draw(t, "resume") < 3 {
		p.model.suspended = slices.Delete(p.model.suspended, i, i+1)
		p.table.Resume(key)
	} else {
		p.model.suspended = append(p.model.suspended, key)
		p.table.Suspend(key)
	}
}

// compareGrants allows any order between keys, but only the queue's within one.
func (p *pair) compareGrants(t *rapid.T) {
	got, want := owners(p.table.Granted.Drain), p.model.settle()
	for _, key := range allKeys {
		elsewhere := func(id int) bool { return !slices.Contains(p.requests[id].Keys, key) }
		if !slices.Equal(slices.DeleteFunc(slices.Clone(got), elsewhere), slices.DeleteFunc(slices.Clone(want), elsewhere)) {
			t.Fatalf("granted %v, want %v", got, want)
		}
	}
}

func (p *pair) compare(t *rapid.T) {
	p.compareGrants(t)
	if stuck := p.model.stuck(); stuck != nil {
		t.Fatalf("%v can never finish, and nobody was told", stuck)
	}
	var inUse []locks.Key
	for _, key := range allKeys {
		holders, waiters := p.model.holders(key), p.model.waiters(key)
		if got := owners(p.table.Holders(key)); !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(holders))) {
			t.Fatalf("%v is held by %v, want %v", key, got, holders)
		}
		if got := owners(p.table.Waiters(key)); !slices.Equal(got, waiters) {
			t.Fatalf("%v is awaited by %v, want %v", key, got, waiters)
		}
		if h, w := p.table.Count(key); h != len(holders) || w != len(waiters) {
			t.Fatalf("%v counts %d and %d, want %v and %v", key, h, w, holders, waiters)
		}
		if len(holders)+len(waiters) > 0 || slices.Contains(p.model.suspended, key) {
			inUse = append(inUse, key)
		}
	}
	slices.SortFunc(inUse, locks.Key.Compare)
	for n := range len(allKeys) + 1 {
		if got := p.table.Keys(n, locks.Query{}, func(locks.Key) bool { return true }); !slices.Equal(got, inUse[:min(n, len(inUse))]) || p.table.Len() != len(inUse) {
			t.Fatalf("the first %d of %d keys are %v, but %v are in use", n, p.table.Len(), got, inUse)
		}
	}
}

func owners(requests iter.Seq[*locks.Request[int]]) (ids []int) {
	for r := range requests {
		ids = append(ids, r.Owner)
	}
	return ids
}
