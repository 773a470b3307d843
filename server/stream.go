package server

import (
	"context"

	"google.golang.org/grpc/metadata"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/coordinator"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/protocol"
)

// maxQueuedReplies bounds what waits for a client that has stopped reading. Past it the
// stream is dropped, which costs the client nothing but a new report.
const maxQueuedReplies = 250_000

var errNotCoordinator = api.Fail(api.Reason_REASON_UNAVAILABLE, "this server is not the coordinator").Err()

func (s service) Session(stream api.Takt_SessionServer) error {
	if err := s.doorway.crowded(); err != nil {
		return err
	}
	if len(metadata.ValueFromIncomingContext(stream.Context(), api.RelayHeader)) > 0 && !s.node.reign.Load().here {
		return s.relay(stream)
	}
	ctx, hangUp := context.WithCancel(stream.Context())
	defer hangUp()
	outbox := host.NewMailbox[*api.Reply]()
	defer outbox.Close()

	n := s.node
	deliver := func(m coordinator.Message) {
		if m.Hangup || outbox.Put(m.Reply) > maxQueuedReplies {
			outbox.Close()
			hangUp()
		}
	}
	id, ok := n.attach(deliver, func(env coordinator.Env, id protocol.ID) { n.machine.Open(env, id, identityOf(ctx)) })
	if !ok {
		return errNotCoordinator
	}
	defer n.detach(id)

	// Send and Recv end only when this function returns, so it calls neither.
	go func() {
		for batch := range outbox.Batches {
			for chunk := range api.Chunks(batch) {
				if stream.Send(&api.Replies{Batch: chunk}) != nil {
					return
				}
			}
		}
	}()
	go func() {
		defer hangUp()
		caller, refuse := callerOf(ctx), func(reply *api.Reply) { deliver(coordinator.Message{Reply: reply}) }
		for {
			requests, err := stream.Recv()
			if err == nil {
				requests.Batch, err = s.screen(caller, requests.Batch, refuse)
			}
			if err != nil {
				return
			}
			n.host.Do(func(env coordinator.Env) { n.machine.Requests(env, id, requests.Batch) })
		}
	}()
	<-ctx.Done()
	return errNotCoordinator
}

// relay passes a stream on to the coordinator, for as long as that one is in office.
func (s service) relay(stream api.Takt_SessionServer) error {
	ctx, cancel, peer, err := s.towardCoordinator(stream.Context(), s.node.reign.Load())
	if err != nil {
		return err
	}
	defer cancel()
	onward, err := peer.Session(ctx)
	if err != nil {
		return errNotCoordinator
	}
	go pipe(stream.Recv, onward.Send, cancel)
	go pipe(onward.Recv, stream.Send, cancel)
	<-ctx.Done()
	return errNotCoordinator
}

func pipe[M any](receive func() (M, error), send func(M) error, done func()) {
	defer done()
	for {
		if m, err := receive(); err != nil || send(m) != nil {
			return
		}
	}
}
