package schedule

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func Example() {
	s, err := Parse("R1[x], W2[x], W1[x], W3[x]")
	if err != nil {
		panic(err)
	}
	a := Analyse(s)
	fmt.Println(a.Conflict.Answer, a.Conflict.Why)
	fmt.Println(a.View.Answer, a.View.Order)
	// Output:
	// no the cycle T1 -> T2 -> T1
	// yes [T1 T2 T3]
}

func mustParse(t *testing.T, text string) Schedule {
	t.Helper()
	s, err := Parse(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// Transaction i runs x=0; x=x+i.
func TestThreeAdders(t *testing.T) {
	for text, want := range map[string]string{
		"w1 r1 w1 w2 r2 w2 w3 r3 w3": "3 yes yes yes",
		"w1 w2 r1 w1 r2 w2 w3 r3 w3": "3 no no yes",
		"w1 w2 r1 w1 w3 r2 w2 r3 w3": "5 no no no",
	} {
		s := mustParse(t, text)
		x, next := 0, map[Txn]int{}
		for _, op := range s {
			if op.Kind == Read {
				next[op.Txn] = x + int(op.Txn)
			} else {
				x = next[op.Txn]
			}
		}
		a := Analyse(s)
		if got := fmt.Sprint(x, a.Conflict.Answer, a.View.Answer, a.FinalState.Answer); got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}

func TestRecovery(t *testing.T) {
	for text, want := range map[string]string{
		"w1(x) r2(x) c2 c1":          "no no no",
		"w1(x) r2(x) a1 c2":          "no no no",
		"w1(x) r2(x) c1 c2":          "yes no no",
		"w1(x) r2(x) a1 a2":          "yes no no",
		"w1(x) w2(x) c1 c2":          "yes yes no",
		"w1(x) c1 r2(x) w2(x) c2":    "yes yes yes",
		"w1(x) a1 r2(x) c2":          "yes yes yes",
		"w1(x) r1(x) w1(x) c1":       "yes yes yes",
		"r1(x) w2(x) c2 c1":          "yes yes yes",
		"w1(x) w2(x) a2 r3(x) c3 c1": "no no no",
		"w1(x) w2(x) c2 r3(x) c3 c1": "yes yes no",
	} {
		a := Analyse(mustParse(t, text))
		if got := fmt.Sprint(a.Recoverable.Answer, a.Cascadeless.Answer, a.Strict.Answer); got != want {
			t.Errorf("%s: %s, want %s", text, got, want)
		}
	}
}

// execute runs s on symbols: a write is a new function of all that its transaction has read.
func execute(s Schedule) (view map[Txn]string, state map[string]string) {
	view, state = map[Txn]string{}, map[string]string{}
	steps := map[Txn]int{}
	for _, op := range s {
		switch steps[op.Txn]++; op.Kind {
		case Read:
			view[op.Txn] += state[op.Item] + ","
		case Write:
			state[op.Item] = fmt.Sprintf("%v.%d(%s)", op.Txn, steps[op.Txn], view[op.Txn])
		}
	}
	return view, state
}

// equivalent compares s with a serial order, straight from the three definitions.
func equivalent(s Schedule, order []Txn) (conflict, view, finalState bool) {
	serial := slices.Clone(s)
	slices.SortStableFunc(serial, func(a, b Op) int { return slices.Index(order, a.Txn) - slices.Index(order, b.Txn) })
	conflict = true
	for i, a := range s {
		for _, b := range s[i:] {
			if a.Item == b.Item && (a.Kind == Write || b.Kind == Write) && slices.Index(order, a.Txn) > slices.Index(order, b.Txn) {
				conflict = false
			}
		}
	}
	seen, state := execute(s)
	seenSerially, serialState := execute(serial)
	finalState = maps.Equal(state, serialState)
	return conflict, finalState && maps.Equal(seen, seenSerially), finalState
}

func permute(txns []Txn, from int, visit func()) {
	if from == len(txns) {
		visit()
	}
	for i := from; i < len(txns); i++ {
		txns[from], txns[i] = txns[i], txns[from]
		permute(txns, from+1, visit)
		txns[from], txns[i] = txns[i], txns[from]
	}
}

func TestAgainstEverySerialOrder(t *testing.T) {
	runs := uint64(3000)
	if testing.Short() {
		runs = 200
	}
	classes := map[[3]bool]int{}
	for seed := range runs {
		random := rand.New(rand.NewPCG(seed, 0))
		var s Schedule
		for range 3 + random.IntN(10) {
			s = append(s, Op{Kind("rww"[random.IntN(3)]), Txn(random.IntN(5)), string("xxyz"[random.IntN(4)])})
		}
		a := Analyse(append(slices.Clone(s), Op{Abort, 0, ""}))
		if seed%2 == 0 {
			a = Analyse(s)
		} else {
			s = slices.DeleteFunc(s, func(op Op) bool { return op.Txn == 0 })
		}
		var want [3]bool
		txns := s.Txns()
		permute(txns, 0, func() {
			conflict, view, finalState := equivalent(s, txns)
			want = [3]bool{want[0] || conflict, want[1] || view, want[2] || finalState}
		})
		classes[want]++
		for i, v := range []Verdict{a.Conflict, a.View, a.FinalState} {
			conflict, view, finalState := equivalent(s, v.Order)
			witnessed := [3]bool{conflict, view, finalState}[i] && len(v.Order) == len(txns)
			if want[i] && (v.Answer != Yes || !witnessed) || !want[i] && v.Answer != No {
				t.Fatalf("%v: verdict %d is %+v, want %v", s, i, v, want[i])
			}
		}
		for i, e := range a.Cycle {
			if e.To != a.Cycle[(i+1)%len(a.Cycle)].From || len(e.Items) == 0 {
				t.Fatalf("%v: %v is no cycle", s, a.Cycle)
			}
		}
	}
	if len(classes) != 4 {
		t.Errorf("the schedules should fall into all four classes: %v", classes)
	}
}

func TestLongSchedule(t *testing.T) {
	var text strings.Builder
	for i := 4; i < 5000; i++ {
		fmt.Fprintf(&text, "r%d(x) w%[1]d(x) c%[1]d\n", i)
	}
	for tail, want := range map[string]string{
		"":                        "yes yes",
		"r1(x) w2(x) w1(x) w3(x)": "no yes",
		"r1(x) r2(x) w1(x) w2(x)": "no no",
	} {
		a := Analyse(mustParse(t, text.String()+tail))
		if got := fmt.Sprint(a.Conflict.Answer, a.View.Answer); got != want || len(a.Edges) > 5010 {
			t.Errorf("%q: %s with %d edges, want %s", tail, got, len(a.Edges), want)
		}
	}
}

func TestSearchGivesUp(t *testing.T) {
	// T3 can come neither before T1, nor after T2, nor between them. Pairs that may
	// come in any order hide that from the search.
	const knot = "w1(x) w1(y) r2(x) r3(y) w3(z) r2(z) w3(x) w4(x) "
	text := ""
	for i := 10; i < 90; i += 2 {
		text += fmt.Sprintf("w%d(x) r%d(x) ", i, i+1)
	}
	for text, want := range map[string]Answer{knot: No, text + knot: Unknown} {
		s := mustParse(t, text)
		if got := serialise(s, everyRead(s), 100_000); got.Answer != want {
			t.Errorf("%d operations: %+v, want %v", len(s), got, want)
		}
	}
}
