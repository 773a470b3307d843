package journal

import (
	"cmp"
	"fmt"
	"iter"

	"github.com/tidwall/btree"

	"github.com/takt/takt/api"
)

// Ledger is what the journal adds up to: the last entry about each thing that
// still exists.
type Ledger struct {
	// Number is the last record that is known to be durable.
	Number uint64
	// Data is the stores, which are too large to be kept as entries.
	Data *Data

	facts     *btree.BTreeG[fact]
	liveBytes int

	recordsSince, bytesSince uint64 // the last checkpoint was completed
}

type fact struct {
	factKey
	entry *api.Entry // nil for a claim: there may be millions, and its key says it all
}

// whole is the entry of any fact.
func (f fact) whole() *api.Entry {
	if !f.isClaim() {
		return f.entry
	}
	claim := &api.Claim{Space: api.Space(f.number), Name: f.name, Family: f.subject == familyClaim}
	return &api.Entry{Lease: f.lease, Kind: &api.Entry_Claim{Claim: claim}}
}

func (k factKey) isClaim() bool { return k.subject == nameClaim || k.subject == familyClaim }

// factKey is what an entry is about. A lease's facts sort together, its opening first.
type factKey struct {
	lease   uint64 // 0 for what belongs to no lease
	subject subject
	number  uint64
	name    string
}

type subject uint8

const (
	takeover subject = iota
	ceiling
	quarantine
	run
	era
	decision
	branchPart
	store
	opening
	nameClaim
	familyClaim
	kept
	eviction
	receipt
)

func (f fact) less(other fact) bool {
	switch {
	case f.lease != other.lease:
		return f.lease < other.lease
	case f.subject != other.subject:
		return f.subject < other.subject
	case f.number != other.number:
		return f.number < other.number
	}
	return f.name < other.name
}

// newLedger returns the state of an empty journal.
func newLedger() *Ledger {
	return &Ledger{Data: newData(), facts: btree.NewBTreeGOptions(fact.less, btree.Options{NoLocks: true})}
}

func (l *Ledger) applyRecord(record *api.Record) error {
	if record.Format > Format {
		return fmt.Errorf("the journal has format %d, and this takt reads up to format %d: run a newer takt", record.Format, Format)
	}
	for _, e := range record.Entries {
		l.apply(e)
	}
	l.count(record)
	return nil
}

func (l *Ledger) count(record *api.Record) {
	l.Number = record.Number
	l.recordsSince++
	for _, e := range record.Entries {
		l.bytesSince += uint64(e.SizeVT())
		if e.GetCheckpoint() != 0 {
			l.recordsSince, l.bytesSince = 0, 0
		}
	}
}

func (l *Ledger) apply(e *api.Entry) {
	switch kind := e.Kind.(type) {
	case *api.Entry_Takeover:
		l.set(factKey{subject: takeover}, e)
	case *api.Entry_Ceiling:
		l.set(factKey{subject: ceiling}, e)
	case *api.Entry_QuarantineNs:
		l.set(factKey{subject: quarantine}, e)
	case *api.Entry_Run:
		if key := (factKey{subject: run, name: kind.Run.Name}); kind.Run.UntilUnixUs == 0 {
			l.remove(key)
		} else {
			l.set(key, e)
		}
	case *api.Entry_Commit, *api.Entry_Store, *api.Entry_Receipt, *api.Entry_Rows, *api.Entry_Recap:
		l.applyData(e)
	case *api.Entry_Era:
		l.set(factKey{subject: era}, e)
	case *api.Entry_Decision:
		l.set(decisionKey(kind.Decision.Txn), e)
	case *api.Entry_Forget:
		l.remove(decisionKey(kind.Forget))
	case *api.Entry_BranchPart:
		l.set(branchKey(kind.BranchPart.Name, kind.BranchPart.Part), e)
	case *api.Entry_BranchEnd:
		l.removeBranch(kind.BranchEnd)
	case *api.Entry_Open:
		l.set(factKey{lease: e.Lease, subject: opening}, e)
	case *api.Entry_End:
		l.removeLease(e.Lease)
	case *api.Entry_Claim:
		l.set(claimKey(e.Lease, kind.Claim), e)
	case *api.Entry_Lapse:
		l.remove(claimKey(e.Lease, kind.Lapse))
	case *api.Entry_Keep:
		l.set(factKey{lease: e.Lease, subject: kept, number: e.Request}, e)
	case *api.Entry_Evict:
		l.set(factKey{lease: e.Lease, subject: eviction, number: e.Request}, e)
	case *api.Entry_Drop:
		l.remove(factKey{lease: e.Lease, subject: kept, number: e.Request})
		l.remove(factKey{lease: e.Lease, subject: eviction, number: e.Request})
	}
}

func claimKey(lease uint64, c *api.Claim) factKey {
	key := factKey{lease: lease, subject: nameClaim, number: uint64(c.Space), name: c.Name}
	if c.Family {
		key.subject = familyClaim
	}
	return key
}

func (l *Ledger) set(key factKey, e *api.Entry) {
	f := fact{key, e}
	if key.isClaim() {
		f.entry = nil
	}
	old, _ := l.facts.Set(f)
	l.liveBytes += e.SizeVT() - old.whole().SizeVT()
}

func (l *Ledger) remove(key factKey) {
	old, _ := l.facts.Delete(fact{factKey: key})
	l.liveBytes -= old.whole().SizeVT()
}

func (l *Ledger) removeLease(lease uint64) {
	var keys []factKey
	l.facts.Ascend(fact{factKey: factKey{lease: lease}}, func(f fact) bool {
		if f.lease == lease {
			keys = append(keys, f.factKey)
		}
		return f.lease == lease
	})
	for _, key := range keys {
		l.remove(key)
	}
}

func (l *Ledger) get(key factKey) *api.Entry {
	f, _ := l.facts.Get(fact{factKey: key})
	return f.entry
}

// Takeover is the last coordinator's announcement of itself, or nil.
func (l *Ledger) Takeover() *api.Takeover { return l.get(factKey{subject: takeover}).GetTakeover() }

// Ceiling is at least as high as every token that has been issued.
func (l *Ledger) Ceiling() uint64 { return l.get(factKey{subject: ceiling}).GetCeiling() }

// QuarantineNs is how long a restored service has yet to wait before it grants.
func (l *Ledger) QuarantineNs() int64 { return l.get(factKey{subject: quarantine}).GetQuarantineNs() }

// Run is the entry of the last periodic grant of name, or nil.
func (l *Ledger) Run(name string) *api.Entry { return l.get(factKey{subject: run, name: name}) }

// Runs yields the entries of periodic grants. The Ledger must not change meanwhile.
func (l *Ledger) Runs() iter.Seq[*api.Entry] {
	return func(yield func(*api.Entry) bool) {
		l.facts.Ascend(fact{factKey: factKey{subject: run}}, func(f fact) bool {
			return f.lease == 0 && f.subject == run && yield(f.entry)
		})
	}
}

// Leases yields each lease's opening, followed by its kept requests and evictions.
// The Ledger must not change meanwhile.
func (l *Ledger) Leases() iter.Seq[*api.Entry] {
	return func(yield func(*api.Entry) bool) {
		l.facts.Ascend(fact{factKey: factKey{lease: 1}}, func(f fact) bool { return f.isClaim() || yield(f.entry) })
	}
}

// Claim is an [api.Claim] that costs no allocation.
type Claim struct {
	Space  uint32
	Name   string
	Family bool
}

// Claims yields the claims of a lease. The Ledger must not change meanwhile.
func (l *Ledger) Claims(lease uint64) iter.Seq[Claim] {
	return func(yield func(Claim) bool) {
		l.facts.Ascend(fact{factKey: factKey{lease: lease, subject: nameClaim}}, func(f fact) bool {
			return f.lease == lease && f.isClaim() && yield(Claim{uint32(f.number), f.name, f.subject == familyClaim})
		})
	}
}

// TTLsNs are the shortest and the longest life of any lease, or 0 if there is none.
func (l *Ledger) TTLsNs() (shortest, longest int64) {
	facts := l.facts.Iter()
	defer facts.Release()
	for next := uint64(1); next != 0 && facts.Seek(fact{factKey: factKey{lease: next}}); next = facts.Item().lease + 1 {
		if ttl := facts.Item().entry.GetOpen().GetTtlNs(); ttl > 0 {
			shortest, longest = min(cmp.Or(shortest, ttl), ttl), max(longest, ttl)
		}
	}
	return shortest, longest
}
