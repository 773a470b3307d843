package takt_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/takt/takt"
)

func ExampleClient_Txn() {
	ctx, errTaken := context.Background(), errors.New("the seats are taken")
	c, stop := connect()
	defer stop()

	for range 2 {
		err := c.Txn(ctx, func(tx *takt.Tx) error {
			seats, err := tx.GetForUpdate("seat/1A", "seat/1B")
			if err != nil {
				return err
			}
			if seats[0] != nil || seats[1] != nil {
				return errTaken
			}
			tx.Put("seat/1A", []byte("Ada"))
			tx.Put("seat/1B", []byte("Ben"))
			return nil
		})
		fmt.Println(err)
	}
	// Output:
	// <nil>
	// the seats are taken
}

// A mirror scans, and then watches from the scan's position.
func ExampleClient_Watch() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()
	orExit(c.Put(ctx, "config/colour", []byte("blue")))

	var position uint64
	rows, err := c.Scan(ctx, "config/", takt.Position(&position))
	orExit(err)
	fmt.Printf("%d: %s\n", position, rows)

	orExit(c.Put(ctx, "config/colour", []byte("green")))
	for change, err := range c.Watch(ctx, "config/", takt.After(position)) {
		orExit(err)
		fmt.Printf("%d: %s\n", change.Position, change.Rows)
		break
	}
	// Output:
	// 1: [{config/colour blue}]
	// 2: [{config/colour green}]
}
