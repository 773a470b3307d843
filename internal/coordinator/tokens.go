package coordinator

import (
	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
)

// tokens is the one counter behind fencing tokens, places in queues and versions
// of holder lists. It counts in memory, under a ceiling that the journal has.
type tokens struct {
	log       *journal.Writer
	last      uint64
	inherited uint64 // no earlier coordinator issued a higher one
	ceiling   uint64
	durable   uint64           // the highest ceiling that has been written
	raisedAt  journal.Position // of the ceiling's entry
}

const (
	reserve = 1 << 20
	// A wall clock past the year 2112 is broken, and must not use up the tokens below 2^53.
	saneWall = 1 << 52
)

func (k *tokens) start(log *journal.Writer, wall int64) {
	k.log, k.inherited = log, log.Ledger.Ceiling()
	k.last = k.inherited
	k.floor(wall)
}

// floor moves the counter up to the wall clock, so that tokens go on rising even
// if the journal was lost or rewound.
func (k *tokens) floor(wall int64) {
	if 0 < wall && wall < saneWall {
		k.last = max(k.last, uint64(wall))
	}
	k.raise()
}

func (k *tokens) raise() {
	ceiling := k.last + reserve
	k.ceiling = ceiling
	k.raisedAt = k.log.Append(&api.Entry{Kind: &api.Entry_Ceiling{Ceiling: ceiling}})
	k.log.WhenDurable(func() { k.durable = ceiling })
}

// next issues a number, which nobody may be told before the position is durable.
func (k *tokens) next() (uint64, journal.Position) {
	if k.last++; k.last+reserve/2 > k.ceiling {
		k.raise()
	}
	if k.last > k.durable {
		return k.last, k.raisedAt
	}
	return k.last, 0
}
