package takt_test

import (
	"context"
	"log"
	"os"

	"github.com/takt/takt"
)

// Waiting out the bound makes the order of stamps agree with real time.
func ExampleClient_WaitUntil() {
	ctx := context.Background()
	c, err := takt.Connect(ctx, os.Getenv("TAKT_SERVER"))
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()

	now, err := c.Now()
	if err != nil {
		log.Fatal(err)
	}
	stamp := now.Latest()

	// Once this returns, any reading on any client has a Latest that is after the stamp.
	if err := c.WaitUntil(ctx, stamp); err != nil {
		log.Fatal(err)
	}
}
