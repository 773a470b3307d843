package journal

import (
	"iter"

	"github.com/tidwall/btree"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/txn"
)

const (
	// partBytes is the size past which a commit takes no more writes, and goes on in
	// another part.
	partBytes = 64 << 10
	partBits  = 16

	// HistoryBytes is how much of the latest commits is kept for watches, at least.
	// A write counts as its key and value, and writeOverhead for its place in memory.
	HistoryBytes  = 16 << 20
	writeOverhead = 192
)

// Data is the stores, and their latest commits.
type Data struct {
	*txn.Database
	// Position is that of the last commit.
	Position uint64
	// Managed says that a txn.Manager installs each commit before it is appended.
	Managed bool

	staged      []*api.Commit                  // the parts of a commit that is not yet whole
	history     btree.Map[uint64, *api.Commit] // parts, by position and then part
	historyCost int
	// historyBytes is about what history takes in the journal.
	historyBytes int
	oldest       weight // kept, since a large commit may be the oldest for long
}

type weight struct {
	position uint64
	cost     int
}

func newData() *Data { return &Data{Database: txn.NewDatabase()} }

// AppendCommit gives writes the next position, which it returns. The receipt, if
// there is one, belongs to lease, or with 0 to none.
func (w *Writer) AppendCommit(writes []txn.Write, lease uint64, receipt *api.Receipt) uint64 {
	position := w.Ledger.Data.Position + 1
	commit, size := &api.Commit{Position: position}, 0
	cells := make([]api.Cell, len(writes))
	for i, write := range writes {
		if size >= partBytes {
			commit.More = true
			w.Append(&api.Entry{Kind: &api.Entry_Commit{Commit: commit}})
			commit, size = &api.Commit{Position: position, Part: commit.Part + 1}, 0
		}
		cell := &cells[i]
		cell.Store, cell.Key, cell.Value, cell.Missing = write.Store, write.Key, []byte(write.Value.Data), !write.Value.Found
		commit.Writes = append(commit.Writes, cell)
		size += len(write.Store) + txn.Cost(write.Key, write.Value.Data)
	}
	if receipt != nil {
		commit.Receipt = &api.Receipt{Slot: receipt.Slot, Serial: receipt.Serial, Txn: receipt.Txn, Position: position}
	}
	w.Append(&api.Entry{Lease: lease, Kind: &api.Entry_Commit{Commit: commit}})
	return position
}

// ConfigOf is how the store that a request creates runs its transactions.
func ConfigOf(r *api.CreateStoreRequest) txn.Config {
	return txn.Config{Scheduler: txn.Scheduler(r.GetScheduler()), Recovery: txn.Recovery(r.GetRecovery()), Thomas: r.GetThomas()}
}

// applyData must cope with a journal that is read from the start of a checkpoint. An
// entry may then be about a store that is yet to be copied, or be a commit's later
// part. It can be passed over, since the rows that follow include what it did.
func (l *Ledger) applyData(e *api.Entry) {
	d := l.Data
	switch kind := e.Kind.(type) {
	case *api.Entry_Store:
		_ = d.Create(kind.Store.Name, ConfigOf(kind.Store)) // its writer has seen this succeed
		l.set(factKey{subject: store, name: kind.Store.Name}, e)
	case *api.Entry_Receipt:
		if key := receiptKey(e.Lease, kind.Receipt.Slot); kind.Receipt.Position == 0 {
			l.remove(key)
		} else {
			l.set(key, e)
		}
	case *api.Entry_Rows:
		d.Position = kind.Rows.Position
		if s := d.Store(kind.Rows.Store); s != nil {
			for i, key := range kind.Rows.Keys {
				// A standby has these already, and need not make garbage of them.
				if old, value := s.Get(key), kind.Rows.Values[i]; !old.Found || old.Data != string(value) {
					s.Install(key, txn.Some(string(value)))
				}
			}
		}
	case *api.Entry_Recap:
		d.remember(kind.Recap)
	case *api.Entry_Commit:
		d.commit(kind.Commit)
		if name := kind.Commit.Drops; name != "" {
			d.Drop(name)
			l.remove(factKey{subject: store, name: name})
		}
		if r := kind.Commit.Receipt; r != nil {
			l.set(receiptKey(e.Lease, r.Slot), &api.Entry{Lease: e.Lease, Kind: &api.Entry_Receipt{Receipt: r}})
		}
	}
}

func (d *Data) commit(part *api.Commit) {
	if part.Part == 0 {
		d.staged = d.staged[:0] // whoever wrote those was deposed before the last
	}
	if d.staged = append(d.staged, part); part.More {
		return
	}
	for _, part := range d.staged {
		d.remember(part)
		for _, w := range part.Writes {
			if s := d.Store(w.Store); !d.Managed && s != nil {
				s.Install(w.Key, txn.Value{Data: string(w.Value), Found: !w.Missing})
			}
		}
	}
	clear(d.staged)
	d.staged, d.Position = d.staged[:0], part.Position
}

func historyKey(part *api.Commit) uint64 { return part.Position<<partBits | uint64(part.Part) }

func sizeOf(part *api.Commit) (cost, bytes int) {
	for _, w := range part.Writes {
		bytes += len(w.Store) + len(w.Key) + len(w.Value)
	}
	return bytes + (1+len(part.Writes))*writeOverhead, bytes + (3+len(part.Writes))*10
}

// remember adds a part to the history, and forgets the oldest commits that can be
// spared. That depends only on what comes after them, so all servers keep the same.
func (d *Data) remember(part *api.Commit) {
	if _, known := d.history.Load(historyKey(part), part); known {
		return
	}
	if d.count(part, +1); part.Position <= d.oldest.position {
		d.oldest = weight{}
	}
	for d.historyCost > HistoryBytes {
		_, first, _ := d.history.Min()
		if d.oldest.position != first.Position {
			d.oldest = weight{position: first.Position}
			for part := first; part != nil; part = d.nextPart(part) {
				cost, _ := sizeOf(part)
				d.oldest.cost += cost
			}
		}
		if d.historyCost-d.oldest.cost < HistoryBytes {
			return
		}
		for ; first.Position == d.oldest.position; _, first, _ = d.history.Min() {
			d.history.PopMin()
			d.count(first, -1)
		}
	}
}

func (d *Data) nextPart(part *api.Commit) (next *api.Commit) {
	if part.More {
		next, _ = d.history.Get(historyKey(part) + 1)
	}
	return next
}

func (d *Data) count(part *api.Commit, sign int) {
	cost, bytes := sizeOf(part)
	d.historyCost += sign * cost
	d.historyBytes += sign * bytes
}

func (d *Data) parts(first, last uint64) iter.Seq[*api.Commit] {
	return func(yield func(*api.Commit) bool) {
		d.history.Ascend(first<<partBits, func(_ uint64, part *api.Commit) bool { return part.Position <= last && yield(part) })
	}
}

// Commits yields the parts of the commits after one position, up to another. It
// reports false if some of them are no longer kept.
func (d *Data) Commits(after, upTo uint64) (parts iter.Seq[*api.Commit], kept bool) {
	if after >= upTo {
		return func(func(*api.Commit) bool) {}, true
	}
	_, kept = d.history.Get((after + 1) << partBits)
	return d.parts(after+1, upTo), kept
}

func receiptKey(lease, slot uint64) factKey {
	return factKey{lease: lease, subject: receipt, number: slot}
}

// Receipt is the last commit of a slot of a lease, or nil.
func (l *Ledger) Receipt(lease, slot uint64) *api.Receipt {
	return l.get(receiptKey(lease, slot)).GetReceipt()
}

// LooseReceipts yields those that belong to no lease. The Ledger must not change meanwhile.
func (l *Ledger) LooseReceipts(yield func(*api.Receipt) bool) {
	l.facts.Ascend(fact{factKey: receiptKey(0, 0)}, func(f fact) bool {
		return f.lease == 0 && f.subject == receipt && yield(f.entry.GetReceipt())
	})
}

// dataCursor is how far a checkpoint has copied the history and then the stores.
type dataCursor struct {
	history, lastPosition uint64
	store, key            string
}

func (d *Data) newCursor() *dataCursor { return &dataCursor{lastPosition: d.Position} }

func (d *Data) checkpointBytes() int { return d.Bytes() + d.historyBytes }

// copy emits about budget bytes of a checkpoint, and reports whether that was the end.
func (d *Data) copy(c *dataCursor, budget int, emit func(*api.Entry)) (done bool) {
	d.history.Ascend(c.history, func(key uint64, part *api.Commit) bool {
		if part.Position > c.lastPosition || budget <= 0 {
			return false
		}
		emit(&api.Entry{Kind: &api.Entry_Recap{Recap: part}})
		c.history, budget = key+1, budget-part.SizeVT()
		return true
	})
	for _, s := range d.Stores() {
		if s.Name() > c.store {
			c.store, c.key = s.Name(), ""
		}
		for more := s.Name() == c.store; more; {
			if budget <= 0 {
				return false
			}
			var page []txn.Row
			if page, more = (txn.Page{Bytes: min(budget, partBytes)}).Take(s.Rows(txn.Span{From: c.key})); len(page) > 0 {
				rows := rowsOf(page)
				rows.Position, rows.Store = d.Position, s.Name()
				emit(&api.Entry{Kind: &api.Entry_Rows{Rows: rows}})
				c.key, budget = txn.Only(page[len(page)-1].Key).To, budget-rows.SizeVT()
			}
		}
	}
	if budget > 0 && d.Position > 0 {
		emit(&api.Entry{Kind: &api.Entry_Rows{Rows: &api.Rows{Position: d.Position}}}) // in case there was no row to say it
	}
	return budget > 0
}

func rowsOf(page []txn.Row) *api.Rows {
	rows := &api.Rows{Keys: make([]string, len(page)), Values: make([][]byte, len(page))}
	for i, row := range page {
		rows.Keys[i], rows.Values[i] = row.Key, []byte(row.Value)
	}
	return rows
}
