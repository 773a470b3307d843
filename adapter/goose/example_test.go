package taktgoose_test

import (
	"context"
	"database/sql"
	"log"
	"os"

	_ "github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"

	"github.com/takt/takt"
	taktgoose "github.com/takt/takt/adapter/goose"
)

// Every replica runs this as it starts. One migrates while the others wait.
func Example() {
	ctx := context.Background()
	c, err := takt.Connect(ctx, os.Getenv("TAKT_SERVER"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	db, err := sql.Open("pgx", os.Getenv("DATABASE_URL"))
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	p, err := goose.NewProvider(goose.DialectPostgres, db, os.DirFS("testdata/migrations"),
		goose.WithLocker(taktgoose.NewLocker(c, "migrations/bank")))
	if err != nil {
		log.Fatal(err)
	}
	if _, err := p.Up(ctx); err != nil {
		log.Fatal(err)
	}
}
