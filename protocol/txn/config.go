package txn

import (
	"cmp"
	"slices"
)

// Scheduler names a way to keep concurrent transactions serializable.
type Scheduler string

// The schedulers.
const (
	// Strict2PL locks what a transaction uses, and keeps the locks until it ends.
	Strict2PL Scheduler = "strict-2pl"
	// Basic2PL also lets a transaction give locks back early; see [Txn.Release].
	Basic2PL Scheduler = "2pl"
	// Timestamp orders transactions by when they first used the store, and aborts
	// one that comes too late for that order.
	Timestamp Scheduler = "timestamp"
	// Optimistic lets a transaction run freely, and aborts it if what it read has changed.
	Optimistic Scheduler = "optimistic"
)

// Schedulers lists them all, the default first.
func Schedulers() []Scheduler { return []Scheduler{Strict2PL, Basic2PL, Timestamp, Optimistic} }

// Recovery names a way to undo a transaction's writes.
type Recovery string

// The ways to undo.
const (
	// Workspace keeps writes private until the commit. An abort discards them.
	Workspace Recovery = "workspace"
	// Log writes in place, after noting the old and new values. An abort replays
	// the notes backwards.
	Log Recovery = "log"
)

// Config says how a store runs its transactions.
type Config struct {
	Scheduler Scheduler // Strict2PL if empty
	Recovery  Recovery  // if empty, Log for Basic2PL and Workspace for the others
	// Thomas makes Timestamp skip a write that a younger commit has made obsolete,
	// instead of aborting the writer.
	Thomas bool
}

// Complete fills in the defaults, or says why no store can work that way.
func (c Config) Complete() (Config, error) {
	c.Scheduler = cmp.Or(c.Scheduler, Strict2PL)
	if c.Recovery == "" && c.Scheduler == Basic2PL {
		c.Recovery = Log // without it there is no early write for others to use
	}
	c.Recovery = cmp.Or(c.Recovery, Workspace)
	switch {
	case !slices.Contains(Schedulers(), c.Scheduler):
		return c, refuse(ErrInvalid, "there is no scheduler %q; choose strict-2pl, 2pl, timestamp or optimistic", c.Scheduler)
	case c.Recovery != Workspace && c.Recovery != Log:
		return c, refuse(ErrInvalid, "there is no recovery %q; choose workspace or log", c.Recovery)
	case c.Scheduler == Optimistic && c.Recovery == Log:
		return c, refuse(ErrInvalid, "the optimistic scheduler cannot change data in place, since nothing would keep others from reading it; choose the recovery workspace")
	case c.Thomas && c.Scheduler != Timestamp:
		return c, refuse(ErrInvalid, "only the timestamp scheduler has Thomas's rule")
	}
	return c, nil
}
