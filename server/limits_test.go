package server_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/server"
	"github.com/takt/takt/takttest"
)

func TestLimitsRefuseByName(t *testing.T) {
	t.Parallel()
	for flag, configure := range map[string]func(*server.Config){
		"--max-connections": func(c *server.Config) { c.MaxConnections = 1 },
		"--max-leases":      func(c *server.Config) { c.MaxLeases = 1 },
		"--max-locks":       func(c *server.Config) { c.MaxLocks = 1 },
	} {
		cluster := takttest.Start(t, 1, configure)
		first := cluster.Client()
		held, err := first.Lock(t.Context(), "a")
		if err != nil {
			t.Fatal(err)
		}
		another := func() error {
			c, err := takt.Connect(t.Context(), cluster.Addrs())
			if err == nil {
				defer c.Close()
				_, err = c.Lock(t.Context(), "b")
			}
			return err
		}
		if err := another(); !errors.Is(err, takt.ErrOverLimit) || !strings.Contains(err.Error(), flag) || held.Err() != nil {
			t.Fatalf("%s: %v", flag, err)
		}
		_ = first.Close()
		proctest.Await(t, "room under "+flag, func() bool { return another() == nil })
	}
}

func TestAClientThatStopsReadingIsDroppedAndHarmsNobody(t *testing.T) {
	if testing.Short() {
		t.Skip("sends up to a million requests")
	}
	t.Parallel()
	cluster := takttest.Start(t, 1)
	good := cluster.Client()
	held, err := good.Lock(t.Context(), "held")
	if err != nil {
		t.Fatal(err)
	}
	conn, err := session.Dial(cluster.Addr(0), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	deaf, err := api.NewTaktClient(conn).Session(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	hello := &api.Hello{Lease: &api.Lease{Id: 1, TtlNs: int64(time.Minute)}, Fresh: true, Attempt: 1}
	if err := deaf.Send(&api.Requests{Batch: []*api.Request{{Kind: &api.Request_Hello{Hello: hello}}}}); err != nil {
		t.Fatal(err)
	}

	refused := &api.Requests{} // each of these is answered at once
	for id := range uint64(1000) {
		refused.Batch = append(refused.Batch, &api.Request{Id: id, Kind: &api.Request_Acquire{Acquire: &api.Stake{}}})
	}
	const rounds = 1000
	sent := make(chan error, rounds)
	go func() {
		for range rounds {
			sent <- deaf.Send(refused)
		}
	}()
	// Once the server has dropped the stream, it reads no more and the sending stalls.
	for round, stalled := 0, false; round < rounds && !stalled; round++ {
		select {
		case <-sent:
		case <-time.After(3 * time.Second):
			stalled = true
		}
		if _, err := good.Lock(t.Context(), fmt.Sprint("name", round)); err != nil {
			t.Fatal(err)
		}
	}
	replies := 0
	for batch, err := deaf.Recv(); err == nil; batch, err = deaf.Recv() {
		if replies += len(batch.Batch); replies >= rounds*len(refused.Batch) {
			t.Fatal("the server kept every reply")
		}
	}
	if held.Err() != nil {
		t.Fatal(held.Err())
	}
}
