package group_test

import (
	"context"
	"fmt"
	"log"

	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/testenv"
)

func Example() {
	ctx := context.Background()
	addrs, err := testenv.FreeAddrs(2) // in a real program, each member is a process
	if err != nil {
		log.Fatal(err)
	}
	other, err := group.Join(ctx, group.Config{Name: "bank", Listen: addrs[1], Peers: addrs})
	if err != nil {
		log.Fatal(err)
	}
	defer other.Close()

	g, err := group.Join(ctx, group.Config{Name: "bank", Listen: addrs[0], Peers: addrs})
	if err != nil {
		log.Fatal(err)
	}
	defer g.Close()

	l, err := g.Lock(ctx, "account/7")
	if err != nil {
		log.Fatal(err)
	}
	defer l.Unlock()

	if err := g.Multicast(ctx, []byte("add 100")); err != nil {
		log.Fatal(err)
	}
	for m, err := range g.Messages(ctx) {
		if err != nil {
			log.Fatal(err)
		}
		fmt.Printf("%s\n", m.Data)
		break
	}
	// Output: add 100
}
