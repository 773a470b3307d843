package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/takt/takt"
)

// FenceTable creates the table that [Fence] needs. Run it once, with the rest of
// the schema.
const FenceTable = `CREATE TABLE IF NOT EXISTS takt_fence (
    name  text PRIMARY KEY,
    token bigint CONSTRAINT no_higher_token_seen CHECK (token IS NOT NULL)
)`

// A stale token becomes NULL, so that it is PostgreSQL that fails the transaction.
const fence = `INSERT INTO takt_fence AS seen (name, token) VALUES ($1, $2)
ON CONFLICT (name) DO UPDATE SET token = CASE WHEN seen.token <= excluded.token THEN excluded.token END`

// Fence makes tx fail, with an error that is [takt.ErrLost], if a transaction has
// committed with a higher token for the lock called name. Otherwise it keeps later
// holders' transactions waiting at their own Fence until tx ends. Call it before
// tx reads or writes what the lock protects. tx need not be an enlisted one.
func Fence(ctx context.Context, tx pgx.Tx, name string, token uint64) error {
	_, err := tx.Exec(ctx, fence, name, token)
	switch serverError(err).Code {
	case checkViolation:
		return fmt.Errorf("%w: the database has seen a token above %d for %q", takt.ErrLost, token, name)
	case undefinedTable:
		return fmt.Errorf("%w: run the statement postgres.FenceTable once", err)
	}
	return err
}
