package server

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/soheilhy/cmux"
	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/reflection"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/web"
)

// service is the Server's side of takt.proto.
type service struct {
	*Server
	unimplemented
}

type unimplemented struct{ api.UnimplementedTaktServer }

// port serves two protocols on one listener: gRPC to whoever opens with HTTP/2, on
// grpc-go's own fast transport, and JSON and pages to whoever speaks HTTP/1.
type port struct {
	listener net.Listener
	grpc     *grpc.Server
	http     *http.Server
	serving  sync.WaitGroup
}

// headerTimeout is how long a new connection has to say what it wants.
const headerTimeout = 10 * time.Second

func (s *Server) serve(listener net.Listener) *port {
	takt := service{Server: s}
	p := &port{listener: listener}
	p.grpc = grpc.NewServer(append(s.guardGRPC(),
		grpc.ForceServerCodecV2(api.Codec{}),
		grpc.MaxRecvMsgSize(api.MaxMessageBytes),
		grpc.StaticStreamWindowSize(api.StreamWindow),
		grpc.StaticConnWindowSize(api.ConnectionWindow),
		// An idle connection keeps its read buffer, and there may be tens of thousands.
		grpc.ReadBufferSize(4<<10),
		grpc.ConnectionTimeout(headerTimeout),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: 45 * time.Second, Timeout: 10 * time.Second}),
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: 5 * time.Second, PermitWithoutStream: true}),
	)...)
	api.RegisterTaktServer(p.grpc, takt)
	grpc_health_v1.RegisterHealthServer(p.grpc, health{server: s})
	reflection.Register(p.grpc)

	routes := http.NewServeMux()
	routeJSON(routes, takt)
	routes.HandleFunc("GET /readyz", s.serveReady)
	routes.HandleFunc("GET /healthz", serveAlive)
	routes.Handle("GET /metrics", s.metricsHandler())
	web.Register(routes)
	p.http = &http.Server{
		Handler: s.guardHTTP(routes), ConnContext: rememberConnection, ReadHeaderTimeout: headerTimeout, IdleTimeout: 2 * time.Minute,
		ErrorLog: slog.NewLogLogger(s.config.Logger.Handler(), slog.LevelWarn),
	}

	mux := cmux.New(listener)
	mux.SetReadTimeout(headerTimeout)
	http2, rest := mux.Match(cmux.HTTP2()), mux.Match(cmux.Any())
	// These end only when the listener is closed. cmux then waits for silent connections, so nobody waits for it.
	p.serving.Go(func() { _ = p.grpc.Serve(http2) })
	p.serving.Go(func() { _ = p.http.Serve(rest) })
	go func() { _ = mux.Serve() }()
	context.AfterFunc(s.life, func() {
		<-s.stopped
		mux.Close()
	})
	return p
}

// drainTime lets the calls that are under way finish, at the next coordinator if need be.
const drainTime = 250 * time.Millisecond

// close takes no more connections, gives HTTP calls a moment, and has stopNode end the rest.
func (p *port) close(stopNode func()) {
	drain := func() {
		ctx, cancel := context.WithTimeout(context.Background(), drainTime)
		defer cancel()
		_ = p.http.Shutdown(ctx)
	}
	drain()
	stopNode()
	drain()
	_ = p.http.Close()
	p.grpc.Stop()
	p.serving.Wait()
}
