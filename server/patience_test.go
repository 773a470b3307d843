package server

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

func TestACrowdsCoordinatorOutlastsAnElection(t *testing.T) {
	t.Parallel()
	var (
		servers []*Server
		peers   []string
	)
	for i, addr := range testenv.Addrs(t, 3) {
		peers = append(peers, fmt.Sprintf("s%d=%s", i, addr))
	}
	for i := range peers {
		s, err := Start(t.Context(), Config{Name: fmt.Sprint("s", i), Cluster: strings.Join(peers, ","), Listen: "127.0.0.1:0", DataDir: t.TempDir()})
		if err != nil {
			t.Fatal(err)
		}
		defer s.Close()
		s.doorway.open.Add(10_000)
		servers = append(servers, s)
	}
	var first *Server
	proctest.Await(t, "a coordinator that all have heard of", func() bool {
		i := slices.IndexFunc(servers, (*Server).Coordinating)
		if i >= 0 {
			first = servers[i]
		}
		return i >= 0 && !slices.ContainsFunc(servers, func(s *Server) bool {
			return s.node.reign.Load().coordinator.GetAddress() != first.config.Advertise
		})
	})

	before := first.node.reign.Load()
	first.engine.Resign()
	select {
	case <-before.Done():
		t.Fatal("an election in etcd has moved the coordinator")
	case <-time.After(2*longestPatience + time.Second):
	}

	c, err := takt.Connect(t.Context(), first.config.Advertise, takt.TTL(5*time.Second))
	if err != nil {
		t.Fatal(err)
	}
	if _, err := c.Lock(t.Context(), "a"); err != nil {
		t.Fatal(err)
	}
	for _, s := range servers {
		proctest.Await(t, "a patience that a short lease outlasts", func() bool {
			wait, _ := s.patience(true, first.config.Advertise)
			return s == first || wait == time.Second
		})
	}
	_ = c.Close()

	_ = first.Close()
	for _, s := range servers {
		proctest.Await(t, "the end of all patience with a server that has stopped", func() bool { return s == first || !s.mayBeAlive(first.config.Advertise) })
	}
	proctest.Await(t, "a successor", func() bool {
		return slices.ContainsFunc(servers, func(s *Server) bool { return s != first && s.Coordinating() })
	})
}
