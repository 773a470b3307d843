package sim

import (
	"time"

	"github.com/takt/takt/protocol"
)

// item is something due to happen: a message, a timer or an operation.
type item[M any] struct {
	from, to protocol.ID
	life     int // for what a process asks of itself: the life that asked
	number   int // for a message between processes: its Event.Number
	message  M
	op       func(protocol.Env[M])
}

// agenda is a priority queue of items, first in first out at equal times. It is
// the simulator's inner loop, so the heap holds small keys and the items stay put.
type agenda[M any] struct {
	heap  []due
	items []item[M]
	free  []int32
	added uint64
}

type due struct {
	at    time.Duration
	order uint64
	slot  int32
}

func (a due) before(b due) bool { return a.at < b.at || a.at == b.at && a.order < b.order }

func (a *agenda[M]) empty() bool            { return len(a.heap) == 0 }
func (a *agenda[M]) soonest() time.Duration { return a.heap[0].at }

// add returns the place of a new item, all of which the caller must set.
func (a *agenda[M]) add(at time.Duration) *item[M] {
	a.added++
	d := due{at: at, order: a.added}
	if n := len(a.free); n > 0 {
		d.slot, a.free = a.free[n-1], a.free[:n-1]
	} else {
		d.slot, a.items = int32(len(a.items)), append(a.items, item[M]{})
	}
	i := len(a.heap)
	a.heap = append(a.heap, d)
	for ; i > 0 && d.before(a.heap[(i-1)/2]); i = (i - 1) / 2 {
		a.heap[i] = a.heap[(i-1)/2]
	}
	a.heap[i] = d
	return &a.items[d.slot]
}

// take removes the first item, which stays in its slot until that is recycled.
func (a *agenda[M]) take() due {
	first, n := a.heap[0], len(a.heap)-1
	last, i := a.heap[n], 0
	for c := 1; c < n; c = 2*i + 1 {
		if c+1 < n && a.heap[c+1].before(a.heap[c]) {
			c++
		}
		if !a.heap[c].before(last) {
			break
		}
		a.heap[i], i = a.heap[c], c
	}
	a.heap[i] = last
	a.heap = a.heap[:n]
	return first
}

func (a *agenda[M]) recycle(slot int32) { a.free = append(a.free, slot) }
