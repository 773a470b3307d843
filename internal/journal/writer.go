package journal

import "github.com/takt/takt/api"

// recordBytes is the size past which a record takes no more entries. It is small because
// etcd keeps its last few hundred in memory. A long backlog goes in larger ones, which
// with the largest entry on top still stay below etcd's default limit of 1.5 MiB.
const (
	recordBytes      = 128 << 10
	largeRecordBytes = 512 << 10
	longBacklog      = 4 << 20
)

// Position counts the entries that one Writer has been given.
type Position uint64

// Writer extends the journal for as long as its epoch lasts. One operation is in
// flight at a time, and all that is appended meanwhile goes out in the next.
type Writer struct {
	// Ledger has every entry that was appended, durable or not.
	Ledger *Ledger
	Epoch  uint64
	// CheckpointAfter is the least number of records between checkpoints.
	CheckpointAfter uint64

	pending      []*api.Entry
	pendingBytes int
	end, durable Position
	unsettled    *Op // an Append that has no definite result yet
	checkpoint   checkpoint
	// appendedBytes is what Append has been given since the checkpoint last advanced.
	appendedBytes int

	// A round is an operation. One that succeeds shows that the epoch still stood
	// at some moment after the round began.
	begun, confirmed uint64
	wanted           uint64 // the round that somebody is in a hurry for

	onDurable, onConfirmed, onChecked []barrier
}

type barrier struct {
	position Position
	round    uint64
	then     func()
}

func newWriter(epoch uint64, ledger *Ledger) *Writer {
	return &Writer{Ledger: ledger, Epoch: epoch, CheckpointAfter: 10_000}
}

// Append applies e to the Ledger at once, and queues it for the engine. Nobody
// may change e afterwards.
func (w *Writer) Append(e *api.Entry) Position {
	w.Ledger.apply(e)
	before := w.pendingBytes
	position := w.queue(e)
	w.appendedBytes += w.pendingBytes - before
	return position
}

func (w *Writer) queue(e *api.Entry) Position {
	w.pending = append(w.pending, e)
	w.pendingBytes += e.SizeVT()
	w.end++
	return w.end
}

// Durable reports whether the entries up to p have been written.
func (w *Writer) Durable(p Position) bool { return p <= w.durable }

// Backlog is the size in bytes of the entries that wait for a record.
func (w *Writer) Backlog() int { return w.pendingBytes }

// RecordReady reports whether waiting would add nothing to the next record.
func (w *Writer) RecordReady() bool { return w.unsettled != nil || w.pendingBytes >= recordBytes }

// WhenDurable calls then once all that has been appended is durable, which may be
// at once.
func (w *Writer) WhenDurable(then func()) {
	if w.Durable(w.end) && len(w.onDurable) == 0 {
		then()
		return
	}
	w.onDurable = append(w.onDurable, barrier{position: w.end, then: then})
}

// WhenConfirmed calls then once all that has been appended is durable, and a round
// that began after this call has found the epoch unchanged. What was true of the
// coordinator's tables at the time of the call was then true of the service.
func (w *Writer) WhenConfirmed(then func()) {
	w.onConfirmed = append(w.onConfirmed, barrier{position: w.end, round: w.begun + 1, then: then})
	w.Confirm()
}

// WhenChecked calls then once a round that began after this call has found the epoch
// unchanged. It neither asks for that round, nor waits for a backlog of entries.
func (w *Writer) WhenChecked(then func()) {
	w.onChecked = append(w.onChecked, barrier{round: w.begun + 1, then: then})
}

// Confirm asks for a round, even if there is nothing to write.
func (w *Writer) Confirm() { w.wanted = w.begun + 1 }

// Next is the operation to perform, if any. It must be settled before the next call.
func (w *Writer) Next() (op Op, ok bool) {
	if w.unsettled == nil {
		w.advanceCheckpoint()
		if len(w.pending) > 0 {
			w.unsettled = w.seal()
		}
	}
	switch {
	case w.unsettled != nil:
		// After an error this is the same write again: a read could not tell whether
		// the first attempt is yet to land.
		op = *w.unsettled
	case w.wanted > w.confirmed:
		op = Op{Kind: Read, Head: Head{Number: w.Ledger.Number}}
	default:
		return Op{}, false
	}
	w.begun++
	return op, true
}

func (w *Writer) seal() *Op {
	op := &Op{Kind: Append, Head: Head{w.Epoch, w.Ledger.Number}}
	n, size, limit := 0, 0, recordBytes
	if w.pendingBytes > longBacklog {
		limit = largeRecordBytes
	}
	for ; n < len(w.pending) && (size < limit || inseparable(w.pending[n-1], w.pending[n])); n++ {
		size += w.pending[n].SizeVT()
		op.TrimBelow = max(op.TrimBelow, w.pending[n].GetCheckpoint())
	}
	op.Record = &api.Record{Format: Format, Number: w.Ledger.Number + 1, Entries: w.pending[:n:n]}
	w.pending, w.pendingBytes = w.pending[n:], w.pendingBytes-size
	if len(w.pending) == 0 {
		w.pending = nil
	}
	return op
}

// Settle takes in the result of op, and runs what waited for it. It reports false
// if the epoch is over; the Writer and its Ledger are then of no more use.
func (w *Writer) Settle(op Op, result *Result) bool {
	switch {
	case result.Err != nil:
		return true
	case result.Head.Epoch != w.Epoch:
		return false
	case op.Kind == Append && result.Head.Number != op.Record.Number:
		return false // only an engine that was tampered with can say this
	case op.Kind == Append:
		w.unsettled = nil
		w.durable += Position(len(op.Record.Entries))
		w.Ledger.count(op.Record)
	}
	w.confirmed = w.begun
	w.release(&w.onDurable)
	w.release(&w.onConfirmed)
	w.release(&w.onChecked)
	return true
}

func (w *Writer) release(barriers *[]barrier) {
	for len(*barriers) > 0 {
		first := (*barriers)[0]
		if !w.Durable(first.position) || first.round > w.confirmed {
			return
		}
		(*barriers)[0], *barriers = barrier{}, (*barriers)[1:]
		first.then()
	}
}
