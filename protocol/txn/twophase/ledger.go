package twophase

import (
	"maps"
	"slices"
)

// Decision is the fate of one transaction.
type Decision struct {
	Txn    Txn
	Commit bool
	Sites  []Site // of a commit
}

// Record is one change to a [Ledger].
type Record struct {
	Era     uint64 // if not zero, the era that begins
	Forget  []Txn
	Decided []Decision
}

// Ledger is what the coordinator keeps through a crash: the sum of its records.
// The zero value is empty.
type Ledger struct {
	era       uint64
	decisions map[Txn]Decision
}

// Apply makes a change.
func (l *Ledger) Apply(r Record) {
	if r.Era != 0 {
		l.era = r.Era
	}
	for _, t := range r.Forget {
		delete(l.decisions, t)
	}
	if l.decisions == nil {
		l.decisions = map[Txn]Decision{}
	}
	for _, d := range r.Decided {
		l.decisions[d.Txn] = d
	}
}

// Snapshot returns one record that rebuilds the ledger from nothing.
func (l *Ledger) Snapshot() Record {
	byTxn := func(a, b Decision) int { return a.Txn.Compare(b.Txn) }
	return Record{Era: l.era, Decided: slices.SortedFunc(maps.Values(l.decisions), byTxn)}
}

// Era is the era for transactions that begin to commit now.
func (l *Ledger) Era() uint64 { return l.era }

// Len is the number of decisions that are remembered.
func (l *Ledger) Len() int { return len(l.decisions) }

// Outcome is the remembered decision for t, or Unknown.
func (l *Ledger) Outcome(t Txn) Outcome {
	switch d, ok := l.decisions[t]; {
	case !ok:
		return Unknown
	case d.Commit:
		return Committed
	}
	return Aborted
}

// Open reports whether t is undecided and can still be decided.
func (l *Ledger) Open(t Txn) bool {
	return t.Era >= l.horizon() && l.Outcome(t) == Unknown
}

// horizon is the oldest era that is open.
func (l *Ledger) horizon() uint64 { return max(l.era, 1) - 1 }
