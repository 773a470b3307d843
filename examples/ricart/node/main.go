// Node runs one process of the tutorial's lock over TCP: node ID ADDRESS...
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/signal"
	"strconv"
	"time"

	"github.com/takt/takt/examples/ricart"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/live"
)

func main() {
	if len(os.Args) < 3 {
		log.Fatal("usage: node ID ADDRESS...")
	}
	self, err := strconv.Atoi(os.Args[1])
	must(err)
	peers := os.Args[2:]
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	lock := &ricart.Lock{N: len(peers)}
	node, err := live.Start(live.Config{Self: protocol.ID(self), Peers: peers}, lock)
	must(err)
	for range 3 {
		must(node.Do(lock.Acquire))
		must(node.Await(ctx, lock.Held))
		fmt.Println(self, "enters")
		time.Sleep(50 * time.Millisecond)
		fmt.Println(self, "leaves")
		must(node.Do(lock.Release))
	}
	<-ctx.Done() // the others still need this process's OKs
	must(node.Close())
}

func must(err error) {
	if err != nil {
		log.Fatal(err)
	}
}
