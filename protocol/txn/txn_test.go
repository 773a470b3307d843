package txn

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"unsafe"

	"pgregory.net/rapid"
)

func must(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func want(t *testing.T, err, kind error) {
	t.Helper()
	if !errors.Is(err, kind) {
		t.Fatalf("got %v, want %v", err, kind)
	}
}

func errOf[T any](_ T, err error) error { return err }

func wantContents(t *testing.T, m *Manager, store, rows string) {
	t.Helper()
	s := m.db.Store(store)
	inPlace, _ := Page{}.Take(within(&s.data, Span{}))
	if got := contents(s); got != rows || show(inPlace) != rows {
		t.Fatalf("%s has %q, and in place %q; want %q", store, got, show(inPlace), rows)
	}
}

// A run that fails leaves the old inventory, and is simply repeated.
func TestTheMasterTape(t *testing.T) {
	eachConfig(t, func(t *testing.T, config Config) {
		m := open(t, config, "x=10", "y=20")
		interleave(t, m, "1:x+5 1:abort")
		wantContents(t, m, "s", "x=10 y=20")
		interleave(t, m, "1:x+5 1:y+7 1:commit")
		wantContents(t, m, "s", "x=15 y=27")
	})
}

func TestTheTrip(t *testing.T) {
	eachConfig(t, func(t *testing.T, config Config) {
		for last, after := range map[string]string{
			"full": "JFK-Nairobi=free Nairobi-Malindi=full WP-JFK=free",
			"free": "JFK-Nairobi=mine Nairobi-Malindi=mine WP-JFK=mine",
		} {
			m := open(t, config, "WP-JFK=free", "JFK-Nairobi=free", "Nairobi-Malindi="+last)
			trip := m.Begin(Options{})
			for _, flight := range []string{"WP-JFK", "JFK-Nairobi", "Nairobi-Malindi"} {
				if seat, err := trip.GetForUpdate("s", flight); err != nil || seat[0].Data == "full" {
					must(t, err, trip.Rollback())
				} else {
					must(t, trip.Put("s", flight, "mine"))
				}
			}
			_, _ = trip.Commit()
			wantContents(t, m, "s", after)
		}
	})
}

// The airline and the hotel are stores with different schedulers.
func TestNestedTransactions(t *testing.T) {
	eachConfig(t, func(t *testing.T, config Config) {
		m := open(t, config)
		book := func() *Txn {
			trip := m.Begin(Options{})
			must(t, trip.Nest(), trip.Put("s", "seat", "mine"), trip.Unnest(true))
			must(t, trip.Nest(), trip.Put(DefaultStore, "room", "mine"), trip.Delete("s", "seat"), trip.Unnest(false))
			return trip
		}
		book().Abort(nil)
		wantContents(t, m, "s", "")
		must(t, errOf(book().Commit()))
		wantContents(t, m, "s", "seat=mine")
		wantContents(t, m, DefaultStore, "")

		deep := m.Begin(Options{})
		for depth := range MaxDepth {
			must(t, deep.Nest(), deep.Put("s", "seat", fmt.Sprint(depth)))
		}
		for depth := MaxDepth - 1; depth >= 0; depth-- {
			must(t, deep.Unnest(depth != 500))
		}
		must(t, errOf(deep.Commit()))
		wantContents(t, m, "s", "seat=499")
	})
}

func TestAWorkspaceCopiesOnlyWhatChanges(t *testing.T) {
	m := open(t, Config{Recovery: Workspace}, "0=old", "1=one", "2=two")
	store := m.db.Store("s")
	block := unsafe.StringData(store.Get("1").Data)
	editor := m.Begin(Options{})
	must(t, editor.Put("s", "0", "new"), editor.Put("s", "3", "three"))
	wantContents(t, m, "s", "0=old 1=one 2=two")
	if private := editor.parts[0].draft.(*workspace).index.Keys(); !slices.Equal(private, []string{"0", "3"}) {
		t.Errorf("the workspace has blocks %v", private)
	}
	must(t, errOf(editor.Commit()))
	wantContents(t, m, "s", "0=new 1=one 2=two 3=three")
	if unsafe.StringData(store.Get("1").Data) != block {
		t.Error("block 1 was copied")
	}
}

func TestEarlyRelease(t *testing.T) {
	start := func() (m *Manager, first, second *Txn) {
		m = open(t, Config{Scheduler: Basic2PL}, "x=0")
		first, second = m.Begin(Options{}), m.Begin(Options{})
		must(t, first.Put("s", "x", "1"), first.Release("s", "x"))
		values, err := second.GetForUpdate("s", "x")
		must(t, err, second.Put("s", "x", values[0].Data+"2"))
		want(t, errOf(second.Commit()), ErrWait)
		return m, first, second
	}
	t.Run("a dependent commits after its source", func(t *testing.T) {
		m, first, second := start()
		must(t, errOf(first.Commit()))
		if got := contents(m.db.Store("s")); got != "x=1" {
			t.Errorf("a checkpoint would copy %s", got)
		}
		must(t, errOf(second.Commit()))
		wantContents(t, m, "s", "x=12")
	})
	t.Run("no lock is taken after one is released, and the abort cascades", func(t *testing.T) {
		m, first, second := start()
		want(t, errOf(first.Get("s", "y")), ErrInvalid)
		want(t, second.Err(), ErrCascade)
		wantContents(t, m, "s", "x=0")
	})
	t.Run("strict locking releases only at the end", func(t *testing.T) {
		m := open(t, Config{Recovery: Log})
		first := m.Begin(Options{})
		must(t, first.Put("s", "x", "1"), first.Release("s"))
		want(t, errOf(m.Begin(Options{}).Get("s", "x")), ErrWait)
	})
}

func TestLimits(t *testing.T) {
	m := open(t, Config{Recovery: Log})
	value := strings.Repeat("v", MaxValueBytes)
	want(t, m.Begin(Options{}).Put("s", "k", value+"v"), ErrInvalid)
	want(t, errOf(m.Begin(Options{}).Get("s", strings.Repeat("k", MaxKeyBytes+1))), ErrInvalid)
	large := m.Begin(Options{})
	for range MaxTxnBytes/MaxValueBytes - 1 {
		must(t, large.Put("s", "k", value))
	}
	want(t, large.Put("s", "k", value), ErrInvalid)
	wantContents(t, m, "s", "")

	m.Capacity = 2 * Cost("x", "1")
	interleave(t, m, "1:x=1 1:y=1 1:commit")
	over := m.Begin(Options{})
	must(t, over.Put("s", "x", "10"))
	want(t, errOf(over.Commit()), ErrFull)
	interleave(t, m, "1:-1 1:z=1 1:commit") // a full store can still be changed
	wantContents(t, m, "s", "z=1")
}

func TestOldStampsAreForgotten(t *testing.T) {
	for _, scheduler := range []Scheduler{Timestamp, Optimistic} {
		m := open(t, Config{Scheduler: scheduler})
		last := m.Begin(Options{})
		for i := range 1000 {
			next, key := m.Begin(Options{}), fmt.Sprint(i)
			_, _, err := next.Scan("s", Only(key), Page{})
			must(t, err, next.Delete("s", key), errOf(last.Commit()))
			last = next
		}
		var s *stamps
		switch scheduler := m.sites["s"].scheduler.(type) {
		case *timestamps:
			s = &scheduler.stamps
		case *optimistic:
			s = &scheduler.stamps
		}
		if n := s.keys.Len() + s.ranges.Len(); n > 20 {
			t.Errorf("%s keeps %d stamps", scheduler, n)
		}
	}
}

func TestSpanSetsAgreeWithAList(t *testing.T) {
	key := rapid.StringMatching("[ab]{0,3}")
	span := rapid.Custom(func(t *rapid.T) Span { return Span{key.Draw(t, "from"), key.Draw(t, "to")} }).
		Filter(func(s Span) bool { return !s.Empty() })
	rapid.Check(t, func(t *rapid.T) {
		var set spanSet
		spans := rapid.SliceOfN(span, 0, 5).Draw(t, "spans")
		for _, s := range spans {
			set.add(s)
		}
		probe := key.Draw(t, "probe")
		if set.contains(probe) != slices.ContainsFunc(spans, func(s Span) bool { return s.Contains(probe) }) {
			t.Fatal("they differ")
		}
		if slices.ContainsFunc(spans, func(s Span) bool { return !set.covers(s) }) {
			t.Fatal("a member is not covered")
		}
	})
}
