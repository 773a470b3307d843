package server_test

import (
	"context"
	"fmt"
	"log"
	"log/slog"
	"os"

	"github.com/takt/takt"
	"github.com/takt/takt/server"
)

func Example() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "takt")
	if err != nil {
		log.Fatal(err)
	}
	defer os.RemoveAll(dir)

	s, err := server.Start(ctx, server.Config{Listen: "127.0.0.1:0", DataDir: dir, Logger: slog.New(slog.DiscardHandler)})
	if err != nil {
		log.Fatal(err)
	}
	defer s.Close()

	c, err := takt.Connect(ctx, s.Addr())
	if err != nil {
		log.Fatal(err)
	}
	defer c.Close()
	l, err := c.Lock(ctx, "backup")
	fmt.Println(err, l.Err())
	// Output: <nil> <nil>
}
