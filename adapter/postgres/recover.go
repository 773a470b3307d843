package postgres

import (
	"context"
	"errors"
	"fmt"

	"github.com/jackc/pgx/v5"

	"github.com/takt/takt"
)

// siteOf asks each connection once, since an address can come to lead elsewhere.
// A standby that takes over has its primary's identity, as it has its transactions.
func siteOf(ctx context.Context, conn *pgx.Conn) (site takt.Site, err error) {
	const key = "takt.site"
	cache := conn.PgConn().CustomData()
	if site, ok := cache[key].(takt.Site); ok {
		return site, nil
	}
	err = conn.QueryRow(ctx, `
		SELECT 'postgres:' || system_identifier || ':' || oid, 'database ' || datname, session_user
		FROM pg_catalog.pg_control_system(), pg_catalog.pg_database WHERE datname = current_database()`,
	).Scan(&site.ID, &site.Name, &site.Role)
	if err == nil {
		cache[key] = site
	}
	return site, err
}

// InDoubt lists the database's prepared transactions whose names begin with prefix.
// It also returns the database's identity, and the one role whose transactions
// [DB.Finish] can finish, which is empty for a superuser. takt's server calls it.
func (db *DB) InDoubt(ctx context.Context, prefix string) (site, role string, names []string, err error) {
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		return "", "", nil, err
	}
	defer conn.Release()
	s, err := siteOf(ctx, conn.Conn())
	if err != nil {
		return "", "", nil, err
	}
	var standby bool
	err = conn.QueryRow(ctx, `
		SELECT pg_catalog.pg_is_in_recovery(),
			(SELECT CASE WHEN rolsuper THEN '' ELSE session_user::text END FROM pg_catalog.pg_roles WHERE rolname = current_user),
			ARRAY(SELECT gid FROM pg_catalog.pg_prepared_xacts WHERE database = current_database() AND starts_with(gid, $1))`,
		prefix).Scan(&standby, &role, &names)
	if standby {
		db.pool.Reset() // the address may lead to the primary by now
		return "", "", nil, errors.New("this is a standby, which may not have seen every prepared transaction: give the primary's address")
	}
	return s.ID, role, names, err
}

// Finish commits or rolls back the transaction prepared under name, if there is one.
// It fails if the database is no longer the site. takt's server calls it.
func (db *DB) Finish(ctx context.Context, site, name string, commit bool) error {
	conn, err := db.pool.Acquire(ctx)
	if err != nil {
		return err
	}
	defer conn.Release()
	switch s, err := siteOf(ctx, conn.Conn()); {
	case err != nil:
		return err
	case s.ID != site: // where "no such transaction" would pass for success
		return fmt.Errorf("%s is not the one in which %s was prepared", s.Name, name)
	}
	return finish(ctx, conn.Conn(), name, commit)
}

func finish(ctx context.Context, conn *pgx.Conn, name string, commit bool) error {
	verb := "ROLLBACK"
	if commit {
		verb = "COMMIT"
	}
	statement := verb + " PREPARED " + literal(name)
	_, err := conn.Exec(ctx, statement)
	if serverError(err).Code == insufficientPrivilege {
		err = asOwner(ctx, conn, name, statement)
	}
	if serverError(err).Code == undefinedObject {
		return nil // finished by another, or by a try whose reply was lost
	}
	return err
}

// asOwner finishes a transaction that used SET ROLE, as only that role may.
func asOwner(ctx context.Context, conn *pgx.Conn, name, statement string) error {
	var owner, self string
	err := conn.QueryRow(ctx, "SELECT owner, current_user FROM pg_catalog.pg_prepared_xacts WHERE gid = $1", name).Scan(&owner, &self)
	if err == nil {
		_, err = conn.Exec(ctx, "SET ROLE "+pgx.Identifier{owner}.Sanitize())
	}
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, statement)
	if _, failure := conn.Exec(ctx, "SET ROLE "+pgx.Identifier{self}.Sanitize()); failure != nil {
		_ = conn.Close(ctx) // the pool must not lend it out in that role
	}
	return err
}
