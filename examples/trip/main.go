// Command trip books three flights in an airline's database and a room in a hotel's:
// all of them, or none.
//
//	takt serve --postgres airline=$AIRLINE --postgres hotel=$HOTEL &
//	go run ./examples/trip -airline $AIRLINE -hotel $HOTEL Ada Ben Cy
//
// Each run drops and makes its own tables, trip_seats and trip_rooms.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/takt/takt"
	"github.com/takt/takt/adapter/postgres"
)

func main() {
	server := flag.String("server", cmp.Or(os.Getenv("TAKT_SERVER"), "127.0.0.1:7411"), "takt's servers")
	airline := flag.String("airline", "", "the URL of the airline's database")
	hotel := flag.String("hotel", "", "the URL of the hotel's database")
	flag.Parse()
	if *airline == "" || *hotel == "" || flag.NArg() == 0 {
		log.Fatal("usage: trip -airline URL -hotel URL TRAVELLER...")
	}
	if err := run(context.Background(), os.Stdout, *server, *airline, *hotel, flag.Args()); err != nil {
		log.Fatal(err)
	}
}

// The last flight has two seats, and the best room is for one.
const (
	seats = `DROP TABLE IF EXISTS trip_seats;
		CREATE TABLE trip_seats (name text PRIMARY KEY, free int NOT NULL);
		INSERT INTO trip_seats VALUES ('WP-JFK', 9), ('JFK-Nairobi', 9), ('Nairobi-Malindi', 2)`
	rooms = `DROP TABLE IF EXISTS trip_rooms;
		CREATE TABLE trip_rooms (name text PRIMARY KEY, free int NOT NULL);
		INSERT INTO trip_rooms VALUES ('sea view', 1), ('garden', 9)`
)

var errFull = errors.New("full")

type agency struct{ airline, hotel *postgres.DB }

// book is the transaction. If any step fails, nothing has been taken.
func (a agency) book(tx *takt.Tx) (room string, err error) {
	// A nested transaction can fail alone, and leave its parent to try something else.
	room = "sea view"
	if err = tx.Nest(func(tx *takt.Tx) error { return take(tx, a.hotel, "trip_rooms", room) }); errors.Is(err, errFull) {
		room = "garden"
		err = take(tx, a.hotel, "trip_rooms", room)
	}
	for _, flight := range []string{"WP-JFK", "JFK-Nairobi", "Nairobi-Malindi"} {
		if err == nil {
			err = take(tx, a.airline, "trip_seats", flight)
		}
	}
	return room, err
}

func take(tx *takt.Tx, db *postgres.DB, table, name string) error {
	sql, err := db.Enlist(tx) // a pgx.Tx
	if err != nil {
		return err
	}
	var free int
	err = sql.QueryRow(tx.Context(), "UPDATE "+table+" SET free = free - 1 WHERE name = $1 RETURNING free", name).Scan(&free)
	if err == nil && free < 0 {
		return fmt.Errorf("%s is %w", name, errFull)
	}
	return err
}

func run(ctx context.Context, out io.Writer, server, airlineURL, hotelURL string, travellers []string) error {
	c, err := takt.Connect(ctx, server)
	if err != nil {
		return err
	}
	defer c.Close()
	var a agency
	if a.airline, err = open(ctx, airlineURL, seats); err != nil {
		return err
	}
	defer a.airline.Close()
	if a.hotel, err = open(ctx, hotelURL, rooms); err != nil {
		return err
	}
	defer a.hotel.Close()

	for _, traveller := range travellers {
		var room string
		switch err := c.Txn(ctx, func(tx *takt.Tx) (err error) { room, err = a.book(tx); return err }); {
		case err == nil:
			fmt.Fprintf(out, "%s flies to Malindi, and has a %s room\n", traveller, room)
		case errors.Is(err, errFull):
			fmt.Fprintf(out, "%s stays at home: %v\n", traveller, err)
		default:
			return err
		}
	}
	return errors.Join(show(ctx, out, a.airline, "trip_seats"), show(ctx, out, a.hotel, "trip_rooms"))
}

func open(ctx context.Context, url, schema string) (*postgres.DB, error) {
	db, err := postgres.Open(url)
	if err != nil {
		return nil, err
	}
	if _, err := db.Pool().Exec(ctx, schema); err != nil {
		db.Close()
		return nil, err
	}
	return db, nil
}

func show(ctx context.Context, out io.Writer, db *postgres.DB, table string) error {
	var left string
	err := db.Pool().QueryRow(ctx, "SELECT string_agg(name || ' ' || free, ', ' ORDER BY name) FROM "+table).Scan(&left)
	if err == nil {
		fmt.Fprintln(out, "left:", left)
	}
	return err
}
