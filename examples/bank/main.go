// Bank runs officers, each a process of its own, that move money between the accounts of
// one datastore. The datastore only reads and writes, so nothing but the group's locks
// keeps the total right. It is audited by snapshots while it runs.
//
//	takt serve &
//	go run ./examples/bank -kill
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
)

type settings struct {
	server, locks    string
	officers, audits int
	kill             bool
	officerOf        string // the group's name, in an officer's process
}

func main() {
	if err := run(os.Args[1:], os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(args []string, out io.Writer) error {
	var s settings
	flags := flag.NewFlagSet("bank", flag.ExitOnError)
	flags.StringVar(&s.server, "server", cmp.Or(os.Getenv("TAKT_SERVER"), "127.0.0.1:7411"), "the service that says who is alive")
	flags.StringVar(&s.locks, "locks", "ricart-agrawala", "ricart-agrawala, central or token-ring")
	flags.IntVar(&s.officers, "officers", 8, "how many officers")
	flags.IntVar(&s.audits, "audits", 10, "how many snapshots to take")
	flags.BoolVar(&s.kill, "kill", false, "kill an officer, and hire another, before each snapshot")
	flags.StringVar(&s.officerOf, "officer-of", "", "be an officer of this bank")
	_ = flags.Parse(args) // it exits on an error

	ctx := context.Background()
	client, err := takt.Connect(ctx, s.server, takt.TTL(2*time.Second))
	if err != nil {
		return err
	}
	defer client.Close()
	config := group.Config{Name: s.officerOf, Client: client, Locks: group.LockAlgorithm(s.locks)}
	if s.officerOf != "" {
		return work(ctx, config)
	}

	store := newDatastore()
	config.Name, config.State = "bank-"+rand.Text(), store.encode
	g, err := group.Join(ctx, config)
	if err != nil {
		return err
	}
	defer g.Close()
	go store.serve(ctx, g)

	var staff []*exec.Cmd
	defer func() { fire(staff...) }()
	for range s.audits {
		if s.kill && len(staff) > 0 {
			fire(staff[len(staff)-1]) // the newest, which coordinates centralized locks
			staff = staff[:len(staff)-1]
		}
		for len(staff) < s.officers {
			officer, err := hire(append(args, "-officer-of", config.Name))
			if err != nil {
				return err
			}
			staff = append(staff, officer)
		}
		if err := audit(ctx, g, store, out); err != nil {
			return err
		}
	}
	return nil
}

func hire(args []string) (*exec.Cmd, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	officer := exec.Command(self, args...)
	officer.Stderr = os.Stderr
	return officer, officer.Start()
}

func fire(officers ...*exec.Cmd) {
	for _, officer := range officers {
		_ = officer.Process.Kill() // it may have ended already
		_ = officer.Wait()
	}
}

// audit lets some work be done, and checks the total in a snapshot.
func audit(ctx context.Context, g *group.Group, store *datastore, out io.Writer) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for goal := store.transfers.Load() + 500; store.transfers.Load() < goal && ctx.Err() == nil; {
		time.Sleep(10 * time.Millisecond)
	}
	snapshot, err := g.Snapshot(ctx)
	if err != nil {
		return err
	}
	part := snapshot.Parts[0] // the datastore is the oldest member
	var accounts balances
	if err := json.Unmarshal(part.State, &accounts); err != nil {
		return err
	}
	for _, m := range part.InFlight { // a write on its way has, in effect, been made
		if _, err := accounts.apply(m.Data); err != nil {
			return err
		}
	}
	total := 0
	for _, balance := range accounts {
		total += balance
	}
	fmt.Fprintf(out, "view %d: %d members, %d transfers, %d messages in flight, total %d\n",
		snapshot.View, len(snapshot.Parts), store.transfers.Load(), len(part.InFlight), total)
	if total != len(accountNames)*opening {
		return fmt.Errorf("the total is wrong: %v", accounts)
	}
	return nil
}
