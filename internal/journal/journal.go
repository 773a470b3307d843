// Package journal is the service's durable memory: a sequence of records that
// one server at a time may extend, and the state that they add up to.
//
// Nothing here does I/O. A [Follower] or a [Writer] says which [Op] it wants
// next, and its host has an engine perform it: etcd, or the simulator's.
package journal

import "github.com/takt/takt/api"

// Format is the version of the records that this code writes, and the highest
// that it reads.
const Format = 1

// Head is all that an engine compares: who may write, and what comes next.
type Head struct {
	Epoch  uint64
	Number uint64 // of the last record
}

// After is the head of a journal that has h's records and then this one.
func (h Head) After(record *api.Record) Head {
	for _, e := range record.Entries {
		h.Epoch = max(h.Epoch, e.GetTakeover().GetEpoch())
	}
	return Head{h.Epoch, record.Number}
}

// Op is one atomic operation of an engine. Each gets exactly one [Result].
type Op struct {
	Kind Kind
	// Head is, for Read, the number after which records are wanted; for Raise, the
	// new epoch; for Append, what the engine's head must be.
	Head   Head
	Record *api.Record // for Append
	// TrimBelow makes an Append also delete the records with lower numbers.
	TrimBelow uint64
}

// Kind is the sort of an Op.
type Kind uint8

// The kinds of Op.
const (
	// Read returns the head and some of the next records, through the quorum.
	Read Kind = iota
	// Peek is a Read that may be out of date.
	Peek
	// Raise sets the epoch, if that makes it higher.
	Raise
	// Append adds a record.
	Append
)

// Result is an engine's answer.
type Result struct {
	// Err says that the outcome is unknown: a write may have landed, or may yet.
	Err     error
	Applied bool // whether a Raise or an Append met its condition
	Head    Head // after a Read, a Peek or an Append
	Records []*api.Record
}
