package postgres_test

import (
	"context"
	"log"

	"github.com/jackc/pgx/v5"

	"github.com/takt/takt"
	"github.com/takt/takt/adapter/postgres"
)

func Example() {
	ctx := context.Background()
	c, err := takt.Connect(ctx, "127.0.0.1:7411")
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	airline, err := postgres.Open("postgres://localhost/airline")
	if err != nil {
		log.Fatal(err)
	}
	defer airline.Close()
	hotel, err := postgres.Open("postgres://localhost/hotel")
	if err != nil {
		log.Fatal(err)
	}
	defer hotel.Close()

	err = c.Txn(ctx, func(tx *takt.Tx) error {
		seats, err := airline.Enlist(tx) // a pgx.Tx
		if err != nil {
			return err
		}
		if _, err := seats.Exec(ctx, "UPDATE seats SET free = free - 1 WHERE flight = $1", "WP-JFK"); err != nil {
			return err
		}
		tx.Put("trip/ada", []byte("booked"))
		_, err = hotel.Exec(tx, "INSERT INTO guests VALUES ($1)", "Ada") // Enlist and Exec in one
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}

func ExampleFence() {
	var ( // from takt.Client.Lock and postgres.Open
		l  *takt.Lock
		db *postgres.DB
	)
	ctx := l.Context()
	err := pgx.BeginFunc(ctx, db.Pool(), func(tx pgx.Tx) error {
		if err := postgres.Fence(ctx, tx, "report", l.Token()); err != nil {
			return err
		}
		_, err := tx.Exec(ctx, "UPDATE report SET total = 42")
		return err
	})
	if err != nil {
		log.Fatal(err)
	}
}
