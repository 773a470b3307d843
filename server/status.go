package server

import (
	"context"
	"fmt"
	"net/http"
	"sync"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/takt/takt/api"
)

// Status answers even without a coordinator, which is when it is most wanted.
func (s service) Status(ctx context.Context, _ *api.StatusRequest) (*api.StatusReply, error) {
	reply, err := s.coordinatorStatus(ctx)
	if err != nil {
		reply = &api.StatusReply{Epoch: s.node.reign.Load().coordinator.GetEpoch()}
	}
	ctx, cancel := context.WithTimeout(ctx, probeTimeout/2)
	defer cancel()
	if reply.Servers, err = s.engine.Servers(ctx); err != nil {
		reply.Servers = []*api.ServerInfo{{Name: s.config.Name, Address: s.config.Advertise}}
	}
	var probes sync.WaitGroup
	for _, server := range reply.Servers {
		server.Coordinator = server.Address != "" && server.Address == reply.Coordinator
		probes.Go(func() { server.Reachable = s.reaches(ctx, server.Address) })
	}
	probes.Wait()
	s.clocks.measure(context.WithoutCancel(ctx), reply) // it has a deadline of its own
	return reply, nil
}

func (s *Server) reaches(ctx context.Context, address string) bool {
	if address == "" || address == s.config.Advertise {
		return address != ""
	}
	conn, err := s.peers.dial(address)
	if err == nil {
		_, err = grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: liveness})
	}
	return err == nil
}

// liveness is the service of gRPC's health check that asks only whether the process runs.
const liveness = "liveness"

type health struct {
	grpc_health_v1.UnimplementedHealthServer
	server *Server
}

func (h health) Check(ctx context.Context, r *grpc_health_v1.HealthCheckRequest) (*grpc_health_v1.HealthCheckResponse, error) {
	state := grpc_health_v1.HealthCheckResponse_SERVING
	switch r.Service {
	case liveness:
	case "", api.Takt_ServiceDesc.ServiceName:
		if h.server.probe(ctx) != nil {
			state = grpc_health_v1.HealthCheckResponse_NOT_SERVING
		}
	default:
		return nil, status.Errorf(codes.NotFound, "there is no service %q", r.Service)
	}
	return &grpc_health_v1.HealthCheckResponse{Status: state}, nil
}

func (s *Server) serveReady(w http.ResponseWriter, r *http.Request) {
	if s.life.Err() != nil || s.probe(r.Context()) != nil {
		http.Error(w, "no coordinator", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ready")
}

func serveAlive(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "alive") }
