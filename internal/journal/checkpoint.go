package journal

import "github.com/takt/takt/api"

// A checkpoint is the live state, appended to the journal again a slice at a time
// among the ordinary entries. Once it is complete, the records from its start on
// add up to the whole state, and the write that says so deletes the earlier ones.
// So it stalls nothing, has no format of its own, and can be abandoned anywhere.
type checkpoint struct {
	start uint64 // its first record, or 0 if none is under way
	next  factKey
	data  *dataCursor // once the facts have been copied
	ended Position    // of the entry that completed the last one
}

const (
	sliceBytes      = 64 << 10
	checkpointBytes = 8 << 20 // the least that is written between checkpoints
)

func (w *Writer) advanceCheckpoint() {
	c, l := &w.checkpoint, w.Ledger
	if c.start == 0 {
		if !w.Durable(c.ended) || !w.checkpointDue() {
			w.appendedBytes = 0
			return
		}
		*c = checkpoint{start: l.Number + 1}
	}
	// Keeping pace with the other entries bounds how much they add meanwhile.
	budget := sliceBytes + w.appendedBytes
	w.appendedBytes = 0
	if c.data == nil && w.copyFacts(budget) {
		c.data = l.Data.newCursor()
	}
	if c.data != nil && l.Data.copy(c.data, budget, func(e *api.Entry) { w.queue(e) }) {
		*c = checkpoint{ended: w.queue(&api.Entry{Kind: &api.Entry_Checkpoint{Checkpoint: c.start}})}
	}
}

func (w *Writer) copyFacts(budget int) (done bool) {
	c := &w.checkpoint
	copied, more := 0, false
	w.Ledger.facts.Ascend(fact{factKey: c.next}, func(f fact) bool {
		if more = copied >= budget; more {
			c.next = f.factKey
			return false
		}
		e := f.whole()
		w.queue(e)
		copied += e.SizeVT()
		return true
	})
	return !more
}

// checkpointDue waits until more has been written than a checkpoint would copy,
// which bounds its cost to a constant share of all writing.
func (w *Writer) checkpointDue() bool {
	l := w.Ledger
	const recordOverhead = 256 // about what an engine spends on a record of any size
	written := l.bytesSince + l.recordsSince*recordOverhead
	return written >= uint64(l.liveBytes+l.Data.checkpointBytes()) && (l.recordsSince >= w.CheckpointAfter || l.bytesSince >= checkpointBytes)
}
