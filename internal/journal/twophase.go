package journal

import (
	"fmt"
	"iter"

	"github.com/takt/takt/api"
)

func decisionKey(name *api.TxnName) factKey {
	return factKey{subject: decision, number: name.GetSerial(), name: fmt.Sprintf("%x:%x", name.GetEra(), name.GetClient())}
}

// Era is the cluster's identity and era in two-phase commit, or nil.
func (l *Ledger) Era() *api.Era { return l.get(factKey{subject: era}).GetEra() }

// Decisions yields the remembered decisions. The Ledger must not change meanwhile.
func (l *Ledger) Decisions() iter.Seq[*api.Decision] {
	return func(yield func(*api.Decision) bool) {
		l.facts.Ascend(fact{factKey: factKey{subject: decision}}, func(f fact) bool {
			return f.lease == 0 && f.subject == decision && yield(f.entry.GetDecision())
		})
	}
}

// inseparable reports whether two entries must share a record. A decision is appended
// straight after the commit of this cluster's own part in the transaction.
func inseparable(a, b *api.Entry) bool { return a.GetDecision() == nil && b.GetDecision() != nil }
