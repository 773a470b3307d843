package takt_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/takt/takt"
	"github.com/takt/takt/server"
)

// connect starts a server for an example. A program would call takt.Connect alone.
func connect() (c *takt.Client, stop func()) {
	dir, err := os.MkdirTemp("", "takt")
	orExit(err)
	s, err := server.Start(context.Background(), server.Config{Listen: "127.0.0.1:0", DataDir: dir, Logger: slog.New(slog.DiscardHandler)})
	orExit(err)
	c, err = takt.Connect(context.Background(), s.Addr())
	orExit(err)
	return c, func() { orExit(errors.Join(c.Close(), s.Close(), os.RemoveAll(dir))) }
}

func orExit(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Example() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()

	l, err := c.Lock(ctx, "backup")
	orExit(err)
	_, err = c.TryLock(ctx, "backup")
	fmt.Println("busy:", errors.Is(err, takt.ErrBusy))
	orExit(l.Unlock())

	next, err := c.Lock(ctx, "backup")
	orExit(err)
	fmt.Println("a higher token:", next.Token() > l.Token())
	// Output:
	// busy: true
	// a higher token: true
}

func ExampleInside() {
	ctx := context.Background()
	c, stop := connect()
	defer stop()

	outer, err := c.Lock(ctx, "a")
	orExit(err)
	_, err = c.Lock(ctx, "a", takt.Inside(outer))
	fmt.Println(errors.Is(err, takt.ErrDeadlock))
	// Output: true
}

func ExampleClient_Lead() {
	c, stop := connect()
	defer stop()

	orExit(c.Lead(context.Background(), "scheduler", func(ctx context.Context, term uint64) error {
		leader, err := c.Leader(ctx, "scheduler")
		fmt.Println(leader.Value, leader.Term == term)
		return err
	}, takt.Value("10.0.0.7:8080")))
	// Output: 10.0.0.7:8080 true
}
