package journal

import (
	"fmt"
	"iter"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/txn"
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

// inseparable reports whether two entries must share a record. A decision, or the end
// of a branch, is appended straight after the commit that goes with it.
func inseparable(a, b *api.Entry) bool {
	return a.GetCommit() != nil && (b.GetDecision() != nil || b.GetBranchEnd() != "")
}

// Prepared is a branch that awaits another cluster's decision.
type Prepared struct {
	Name, Identity string
	txn.Footprint
}

// The parts of a branch sort together, in order.
func branchKey(name string, part uint32) factKey {
	return factKey{subject: branchPart, name: fmt.Sprintf("%q%08x", name, part)}
}

// AppendPrepared journals a branch, in as many parts as it takes.
func (w *Writer) AppendPrepared(name, identity string, f txn.Footprint) {
	part, size := &api.BranchPart{Name: name, Identity: identity}, 0
	makeRoom := func(bytes int) {
		if size >= partBytes {
			part.More = true
			w.Append(&api.Entry{Kind: &api.Entry_BranchPart{BranchPart: part}})
			part, size = &api.BranchPart{Name: name, Identity: identity, Part: part.Part + 1}, 0
		}
		size += bytes
	}
	for _, r := range f.Reads {
		makeRoom(len(r.Store) + txn.Cost(r.Span.From, r.Span.To))
		part.Reads = append(part.Reads, &api.Operation{Store: r.Store, From: []byte(r.Span.From), To: []byte(r.Span.To)})
	}
	for _, write := range f.Writes {
		makeRoom(len(write.Store) + txn.Cost(write.Key, write.Value.Data))
		part.Writes = append(part.Writes, &api.Cell{Store: write.Store, Key: write.Key, Value: []byte(write.Value.Data), Missing: !write.Value.Found})
	}
	w.Append(&api.Entry{Kind: &api.Entry_BranchPart{BranchPart: part}})
}

func (l *Ledger) branchParts(from factKey, while func(*api.BranchPart) bool) {
	l.facts.Ascend(fact{factKey: from}, func(f fact) bool {
		return f.lease == 0 && f.subject == branchPart && while(f.entry.GetBranchPart())
	})
}

func (l *Ledger) removeBranch(name string) {
	var keys []factKey
	l.branchParts(branchKey(name, 0), func(part *api.BranchPart) bool {
		if part.Name == name {
			keys = append(keys, branchKey(name, part.Part))
		}
		return part.Name == name
	})
	for _, key := range keys {
		l.remove(key)
	}
}

// PreparedBranches is for a new coordinator. It returns the branches that are whole, and
// drops those whose writer was deposed before the last part, and so promised nothing.
func (w *Writer) PreparedBranches() (whole []Prepared) {
	var all []Prepared
	ended := map[string]bool{}
	w.Ledger.branchParts(factKey{subject: branchPart}, func(part *api.BranchPart) bool {
		if len(all) == 0 || all[len(all)-1].Name != part.Name {
			all = append(all, Prepared{Name: part.Name, Identity: part.Identity})
		}
		p := &all[len(all)-1]
		for _, r := range part.Reads {
			p.Reads = append(p.Reads, txn.Read{Store: r.Store, Span: txn.Span{From: string(r.From), To: string(r.To)}})
		}
		for _, c := range part.Writes {
			p.Writes = append(p.Writes, txn.Write{Store: c.Store, Key: c.Key, Value: txn.Value{Data: string(c.Value), Found: !c.Missing}})
		}
		ended[part.Name] = !part.More
		return true
	})
	for _, p := range all {
		if ended[p.Name] {
			whole = append(whole, p)
		} else {
			w.Append(&api.Entry{Kind: &api.Entry_BranchEnd{BranchEnd: p.Name}})
		}
	}
	return whole
}
