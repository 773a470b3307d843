package schedule

import "slices"

// A serial order is view-equivalent to a schedule if each item has the same last
// writer and every read has the same source. It has the same final state, whatever
// the transactions compute, if that holds for the reads on which a last write depends.

// initial is the source of a read that no write precedes.
const initial = -1

// sources gives, for each read's place in s, the place of the write that it reads,
// and for each item the place of its last write.
func sources(s Schedule) (source []int, last map[string]int) {
	source, last = make([]int, len(s)), map[string]int{}
	for i, op := range s {
		source[i] = initial
		if op.Kind == Write {
			last[op.Item] = i
		} else if w, ok := last[op.Item]; ok {
			source[i] = w
		}
	}
	return source, last
}

func everyRead(s Schedule) []bool {
	reads := make([]bool, len(s))
	for i, op := range s {
		reads[i] = op.Kind == Read
	}
	return reads
}

// liveReads marks the reads that can affect the final state. A write may depend on
// anything that its transaction has read.
func liveReads(s Schedule) []bool {
	source, last := sources(s)
	reads, liveWrites, feeds := make([]bool, len(s)), make([]bool, len(s)), map[Txn]bool{}
	for i, op := range slices.Backward(s) {
		switch {
		case op.Kind == Write && (liveWrites[i] || last[op.Item] == i):
			feeds[op.Txn] = true
		case op.Kind == Read && feeds[op.Txn]:
			if reads[i] = true; source[i] != initial {
				liveWrites[source[i]] = true
			}
		}
	}
	return reads
}

// serialise looks for a serial order that keeps the last writes, and the sources
// of the marked reads.
func serialise(s Schedule, marked []bool, budget int) Verdict {
	type use struct {
		txn  Txn
		item string
	}
	type version struct {
		item  string
		write int
	}
	source, last := sources(s)
	nodes, items := map[Txn]*node{}, map[string]*item{}
	firstWrite, lastWrite := map[use]int{}, map[use]int{}
	for i, op := range s {
		if nodes[op.Txn] == nil {
			nodes[op.Txn] = &node{txn: op.Txn}
		}
		if op.Kind != Write {
			continue
		}
		u := use{op.Txn, op.Item}
		if _, again := firstWrite[u]; !again {
			if items[op.Item] == nil {
				items[op.Item] = &item{}
			}
			items[op.Item].unplacedWriters++
			firstWrite[u] = i
		}
		lastWrite[u] = i
	}

	sourceOf := map[use]int{}
	updater := map[version]Txn{} // who reads a version and then writes the item
	for i, op := range s {
		it, u := items[op.Item], use{op.Txn, op.Item}
		if !marked[i] || it == nil || source[i] != initial && s[source[i]].Txn == op.Txn {
			continue // any serial order gives it the same source
		}
		own, writes := firstWrite[u]
		if writes && own < i {
			return no("%v reads from %v, but in a serial order it would read its own write", op, s[source[i]].Txn)
		}
		if earlier, again := sourceOf[u]; again {
			if earlier != source[i] {
				return no("%v reads two different values of %s", op.Txn, op.Item)
			}
			continue
		}
		sourceOf[u] = source[i]
		if v := (version{op.Item, source[i]}); writes {
			if other, taken := updater[v]; taken {
				return no("%v and %v read the same value of %s and both write it: a lost update", other, op.Txn, op.Item)
			}
			updater[v] = op.Txn
		}
		r := read{item: it}
		if source[i] == initial {
			it.awaiting++
		} else {
			writer := s[source[i]].Txn
			if lastWrite[use{writer, op.Item}] != source[i] {
				return no("%v reads a value that %v goes on to overwrite", op, writer)
			}
			r.from = nodes[writer]
			r.from.feeds = append(r.from.feeds, it)
		}
		nodes[op.Txn].reads = append(nodes[op.Txn].reads, r)
		it.users = append(it.users, nodes[op.Txn])
	}
	for i, op := range s {
		if u := (use{op.Txn, op.Item}); op.Kind == Write && lastWrite[u] == i {
			from, reads := sourceOf[u]
			n, it := nodes[op.Txn], items[op.Item]
			n.writes = append(n.writes, write{item: it, reads: reads, readsInitial: from == initial, last: last[op.Item] == i})
			it.users = append(it.users, n)
		}
	}
	var sorted []*node
	for _, t := range s.Txns() {
		sorted = append(sorted, nodes[t])
	}
	return findOrder(sorted, budget)
}
