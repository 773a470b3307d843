package schedule

// recovery finds the first operation, if any, that breaks each of three rules.
// Recoverable: commit only after those whose writes you read. Cascadeless: read
// only committed writes. Strict: overwrite only committed writes, too.
func recovery(s Schedule) (recoverable, cascadeless, strict Verdict) {
	recoverable.Answer, cascadeless.Answer, strict.Answer = Yes, Yes, Yes
	breaks := func(v *Verdict, format string, args ...any) {
		if v.Answer == Yes {
			*v = no(format, args...)
		}
	}
	ended := map[Txn]Kind{}
	writes := map[string][]Op{}
	dirty := map[Txn][]Op{} // the uncommitted writes that each transaction has read
	for _, op := range s {
		switch op.Kind {
		case Commit:
			for _, w := range dirty[op.Txn] {
				if ended[w.Txn] != Commit {
					breaks(&recoverable, "%v commits, but it read %s from %v, which has not", op.Txn, w.Item, w.Txn)
				}
			}
			ended[op.Txn] = Commit
		case Abort:
			ended[op.Txn] = Abort
		case Read, Write:
			stack := writes[op.Item]
			for len(stack) > 0 && ended[stack[len(stack)-1].Txn] == Abort {
				stack = stack[:len(stack)-1]
			}
			if len(stack) > 0 {
				if w := stack[len(stack)-1]; w.Txn != op.Txn && ended[w.Txn] != Commit {
					breaks(&strict, "%v follows %v before %v has ended", op, w, w.Txn)
					if op.Kind == Read {
						breaks(&cascadeless, "%v reads from %v, which has not committed", op, w.Txn)
						dirty[op.Txn] = append(dirty[op.Txn], w)
					}
				}
			}
			if op.Kind == Write {
				stack = append(stack, op)
			}
			writes[op.Item] = stack
		}
	}
	return recoverable, cascadeless, strict
}
