package group_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
	"github.com/takt/takt/takttest"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "victim" {
		log.Fatal(victim(os.Args[2], os.Args[3]))
	}
	m.Run()
}

// victim leads, holds a lock, and prints its term and token. With centralized locks it is
// the coordinator too, and on a ring it has the token.
func victim(server, algorithm string) error {
	ctx := context.Background()
	c, err := takt.Connect(ctx, server, takt.TTL(2*time.Second))
	if err != nil {
		return err
	}
	g, err := group.Join(ctx, group.Config{Name: algorithm, Client: c, Locks: group.LockAlgorithm(algorithm), Priority: 1})
	if err != nil {
		return err
	}
	leader, err := g.Campaign(ctx, "x")
	if err != nil {
		return err
	}
	l, err := g.Lock(ctx, "x")
	if err != nil {
		return err
	}
	fmt.Println(leader.Token(), l.Token())
	<-l.Context().Done()
	return l.Err()
}

func TestSurvivorsGoOnAfterAKill(t *testing.T) {
	server := takttest.Start(t, 1)
	for _, algorithm := range []group.LockAlgorithm{group.RicartAgrawala, group.Centralized, group.TokenRing} {
		t.Run(string(algorithm), func(t *testing.T) {
			t.Parallel()
			ctx := patient(t)
			config := group.Config{Name: string(algorithm), Client: server.Client(), Locks: algorithm}
			a, b := join(t, config), join(t, config)
			kept, err := a.Lock(ctx, "kept")
			must(t, err)

			process := exec.CommandContext(ctx, os.Args[0], "victim", server.Addrs(), string(algorithm))
			process.Stderr = os.Stderr
			said, err := process.StdoutPipe()
			must(t, err)
			must(t, process.Start())
			var term, token uint64
			_, err = fmt.Fscan(said, &term, &token)
			must(t, err)
			must(t, process.Process.Kill())
			_ = process.Wait() // it was killed

			l, err := b.Lock(ctx, "x")
			must(t, err)
			leader, err := a.Campaign(ctx, "x")
			must(t, err)
			if l.Token() <= token || leader.Token() <= term || kept.Err() != nil || len(b.Members()) != 2 {
				t.Errorf("token %d after %d, term %d after %d, members %v, kept lock: %v", l.Token(), token, leader.Token(), term, b.Members(), kept.Err())
			}
			_, err = b.TryLock(ctx, "kept")
			wantError(t, err, takt.ErrBusy, "")
		})
	}
}
