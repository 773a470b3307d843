// Package takttest starts real takt servers for a test, on loopback, and stops them
// when the test ends:
//
//	c := takttest.Client(t)
package takttest

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/testenv"
	"github.com/takt/takt/server"
)

const startTimeout = time.Minute

// Client starts a server and returns a client of it.
func Client(t testing.TB, options ...takt.Option) *takt.Client {
	t.Helper()
	return Start(t, 1).Client(options...)
}

// Cluster is some servers that a test can stop and start again.
type Cluster struct {
	t       testing.TB
	configs []server.Config
	servers []*server.Server // nil where stopped
}

// Start starts a cluster of n servers and waits until they all serve. Each configure
// may change each server's configuration first.
func Start(t testing.TB, n int, configure ...func(*server.Config)) *Cluster {
	t.Helper()
	c := &Cluster{t: t, servers: make([]*server.Server, n)}
	addrs := testenv.Addrs(t, 2*n)
	var peers []string
	for i := range n {
		peers = append(peers, fmt.Sprintf("s%d=%s", i, addrs[n+i]))
	}
	for i := range n {
		config := server.Config{
			Name: fmt.Sprint("s", i), Listen: addrs[i], DataDir: t.TempDir(),
			Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
		}
		if n > 1 {
			config.Cluster = strings.Join(peers, ",")
		}
		for _, f := range configure {
			f(&config)
		}
		c.configs = append(c.configs, config)
	}
	t.Cleanup(func() {
		for i := range n {
			c.Stop(i)
		}
	})
	for i := range n {
		c.Restart(i)
	}
	c.Coordinator()
	return c
}

// Addrs is the servers' addresses, in the form that [takt.Connect] takes.
func (c *Cluster) Addrs() string {
	var addrs []string
	for i := range c.configs {
		addrs = append(addrs, c.Addr(i))
	}
	return strings.Join(addrs, ",")
}

// Addr is the address of server i, counting from 0.
func (c *Cluster) Addr(i int) string { return c.configs[i].Listen }

// Client returns a new client of all the servers.
func (c *Cluster) Client(options ...takt.Option) *takt.Client {
	c.t.Helper()
	client, err := takt.Connect(c.t.Context(), c.Addrs(), options...)
	c.must(err)
	c.t.Cleanup(func() { _ = client.Close() })
	return client
}

// Coordinator waits until every running server serves, and returns the one that coordinates.
func (c *Cluster) Coordinator() int {
	c.t.Helper()
	ctx, cancel := context.WithTimeout(c.t.Context(), startTimeout)
	defer cancel()
	for ctx.Err() == nil {
		for _, s := range c.servers {
			if s != nil {
				c.must(s.Ready(ctx))
			}
		}
		for i, s := range c.servers {
			if s != nil && s.Coordinating() {
				return i
			}
		}
	}
	c.t.Fatal("takttest: no server is the coordinator")
	return -1
}

// Stop stops server i, if it is running. It keeps its data.
func (c *Cluster) Stop(i int) {
	c.t.Helper()
	if s := c.servers[i]; s != nil {
		c.servers[i] = nil
		c.must(s.Close())
	}
}

// Restart starts server i again, after stopping it if it is running.
func (c *Cluster) Restart(i int) {
	c.t.Helper()
	c.Stop(i)
	s, err := server.Start(c.t.Context(), c.configs[i])
	c.must(err)
	c.servers[i] = s
}

func (c *Cluster) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal("takttest:", err)
	}
}
