package journal

// Follower reads the journal into a Ledger and, when its server is nominated,
// takes over: it raises the epoch, which stops the last writer, and then reads
// whatever that one had still written.
type Follower struct {
	Ledger *Ledger

	seen     uint64 // the highest epoch that a read has shown
	raised   uint64 // the epoch that this server has raised and not lost, or 0
	caughtUp bool
	whole    bool
}

// NewFollower starts from nothing.
func NewFollower() *Follower { return &Follower{Ledger: newLedger()} }

// Next is the operation that takes the follower further.
func (f *Follower) Next(nominated bool) Op {
	switch {
	case !nominated:
		f.raised = 0
		return Op{Kind: Peek, Head: Head{Number: f.Ledger.Number}}
	case f.caughtUp && f.raised == 0:
		return Op{Kind: Raise, Head: Head{Epoch: f.seen + 1}}
	}
	return Op{Kind: Read, Head: Head{Number: f.Ledger.Number}}
}

// Settle takes in the result of op. If the takeover is complete it returns the
// Writer that succeeds f. An error says that the journal cannot be read.
func (f *Follower) Settle(op Op, result *Result) (*Writer, error) {
	f.caughtUp = false
	if result.Err != nil {
		return nil, nil
	}
	if op.Kind == Raise {
		// Only a success that was seen counts. Another server may have asked for the same epoch.
		if result.Applied {
			f.raised = op.Head.Epoch
		}
		return nil, nil
	}
	for _, record := range result.Records {
		if record.Number != f.Ledger.Number+1 {
			// A checkpoint has trimmed what came next. What is left is complete without it.
			f.Ledger, f.whole = newLedger(), false
		}
		if err := f.Ledger.applyRecord(record); err != nil {
			return nil, err
		}
	}
	f.seen = max(f.seen, result.Head.Epoch)
	f.caughtUp = f.Ledger.Number >= result.Head.Number
	f.whole = f.whole || f.Ledger.Number == result.Head.Number
	if result.Head.Epoch != f.raised {
		f.raised = 0
	}
	if f.raised != 0 && f.caughtUp {
		return newWriter(f.raised, f.Ledger), nil
	}
	return nil, nil
}

// CaughtUp reports whether the last operation was a read that reached the end.
func (f *Follower) CaughtUp() bool { return f.caughtUp }

// Whole reports whether the Ledger is the state as of its Number. It is not while
// a trimmed journal is being read from its middle.
func (f *Follower) Whole() bool { return f.whole }
