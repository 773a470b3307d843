package txn

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// The cases are those of Hermitage (https://github.com/ept/hermitage), copyright 2014
// Martin Kleppmann, CC BY 4.0, retold as steps. Each begins with x=10 and y=20.
//
// A step is a transaction's number and one of:
//
//	x=11      write
//	x?        read
//	all?      scan;  =30? or %3? keeps the rows worth 30, or a multiple of 3
//	y+5       add to a row;  all+10 to every row
//	-20       remove the rows worth 20
//	10>12     change the rows worth 10
//	commit, abort
var isolationCases = []struct {
	name, steps string
	right       func(o outcome) bool
}{
	{"G0 write cycle", "1:x=11 2:x=12 1:y=21 1:commit 2:y=22 2:commit",
		func(o outcome) bool { return o.ends("x=12 y=22", "x=11 y=21") }},
	{"G1a aborted read", "1:x=101 2:all? 1:abort 2:all? 2:commit",
		func(o outcome) bool { return o.sawIfCommitted(2, "x=10 y=20;x=10 y=20") }},
	{"G1b intermediate read", "1:x=101 2:all? 1:x=11 1:commit 2:all? 2:commit",
		func(o outcome) bool { return o.sawIfCommitted(2, "x=10 y=20;x=10 y=20", "x=11 y=20;x=11 y=20") }},
	{"G1c circular flow", "1:x=11 2:y=22 1:y? 2:x? 1:commit 2:commit",
		func(o outcome) bool { return !o.commit(1, 2) || o.all("y=20", "x=11") || o.all("y=22", "x=10") }},
	{"OTV", "1:x=11 1:y=19 2:x=12 1:commit 3:x? 2:y=18 3:y? 2:commit 3:y? 3:x? 3:commit",
		func(o outcome) bool {
			return o.sawIfCommitted(3, "x=10;y=20;y=20;x=10", "x=11;y=19;y=19;x=11", "x=12;y=18;y=18;x=12")
		}},
	{"PMP read", "1:=30? 2:z=30 2:commit 1:%3? 1:commit",
		func(o outcome) bool { return o.sawIfCommitted(1, ";") }},
	{"PMP write", "1:all+10 2:-20 1:commit 2:=20? 2:commit",
		func(o outcome) bool { return o.sawIfCommitted(2, "") && (!o.commit(1, 2) || o.ends("y=30", "x=20")) }},
	{"P4 lost update", "1:x? 2:x? 1:x=11 2:x=11 1:commit 2:commit",
		func(o outcome) bool { return !o.all("x=10", "x=10") }},
	{"G-single read skew", "1:x? 2:all? 2:x=12 2:y=18 2:commit 1:y? 1:commit",
		func(o outcome) bool { return o.sawIfCommitted(1, "x=10;y=20") }},
	{"G-single predicate read", "1:%5? 2:10>12 2:commit 1:%3? 1:commit",
		func(o outcome) bool { return o.sawIfCommitted(1, "x=10 y=20;") }},
	{"G-single predicate write", "1:x? 2:all? 2:x=12 2:y=18 2:commit 1:-20 1:commit",
		func(o outcome) bool { return !o.all("x=10", "x=10 y=20") }},
	{"G2-item write skew", "1:x? 1:y? 2:x? 2:y? 1:x=11 2:y=21 1:commit 2:commit",
		func(o outcome) bool { return !o.all("x=10;y=20", "x=10;y=20") }},
	{"G2", "1:%3? 2:%3? 1:z=30 2:zz=42 1:commit 2:commit",
		func(o outcome) bool { return !o.all("", "") }},
	{"G2 with a read-only witness", "1:all? 2:y+5 2:commit 3:all? 3:commit 1:x=0 1:commit",
		func(o outcome) bool { return !o.all("x=10 y=20", "", "x=10 y=25") }},
}

type outcome struct {
	saw   map[int]string // by each transaction that committed
	final string
}

func (o outcome) ends(states ...string) bool { return slices.Contains(states, o.final) }

func (o outcome) commit(numbers ...int) bool {
	return !slices.ContainsFunc(numbers, func(n int) bool { _, ok := o.saw[n]; return !ok })
}

func (o outcome) sawIfCommitted(n int, views ...string) bool {
	return !o.commit(n) || slices.Contains(views, o.saw[n])
}

// all reports whether T1, T2 and so on committed, and saw these.
func (o outcome) all(views ...string) bool {
	for i, view := range views {
		if !o.commit(i+1) || o.saw[i+1] != view {
			return false
		}
	}
	return true
}

// actor is a transaction that falls behind while it waits, and catches up later.
type actor struct {
	*Txn
	todo   []string
	writes []Write // what is left of the step in hand
	saw    []string
}

func (a *actor) catchUp(number int, o *outcome) (err error) {
	for err == nil && a.Err() == nil {
		switch {
		case len(a.writes) > 0:
			if err = a.Write(a.writes[0]); err == nil {
				a.writes = a.writes[1:]
			}
		case len(a.todo) == 0:
			return nil
		case a.todo[0] == "commit":
			if _, err = a.Commit(); err == nil {
				o.saw[number] = strings.Join(a.saw, ";")
			}
		case a.todo[0] == "abort":
			a.Abort(nil)
		default:
			if err = a.step(a.todo[0]); err == nil {
				a.todo = a.todo[1:]
			}
		}
	}
	if errors.Is(err, ErrWait) || errors.Is(err, ErrConflict) {
		return nil
	}
	return err
}

func (a *actor) step(step string) error {
	i := strings.IndexAny(step, "=%+->?")
	subject, sign, reads := step[:i], step[i], strings.HasSuffix(step, "?")
	n, _ := strconv.Atoi(strings.TrimSuffix(step[i+1:], "?"))
	put := func(key string, n int) { a.writes = append(a.writes, Write{"s", key, Some(strconv.Itoa(n))}) }
	if sign == '=' && !reads {
		put(subject, n)
		return nil
	}
	rows, err := a.rows(subject)
	if err != nil {
		return err
	}
	var found []Row
	for _, row := range rows {
		switch worth, _ := strconv.Atoi(row.Value); {
		case sign == '?', sign == '=' && worth == n, sign == '%' && worth%n == 0:
			found = append(found, row)
		case sign == '+':
			put(row.Key, worth+n)
		case sign == '>' && row.Value == subject:
			put(row.Key, n)
		case sign == '-' && worth == n:
			a.writes = append(a.writes, Write{Store: "s", Key: row.Key})
		}
	}
	if reads {
		a.saw = append(a.saw, show(found))
	}
	return nil
}

func (a *actor) rows(subject string) ([]Row, error) {
	if subject != "x" && subject != "y" {
		rows, _, err := a.Scan("s", Span{}, Page{})
		return rows, err
	}
	values, err := a.Get("s", subject)
	if err != nil {
		return nil, err
	}
	return []Row{{subject, values[0].Data}}, nil
}

func show(rows []Row) string {
	var words []string
	for _, row := range rows {
		words = append(words, row.Key+"="+row.Value)
	}
	return strings.Join(words, " ")
}

func contents(s *Store) string {
	rows, _ := Page{}.Take(s.Rows(Span{}))
	return show(rows)
}

// open returns a manager whose store "s" has rows such as "x=10".
func open(t *testing.T, config Config, rows ...string) *Manager {
	db := NewDatabase()
	if err := db.Create("s", config); err != nil {
		t.Fatal(err)
	}
	for _, row := range rows {
		key, value, _ := strings.Cut(row, "=")
		db.Store("s").Install(key, Some(value))
	}
	return NewManager(db)
}

func interleave(t *testing.T, m *Manager, steps string) outcome {
	o, actors := outcome{saw: map[int]string{}}, map[int]*actor{}
	advance := func(n int) {
		if err := actors[n].catchUp(n, &o); err != nil {
			t.Fatalf("T%d: %v", n, err)
		}
	}
	for word := range strings.FieldsSeq(steps) {
		n := int(word[0] - '0')
		if actors[n] == nil {
			actors[n] = &actor{Txn: m.Begin(Options{Name: fmt.Sprint("T", n)})}
		}
		actors[n].todo = append(actors[n].todo, word[2:])
		advance(n)
		for ready := range m.Ready.Drain {
			advance(int(ready.name[1] - '0'))
		}
	}
	for _, a := range actors {
		if a.Err() == nil {
			t.Fatalf("%v never ends", a.Txn)
		}
	}
	o.final = contents(m.db.Store("s"))
	return o
}

func TestIsolation(t *testing.T) {
	eachConfig(t, func(t *testing.T, config Config) {
		for _, c := range isolationCases {
			// Aborting everybody would be serializable too, but of no use.
			if o := interleave(t, open(t, config, "x=10", "y=20"), c.steps); !c.right(o) || len(o.saw) == 0 {
				t.Errorf("%s: %+v", c.name, o)
			}
		}
	})
}

// What each scheduler does with an interleaving, as the textbooks have it.
func TestSchedulerRules(t *testing.T) {
	thomas := Config{Scheduler: Timestamp, Thomas: true}
	for _, c := range []struct {
		rule      string
		config    Config
		steps     string
		committed []int
		final     string
	}{
		{"a writer waits for a reader's end", Config{}, "1:x? 2:x=1 2:commit 1:x=2 1:commit", []int{1, 2}, "x=1 y=20"},
		{"a deadlock's victim is the younger", Config{}, "1:x=1 2:y=2 2:x=2 1:y=1 1:commit", []int{1}, "x=1 y=1"},
		{"a scan lets a writer finish that it waits for", Config{}, "1:x=1 2:all? 1:y=1 1:commit 2:commit", []int{1, 2}, "x=1 y=1"},
		{"a read aborts after a younger tentative write", Config{Scheduler: Timestamp}, "1:y? 2:x=2 1:x? 2:commit", []int{2}, "x=2 y=20"},
		{"a read waits for an older tentative write", Config{Scheduler: Timestamp}, "1:x=1 2:x+1 2:commit 1:commit", []int{1, 2}, "x=2 y=20"},
		{"a write aborts after a younger read", Config{Scheduler: Timestamp}, "1:y? 2:x? 1:x=1 2:commit", []int{2}, "x=10 y=20"},
		{"a write aborts after a younger write", Config{Scheduler: Timestamp}, "1:y? 2:x=2 2:commit 1:x=1 1:commit", []int{2}, "x=2 y=20"},
		{"Thomas's rule skips that write", thomas, "1:y? 2:x=2 2:commit 1:x=1 1:commit", []int{1, 2}, "x=2 y=20"},
		{"an older reader may commit after a younger writer", Config{Scheduler: Timestamp}, "1:x? 2:x=2 2:commit 1:y=1 1:commit", []int{1, 2}, "x=2 y=1"},
		{"a commit fails if what was read has changed", Config{Scheduler: Optimistic}, "1:x? 2:x=2 2:commit 1:y=1 1:commit", []int{2}, "x=2 y=20"},
		{"and only then", Config{Scheduler: Optimistic}, "1:y? 2:x=2 2:commit 1:x+1 1:commit", []int{1, 2}, "x=3 y=20"},
	} {
		o := interleave(t, open(t, c.config, "x=10", "y=20"), c.steps)
		if !slices.Equal(slices.Sorted(maps.Keys(o.saw)), c.committed) || o.final != c.final {
			t.Errorf("%s: %+v", c.rule, o)
		}
	}
}

// Three transactions each run x=0; x=x+i. Whatever order they ask for, x never ends at 5.
func TestTheThreeSchedules(t *testing.T) {
	eachConfig(t, func(t *testing.T, config Config) {
		for _, steps := range []string{
			"1:x=0 1:x+1 1:commit 2:x=0 2:x+2 2:commit 3:x=0 3:x+3 3:commit",
			"1:x=0 2:x=0 1:x+1 1:commit 2:x+2 2:commit 3:x=0 3:x+3 3:commit",
			"1:x=0 2:x=0 1:x+1 1:commit 3:x=0 2:x+2 2:commit 3:x+3 3:commit",
		} {
			if o := interleave(t, open(t, config), steps); !o.ends("x=1", "x=2", "x=3") {
				t.Errorf("%s: %+v", steps, o)
			}
		}
	})
}
