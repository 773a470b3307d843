package tracegrpc_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"log"
	"net"
	"slices"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/takt/takt/trace"
	"github.com/takt/takt/trace/tracegrpc"
)

func Example() {
	r, err := trace.Create("logs", "api")
	if err != nil {
		log.Fatal(err)
	}
	defer r.Close()
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(tracegrpc.UnaryServer(r)),
		grpc.ChainStreamInterceptor(tracegrpc.StreamServer(r)))
	defer server.Stop()
	conn, err := grpc.NewClient("127.0.0.1:9000", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithChainUnaryInterceptor(tracegrpc.UnaryClient(r)),
		grpc.WithChainStreamInterceptor(tracegrpc.StreamClient(r)))
	if err != nil {
		log.Fatal(err)
	}
	defer conn.Close()
}

// brief ends a watch after one report.
type brief struct{ *health.Server }

func (brief) Watch(_ *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	return stream.Send(&healthpb.HealthCheckResponse{})
}

func connect(t *testing.T, r *trace.Recorder, options ...grpc.DialOption) (healthpb.HealthClient, *grpc.Server) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(grpc.UnaryInterceptor(tracegrpc.UnaryServer(r)), grpc.StreamInterceptor(tracegrpc.StreamServer(r)))
	healthpb.RegisterHealthServer(server, brief{health.NewServer()})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn, err := grpc.NewClient(listener.Addr().String(), append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return healthpb.NewHealthClient(conn), server
}

func TestCallsAndRepliesAreMessages(t *testing.T) {
	var webLog, apiLog bytes.Buffer
	web := trace.NewRecorder("web", &webLog)
	client, server := connect(t, trace.NewRecorder("api", &apiLog), grpc.WithUnaryInterceptor(tracegrpc.UnaryClient(web)), grpc.WithStreamInterceptor(tracegrpc.StreamClient(web)))
	ctx := metadata.AppendToOutgoingContext(context.Background(), trace.Header, "passed-on=1")
	if _, err := client.Check(ctx, &healthpb.HealthCheckRequest{}); err != nil {
		t.Fatal(err)
	}
	if _, err := client.Check(ctx, &healthpb.HealthCheckRequest{Service: "absent"}); err == nil {
		t.Fatal("the error was lost")
	}
	stream, err := client.Watch(ctx, &healthpb.HealthCheckRequest{})
	for err == nil {
		_, err = stream.Recv()
	}
	if !errors.Is(err, io.EOF) {
		t.Fatal(err)
	}
	server.GracefulStop()
	logs, err := trace.Read(trace.Format{}, trace.Source{R: &webLog}, trace.Source{R: &apiLog})
	if err != nil {
		t.Fatal(err)
	}
	var labels []string
	for _, m := range logs.Executions[0].Messages {
		labels = append(labels, m.Label)
	}
	if want := []string{"Check", "OK", "Check", "NotFound", "Watch", "OK"}; !slices.Equal(labels, want) {
		t.Errorf("got %q, want %q", labels, want)
	}
}

func TestABadStampFailsNothing(t *testing.T) {
	api := trace.NewRecorder("api", io.Discard)
	client, _ := connect(t, api)
	_, err := client.Check(metadata.AppendToOutgoingContext(context.Background(), trace.Header, "{nonsense"), &healthpb.HealthCheckRequest{})
	if err != nil || api.Ignored() != 1 {
		t.Errorf("%v, with %d ignored", err, api.Ignored())
	}
}
