package server_test

import (
	"context"
	"crypto/tls"
	"math/rand/v2"
	"testing"
	"time"

	"google.golang.org/grpc/metadata"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/session"
)

// stream opens a lease on a bare session, and returns a function that asks it one thing.
func (s *secured) stream(ctx context.Context, t *testing.T, who string) func(*api.Request) (*api.Reply, error) {
	conn, err := session.Dial(s.Addr(s.Coordinator()), func(string) *tls.Config { return s.as(t, who) })
	noError(t, err)
	t.Cleanup(func() { conn.Close() })
	stream, err := api.NewTaktClient(conn).Session(ctx)
	noError(t, err)
	hello := &api.Hello{Lease: &api.Lease{Id: rand.Uint64(), TtlNs: int64(time.Minute)}, Fresh: true, Attempt: 1}
	noError(t, stream.Send(&api.Requests{Batch: []*api.Request{{Kind: &api.Request_Hello{Hello: hello}}}}))
	var id uint64
	return func(request *api.Request) (*api.Reply, error) {
		id++
		request.Id = id
		err := stream.Send(&api.Requests{Batch: []*api.Request{request}})
		for err == nil {
			var replies *api.Replies
			replies, err = stream.Recv()
			for _, reply := range replies.GetBatch() {
				if reply.Id == id {
					return reply, nil
				}
			}
		}
		return nil, err
	}
}

func (s *secured) testBranches(t *testing.T) {
	app, ci := s.stream(t.Context(), t, "app"), s.stream(t.Context(), t, "ci")
	prepare := func() *api.Request {
		return &api.Request{Kind: &api.Request_Txn{Txn: &api.TxnRequest{Txn: rand.Uint64(), Finish: api.Finish_FINISH_COMMIT, Prepare: "b"}}}
	}
	finish := func() *api.Request {
		return &api.Request{Kind: &api.Request_FinishBranch{FinishBranch: &api.FinishBranchRequest{Name: "b"}}}
	}
	for i, c := range []struct {
		ask     func(*api.Request) (*api.Reply, error)
		request *api.Request
		want    api.Reason
	}{
		{ask: ci, request: prepare()},
		{ask: ci, request: prepare()}, // a retry
		{app, prepare(), api.Reason_REASON_DENIED},
		{app, finish(), api.Reason_REASON_DENIED},
		{ask: ci, request: finish()},
	} {
		reply, err := c.ask(c.request)
		noError(t, err)
		if got := max(reply.GetFailure().GetReason(), reply.GetTxn().GetFailure().GetReason()); got != c.want {
			t.Errorf("step %d: got %v, want %v", i, reply, c.want)
		}
	}
}

func (s *secured) testStreamEndsWithItsToken(t *testing.T) {
	expires := time.Now().Add(2 * time.Second)
	token, err := s.folder(t, "app").Token(auth.Identity{Name: "app", Role: auth.Client}, expires)
	noError(t, err)
	ask := s.stream(metadata.AppendToOutgoingContext(t.Context(), "authorization", "Bearer "+token), t, "")
	renew := &api.Request{Kind: &api.Request_Renew{Renew: &api.Nothing{}}}
	if _, err := ask(renew); err != nil && time.Until(expires) > time.Second { // a token counts whole seconds
		t.Fatal(err)
	}
	time.Sleep(time.Until(expires))
	if reply, err := ask(renew); err == nil {
		t.Errorf("the token has expired, and the answer is %v", reply)
	}
}
