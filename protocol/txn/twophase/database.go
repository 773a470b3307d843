package twophase

import (
	"maps"
	"slices"

	"github.com/takt/takt/protocol"
)

// State is how far a branch has come in a [Database].
type State uint8

// The states of a branch.
const (
	Absent    State = iota // never begun, or rolled back
	Reading                // open, with nothing to commit
	Writing                // open
	Prepared               // in doubt
	Installed              // committed
)

func (s State) String() string {
	return [...]string{"absent", "reading", "writing", "prepared", "installed"}[s]
}

// Database stands for a participant in the simulator. It is no kinder than
// PostgreSQL: it keeps no note of an abort, so a Prepare that was overtaken by
// one still succeeds, and it acknowledges Finish for a branch it does not know.
type Database struct {
	Site     Site
	Branches map[Branch]State
}

// NewDatabase returns an empty database.
func NewDatabase(site Site) *Database { return &Database{Site: site, Branches: map[Branch]State{}} }

// Restart rolls back the open branches, as a crash does.
func (d *Database) Restart() {
	maps.DeleteFunc(d.Branches, func(_ Branch, s State) bool { return s == Reading || s == Writing })
}

// InDoubt lists the prepared branches.
func (d *Database) InDoubt() []Branch {
	var prepared []Branch
	for b, s := range d.Branches {
		if s == Prepared {
			prepared = append(prepared, b)
		}
	}
	slices.SortFunc(prepared, Branch.Compare)
	return prepared
}

// Receive implements [protocol.Machine].
func (d *Database) Receive(env protocol.Env[Message], from protocol.ID, m Message) {
	switch m := m.(type) {
	case Prepare:
		d.move(m.Branch, Writing, Prepared)
		env.Send(from, Vote{Branch: m.Branch, Yes: d.Branches[m.Branch] != Absent})
	case Finish:
		if m.Commit {
			d.move(m.Branch, Prepared, Installed)
		} else if d.Branches[m.Branch] == Prepared {
			delete(d.Branches, m.Branch)
		}
		env.Send(from, Finished{m.Branch})
	case CommitAlone:
		d.move(m.Branch, Writing, Installed)
		outcome := Aborted
		if d.Branches[m.Branch] == Installed {
			outcome = Committed
		}
		env.Send(from, Decided{Txn: m.Branch.Txn, Outcome: outcome})
	case List:
		env.Send(from, Listed{Horizon: m.Horizon, Site: d.Site, Branches: d.InDoubt()})
	}
}

func (d *Database) move(b Branch, from, to State) {
	if d.Branches[b] == from {
		d.Branches[b] = to
	}
}
