package transact

import "context"

// Participant is something other than this cluster's stores that can take part in
// a transaction. It must be comparable.
type Participant interface {
	// Begin opens a branch of a transaction.
	Begin(ctx context.Context) (Branch, error)
	// Conflict reports whether err is, or wraps, an error of the participant's that
	// running the transaction again may cure.
	Conflict(err error) bool
}

// Branch is one participant's share of a transaction. Its methods are called one
// at a time.
type Branch interface {
	// Site says where the branch is, and on whose behalf.
	Site() Site

	// Nest begins a nested transaction, and Unnest ends the innermost.
	Nest(ctx context.Context) error
	Unnest(ctx context.Context, keep bool) error

	// ReadOnly reports whether the branch need not be prepared: it has written
	// nothing, and nothing can stop its commit.
	ReadOnly(ctx context.Context) (bool, error)
	// Commit commits a branch that was not prepared. An error that leaves the
	// outcome open must wrap takt.ErrUnknown.
	Commit(ctx context.Context) error
	// Prepare makes sure, even across a crash, that the branch can still go either
	// way. The name is printable ASCII with no quote or backslash.
	Prepare(ctx context.Context, name string) error
	// Finish commits or rolls back whatever is prepared under name. If nothing is,
	// it succeeds.
	Finish(ctx context.Context, name string, commit bool) error
	// Close rolls back a branch that is neither committed nor prepared, and frees
	// its resources. It is always called, and last.
	Close(ctx context.Context)
}

// Site describes a place where branches are prepared.
type Site struct {
	ID   string // the same for all who reach the place, by whatever address
	Name string // for messages; it holds no secret
	Role string // the account that owns the branch, if the place has accounts
}
