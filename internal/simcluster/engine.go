package simcluster

import (
	"errors"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol"
)

// Engine stands in for etcd. It loses nothing, but may fail, answer wrongly that it has
// failed, or act long after its caller has given up.
type Engine struct {
	ID protocol.ID
	// Faults is the chance of each of those three for an operation.
	Faults float64
	// Delay, if set, says how long an operation takes to land.
	Delay func(*journal.Op) time.Duration

	contents
	cluster *Cluster
	stale   contents // what a Peek sees
	heard   map[protocol.ID]time.Duration
}

type contents struct {
	head    journal.Head
	records []*api.Record
}

var errEngine = errors.New("the engine failed")

// Receive implements [protocol.Machine].
func (e *Engine) Receive(env Env, from protocol.ID, m Message) {
	if m.timer != nil {
		m.timer(env)
		return
	}
	c := e.cluster
	e.heard[from] = c.Now()
	land := func(env Env) {
		result := &journal.Result{Err: errEngine}
		if !c.Chance(e.Faults) {
			if outcome := e.perform(m.Op); !c.Chance(e.Faults) {
				result = outcome
			}
		}
		env.Send(from, Message{Stream: m.Stream, Result: result})
	}
	switch {
	case e.Delay != nil:
		after(env, e.Delay(m.Op), land)
	case c.Chance(e.Faults):
		after(env, c.Between(0, 3*opTimeout), land)
	default:
		land(env)
	}
}

func (e *Engine) perform(op *journal.Op) *journal.Result {
	switch op.Kind {
	case journal.Raise:
		applied := op.Head.Epoch > e.head.Epoch
		e.head.Epoch = max(e.head.Epoch, op.Head.Epoch)
		return &journal.Result{Applied: applied}
	case journal.Append:
		applied := op.Head == e.head
		if applied {
			e.head.Number = op.Record.Number
			e.records = append(e.after(max(op.TrimBelow, 1)-1), op.Record)
		}
		return &journal.Result{Applied: applied, Head: e.head}
	case journal.Peek:
		if e.cluster.Chance(0.5) {
			e.stale = e.contents
		}
		return e.stale.read(op)
	}
	return e.read(op)
}

func (c contents) read(op *journal.Op) *journal.Result {
	const page = 16
	records := c.after(op.Head.Number)
	return &journal.Result{Head: c.head, Records: records[:min(len(records), page)]}
}

func (c contents) after(number uint64) []*api.Record {
	i, _ := slices.BinarySearchFunc(c.records, number+1, func(r *api.Record, n uint64) int { return int(int64(r.Number - n)) })
	return c.records[i:]
}

// Backup is the journal as it stands.
func (e *Engine) Backup() []*api.Record { return slices.Clone(e.records) }

// Restore replaces the journal, as `takt restore` does. The servers must be down.
func (e *Engine) Restore(backup []*api.Record) (err error) {
	e.contents = contents{}
	e.records, _, err = journal.Restore(backup, e.cluster.config.MaxTTL)
	for _, record := range e.records {
		e.head = e.head.After(record)
	}
	e.stale = e.contents
	return err
}
