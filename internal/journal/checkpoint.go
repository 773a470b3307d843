package journal

import "github.com/takt/takt/api"

// A checkpoint is the live state, appended to the journal again a slice at a time
// among the ordinary entries. Once it is complete, the records from its start on
// add up to the whole state, and the write that says so deletes the earlier ones.
// So it stalls nothing, has no format of its own, and can be abandoned anywhere.
type checkpoint struct {
	start uint64 // its first record, or 0 if none is under way
	next  factKey
	ended Position // of the entry that completed the last one
}

const (
	sliceBytes      = 64 << 10
	checkpointBytes = 8 << 20 // the least that is written between checkpoints
)

func (w *Writer) advanceCheckpoint() {
	c, l := &w.checkpoint, w.Ledger
	if c.start == 0 {
		if !w.Durable(c.ended) || !w.checkpointDue() {
			return
		}
		*c = checkpoint{start: l.Number + 1}
	}
	copied, more := 0, false
	l.facts.Ascend(fact{factKey: c.next}, func(f fact) bool {
		if more = copied >= sliceBytes; more {
			c.next = f.factKey
			return false
		}
		w.queue(f.entry)
		copied += f.entry.SizeVT()
		return true
	})
	if !more {
		*c = checkpoint{ended: w.queue(&api.Entry{Kind: &api.Entry_Checkpoint{Checkpoint: c.start}})}
	}
}

// checkpointDue waits until more has been written than a checkpoint would copy,
// which bounds its cost to a constant share of all writing.
func (w *Writer) checkpointDue() bool {
	l := w.Ledger
	const recordOverhead = 256 // about what an engine spends on a record of any size
	written := l.bytesSince + l.recordsSince*recordOverhead
	return written >= uint64(l.liveBytes) && (l.recordsSince >= w.CheckpointAfter || l.bytesSince >= checkpointBytes)
}
