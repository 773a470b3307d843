// Replicated keeps two copies of an account equal. One replica adds 100 while the other
// adds 1% interest; both apply the updates in the order in which they are delivered.
//
//	go run ./examples/replicated              # total order: the copies agree
//	go run ./examples/replicated -order fifo  # they may end at 1111 and 1110
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/takt/takt/group"
)

func main() {
	order := flag.String("order", "total", "fifo, causal or total")
	peers := flag.String("peers", "127.0.0.1:7501,127.0.0.1:7502", "the replicas' addresses")
	flag.Parse()
	balances, err := run(context.Background(), group.Order(*order), strings.Split(*peers, ","))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println("the replicas have", balances)
}

// run starts a replica at each address. They would usually be on different machines.
func run(ctx context.Context, order group.Order, peers []string) ([]int, error) {
	balances := make([]int, len(peers))
	replicas, ctx := errgroup.WithContext(ctx)
	for i, addr := range peers {
		g, err := group.Join(ctx, group.Config{Name: "account", Listen: addr, Peers: peers, Order: order})
		if err != nil {
			return nil, err
		}
		defer g.Close()
		replicas.Go(func() (err error) {
			balances[i], err = replica(ctx, g, []string{"add 100", "add 1%"}[i%2], len(peers))
			return err
		})
	}
	return balances, replicas.Wait()
}

// replica sends one update, and applies everyone's. It applies its own only when that
// is delivered, like any other.
func replica(ctx context.Context, g *group.Group, update string, updates int) (int, error) {
	if err := g.Multicast(ctx, []byte(update)); err != nil {
		return 0, err
	}
	balance := 1000
	for m, err := range g.Messages(ctx) {
		if err != nil {
			return 0, err
		}
		if string(m.Data) == "add 100" {
			balance += 100
		} else {
			balance += balance / 100
		}
		if updates--; updates == 0 {
			break
		}
	}
	return balance, nil
}
