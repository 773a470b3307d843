package twophase

import "fmt"

// Message is any message of the protocol.
type Message interface{ String() string }

// From a client or the coordinator to a participant, and back.
type (
	// Prepare asks for a [Vote].
	Prepare struct{ Branch Branch }

	// Vote answers Prepare. Yes is a promise that outlives a crash: the branch
	// can commit, and it waits to be told. A reader promises nothing; its Yes
	// says that what it read still stands.
	Vote struct {
		Branch Branch
		Yes    bool
	}

	// Finish commits a prepared branch, or rolls back a branch in any state.
	Finish struct {
		Branch Branch
		Commit bool
	}

	// Finished answers Finish: the branch is not prepared, or no longer.
	Finished struct{ Branch Branch }

	// CommitAlone tells the only writer to commit without preparing. It answers
	// with [Decided].
	CommitAlone struct{ Branch Branch }

	// List asks a site for its prepared branches.
	List struct {
		Horizon uint64 // eras before this one were closed when List was sent
	}

	// Listed answers List.
	Listed struct {
		Horizon  uint64 // as asked
		Site     Site
		Branches []Branch
	}
)

// From a client to the coordinator, and back.
type (
	// Propose asks for a decision, which stands only if it is the first.
	Propose struct {
		Txn    Txn
		Commit bool
		Sites  []Site // for a commit, where its branches are prepared
	}

	// Decided answers Propose. The outcome is Unknown if it has been forgotten.
	Decided struct {
		Txn     Txn
		Outcome Outcome
	}

	// Done says that every branch has committed and the client knows it.
	Done struct{ Txn Txn }
)

// Tick is the timer of the client and of the coordinator.
type Tick struct{}

func (Prepare) String() string     { return "PREPARE" }
func (m Vote) String() string      { return either(m.Yes, "YES", "NO") }
func (m Finish) String() string    { return either(m.Commit, "COMMIT", "ROLLBACK") }
func (Finished) String() string    { return "FINISHED" }
func (CommitAlone) String() string { return "COMMIT ALONE" }
func (List) String() string        { return "LIST" }
func (m Listed) String() string    { return fmt.Sprint("IN DOUBT ", len(m.Branches)) }
func (m Propose) String() string   { return either(m.Commit, "PROPOSE commit", "PROPOSE abort") }
func (m Decided) String() string   { return "DECIDED " + m.Outcome.String() }
func (Done) String() string        { return "DONE" }
func (Tick) String() string        { return "tick" }

func either(first bool, a, b string) string {
	if first {
		return a
	}
	return b
}
