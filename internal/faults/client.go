//go:build linux

package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"sync/atomic"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/host"
)

// ttl is short, so that a run sees many leases end.
const ttl = 2 * time.Second

// workload is an operation that each client repeats, on some goroutines.
type workload struct {
	name       string
	goroutines int
	do         func(c *client, ctx context.Context) error
}

func (w workload) String() string { return w.name }

var workloads = []workload{
	{"lock", 3, (*client).lockBriefly},
	{"long-lock", 1, (*client).lockLong},
	{"json", 1, (*client).lockByJSON},
	{"leader", 1, (*client).lead},
	{"txn", 2, (*client).transact},
	{"fence", 1, (*client).writeFenced},
	{"group", 1, (*client).workInGroups},
}

// client is the inside of a client process.
type client struct {
	*takt.Client
	name        string // differs from one life to the next
	servers     string
	storesExist atomic.Bool
	members     []*member
}

// runClient returns only with an error.
func runClient(args []string) error {
	var c client
	flags := flag.NewFlagSet("client", flag.ExitOnError)
	flags.StringVar(&c.name, "name", "", "")
	flags.StringVar(&c.servers, "server", "", "")
	flags.Func("member", "", c.addMember)
	list, pace := flags.String("workloads", "", ""), flags.Duration("pace", 0, "")
	if err := flags.Parse(args); err != nil {
		return err
	}
	chosen, err := choose(workloads, *list)
	if err != nil {
		return err
	}
	c.name = fmt.Sprint(c.name, ".", os.Getpid())
	for ctx := context.Background(); c.Client == nil; time.Sleep(50 * time.Millisecond) {
		if c.Client, err = takt.Connect(ctx, c.servers, takt.TTL(ttl)); err != nil && !excused(err) {
			return err
		}
	}
	for _, w := range chosen {
		for range w.goroutines {
			go c.repeat(w, *pace)
		}
	}
	select {}
}

func (c *client) repeat(w workload, pace time.Duration) {
	for ; ; time.Sleep(upTo(pace)) {
		// Most operations wait as long as it takes, so that one that is forgotten
		// stalls its workload. The rest give up at an awkward moment.
		ctx, cancel := context.WithCancel(context.Background())
		if rand.N(8) == 0 {
			time.AfterFunc(upTo(10*time.Millisecond), cancel)
		}
		began := host.Now()
		err := w.do(c, ctx)
		cancel()
		switch {
		case err == nil:
			report(event{Done: &progress{w.name, began}})
		case !excused(err):
			report(event{Surprise: fmt.Sprint(w, ": ", err)})
		case !errors.Is(err, context.Canceled) && !errors.Is(err, takt.ErrBusy):
			log.Println(host.Now(), w, err)
			time.Sleep(10 * time.Millisecond)
		}
	}
}

// excused reports whether a fault, or the workload itself, can be the cause of err.
func excused(err error) bool {
	for _, excuse := range []error{takt.ErrLost, takt.ErrUnavailable, takt.ErrUnknown, takt.ErrIdle, takt.ErrBusy, context.Canceled} {
		if errors.Is(err, excuse) {
			return true
		}
	}
	return false
}

func upTo(d time.Duration) time.Duration { return rand.N(d + 1) }

func oneOf[T any](choices ...T) T { return choices[rand.N(len(choices))] }
