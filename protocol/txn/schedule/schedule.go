// Package schedule reads schedules in textbook notation, such as
// "r1(x) w2(x) c1 c2", and says which of the classic properties they have.
//
// Serializability is judged with aborted transactions left out, and unfinished
// ones left in. The properties of recovery are judged on the whole schedule.
package schedule

import (
	"fmt"
	"slices"
	"strings"
)

// Txn is a transaction's number.
type Txn int

func (t Txn) String() string { return fmt.Sprint("T", int(t)) }

// Kind is what an operation does. Its value is its letter.
type Kind byte

// The kinds of operation.
const (
	Read   Kind = 'r'
	Write  Kind = 'w'
	Commit Kind = 'c'
	Abort  Kind = 'a'
)

// Op is one operation.
type Op struct {
	Kind Kind
	Txn  Txn
	Item string // of a read or a write
}

func (o Op) String() string {
	if o.Item == "" {
		return fmt.Sprintf("%c%d", o.Kind, int(o.Txn))
	}
	return fmt.Sprintf("%c%d(%s)", o.Kind, int(o.Txn), o.Item)
}

// Schedule is operations in the order of their execution. No transaction has an
// operation after its commit or abort.
type Schedule []Op

func (s Schedule) String() string {
	words := make([]string, len(s))
	for i, op := range s {
		words[i] = op.String()
	}
	return strings.Join(words, " ")
}

// Txns lists the transactions by number.
func (s Schedule) Txns() []Txn {
	txns := make([]Txn, len(s))
	for i, op := range s {
		txns[i] = op.Txn
	}
	slices.Sort(txns)
	return slices.Compact(txns)
}

// Surviving is s without the transactions that abort.
func (s Schedule) Surviving() Schedule {
	aborts := map[Txn]bool{}
	for _, op := range s {
		aborts[op.Txn] = op.Kind == Abort
	}
	return slices.DeleteFunc(slices.Clone(s), func(op Op) bool { return aborts[op.Txn] })
}

// Answer is the result of a question that may be too hard.
type Answer uint8

// The answers.
const (
	Unknown Answer = iota
	Yes
	No
)

func (a Answer) String() string { return [...]string{"unknown", "yes", "no"}[a] }

// Verdict says whether a schedule has one property.
type Verdict struct {
	Answer Answer
	Order  []Txn  // if it is serializable, an equivalent serial order
	Why    string // unless the answer is Yes
}

func no(format string, args ...any) Verdict {
	return Verdict{Answer: No, Why: fmt.Sprintf(format, args...)}
}

// Analysis is all that [Analyse] finds.
type Analysis struct {
	// Three kinds of serializability, each implied by the one before.
	Conflict, View, FinalState Verdict
	// Three properties of recovery, each of which implies the one before.
	Recoverable, Cascadeless, Strict Verdict

	// Edges is the conflict graph. Past [MaxFullGraph] transactions, it leaves out
	// edges that follow from the others.
	Edges []Edge
	// Cycle is a cycle of that graph, if it has one.
	Cycle []Edge
}

// Analyse judges a schedule. Only View and FinalState can be Unknown: deciding
// them is NP-complete, and the search stops after a fixed amount of work.
func Analyse(s Schedule) Analysis {
	var a Analysis
	a.Recoverable, a.Cascadeless, a.Strict = recovery(s)
	s = s.Surviving()
	a.Edges = conflicts(s)
	a.Conflict, a.Cycle = sortGraph(s.Txns(), a.Edges)
	if a.View = a.Conflict; a.View.Answer != Yes {
		a.View = serialise(s, everyRead(s), searchBudget)
	}
	if a.FinalState = a.View; a.FinalState.Answer != Yes {
		a.FinalState = serialise(s, liveReads(s), searchBudget)
	}
	if a.FinalState.Answer == No && a.View.Answer == Unknown {
		a.View = a.FinalState
	}
	return a
}
