// Package server is the takt service, for running inside a Go program. It is what
// `takt serve` runs.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/engine"
	"github.com/takt/takt/internal/ntpsource"
	"github.com/takt/takt/internal/transact"
)

// Server is one running server.
type Server struct {
	config  Config
	tls     *auth.Folder // nil without TLS
	engine  engine.Engine
	node    *node
	txns    *transact.Client
	peers   peers
	port    *port
	clocks  *clocks
	doorway *doorway

	life    context.Context // ends when the server should stop, with the cause
	end     context.CancelCauseFunc
	workers sync.WaitGroup
	stopped chan struct{}
}

var errClosed = errors.New("the server is shutting down")

// Start starts a server, which runs until Close. It returns once the server listens;
// [Server.Ready] waits until its cluster serves. ctx bounds the start only.
func Start(ctx context.Context, config Config) (*Server, error) {
	cluster, err := config.complete(ctx)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	ntp, err := ntpsource.Parse(config.NTP)
	if err != nil {
		return nil, fmt.Errorf("%w: --ntp: %w", ErrConfig, err)
	}
	var folder *auth.Folder
	if config.TLSDir != "" {
		if folder, err = auth.Open(config.TLSDir, config.Logger); err != nil {
			return nil, fmt.Errorf("%w: %w", ErrConfig, err)
		}
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", config.Listen)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, fmt.Errorf("the address %s is in use; stop what listens there, or give another --listen", config.Listen)
	} else if err != nil {
		return nil, err
	}
	if err := config.advertise(listener.Addr(), cluster[config.Name], folder); err != nil {
		_ = listener.Close()
		return nil, fmt.Errorf("%w: %w", ErrConfig, err)
	}
	s := &Server{config: config, tls: folder, stopped: make(chan struct{})}
	s.doorway = &doorway{Listener: listener, limit: int64(config.MaxConnections)}
	listener = s.doorway
	if folder != nil {
		s.peers.tls = folder.ClientConfig
		// Browsers and curl offer both, and must get HTTP/1.1: here HTTP/2 means gRPC.
		listener = tls.NewListener(listener, folder.ServerConfig("http/1.1", "h2"))
	}
	if s.engine, err = s.openEngine(ctx, cluster); err != nil {
		_ = listener.Close()
		return nil, err
	}
	s.life, s.end = context.WithCancelCause(context.Background())
	s.node, s.txns = newNode(s), newTransactor(s)
	s.clocks = newClocks(s, ntp)
	s.port = s.serve(listener)
	go s.run()
	return s, nil
}

func (s *Server) openEngine(ctx context.Context, cluster map[string]string) (engine.Engine, error) {
	c := s.config
	if c.Etcd != nil {
		return connectExternal(ctx, c)
	}
	return engine.StartEmbedded(engine.EmbeddedConfig{
		Dir: c.DataDir, Name: cmp.Or(c.Name, "default"), Address: c.Advertise, Cluster: cluster, PeerListen: c.PeerListen,
		Join: c.Join, TLS: s.tls, Log: c.Logger, Patience: s.patience,
	})
}

func connectExternal(ctx context.Context, c Config) (*engine.External, error) {
	e := c.Etcd
	return engine.ConnectExternal(ctx, engine.ExternalConfig{
		Endpoints: e.Endpoints, Prefix: strings.TrimSuffix(cmp.Or(e.Prefix, DefaultPrefix), "/") + "/",
		Username: e.Username, Password: e.Password, TLS: e.TLS,
		Name: cmp.Or(c.Name, c.Advertise), Address: c.Advertise, Log: c.Logger,
	})
}

// run lasts as long as the server, and then takes it down in order.
func (s *Server) run() {
	defer close(s.stopped)
	ctx, stopWorkers := context.WithCancel(context.Background())
	s.workers.Go(func() { s.node.work(ctx) })
	s.workers.Go(func() { s.end(s.engine.Run(ctx, s.node.nominate)) })
	s.workers.Go(func() { s.clocks.run(ctx) })
	for i := range s.node.visitors {
		s.workers.Go(func() { s.node.visit(ctx, i) })
	}
	<-s.life.Done()

	s.engine.Resign()
	s.port.close(s.node.stop)
	stopWorkers()
	s.awaitWorkers()
	s.peers.close()
	s.engine.Close()
}

// awaitWorkers gives up on a worker that is stuck inside etcd, which keeps its locks
// for ever once a write to its disk has failed.
func (s *Server) awaitWorkers() {
	finished := make(chan struct{})
	go func() {
		s.workers.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-time.After(2 * time.Second):
	}
}

// Addr is the address that clients connect to.
func (s *Server) Addr() string { return s.port.listener.Addr().String() }

// Ready waits until the server can serve: it is the coordinator, or reaches it.
func (s *Server) Ready(ctx context.Context) error {
	for {
		err := s.probe(ctx)
		switch {
		case err == nil:
			return nil
		case s.life.Err() != nil:
			return context.Cause(s.life)
		case ctx.Err() != nil:
			return fmt.Errorf("the cluster has no coordinator yet: %w", ctx.Err())
		}
	}
}

// Coordinating reports whether this server is the coordinator, as far as it knows.
func (s *Server) Coordinating() bool { return s.node.reign.Load().here }

// probeTimeout is longer than a failover takes.
const probeTimeout = time.Second

func (s *Server) probe(ctx context.Context) error {
	_, err := s.coordinatorStatus(ctx)
	return err
}

func (s *Server) coordinatorStatus(ctx context.Context) (*api.StatusReply, error) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	reply, err := s.call(ctx, &api.Request{Kind: &api.Request_Status{Status: &api.StatusRequest{}}})
	return reply.GetStatus(), err
}

// Done is closed when the server has stopped, by Close or by a failure such as a full disk.
func (s *Server) Done() <-chan struct{} { return s.stopped }

// Close hands the coordinator's work to another server, if there is one, and stops. No
// lock is lost by it. It returns the failure that had stopped the server, if any.
func (s *Server) Close() error {
	s.end(errClosed)
	<-s.stopped
	if cause := context.Cause(s.life); !errors.Is(cause, errClosed) {
		return cause
	}
	return nil
}
