package server

import (
	"cmp"
	"context"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/auth"
)

// allNames is what an identity with prefixes may not use.
const allNames = ""

// mayCall explains why id may not call the method that takes this request, or returns nil.
// The coordinator adds that a lease answers only to the identity that opened it.
func mayCall(id auth.Identity, request any) error {
	switch r := request.(type) {
	case *grpc_health_v1.HealthCheckRequest:
		return nil
	case *api.Request: // Forward, which only a server reaches, and after it has checked the caller
		return nil
	case *api.StatusRequest, *api.MembersRequest, *api.SitesRequest, *api.TimeRequest:
		return id.May(auth.ReadOnly)
	case *grpc_reflection_v1.ServerReflectionRequest, *grpc_reflection_v1alpha.ServerReflectionRequest: //nolint:staticcheck // gRPC still serves both
		return id.May(auth.ReadOnly)
	case *api.LocksRequest:
		return id.May(auth.ReadOnly, cmp.Or(r.Name, r.Prefix))
	case *api.LeaderRequest:
		return id.May(auth.ReadOnly, r.Name)
	case *api.LockRequest:
		return id.May(auth.Client, namesOf(r)...)
	case *api.CampaignRequest:
		return id.May(auth.Client, r.Name)
	case *api.RenewRequest, *api.UnlockRequest, *api.DowngradeRequest, *api.CloseRequest:
		return id.May(auth.Client)
	case *api.EvictRequest:
		if r.Space == api.Space_SPACE_GROUP { // members report those that they cannot reach
			return id.May(auth.Client, r.Name)
		}
		return id.May(auth.Admin, r.Name)
	case *api.HandoverRequest:
		return id.May(auth.Admin, r.Name)
	case *api.GetRequest, *api.ScanRequest, *api.WatchRequest:
		return id.May(auth.ReadOnly, storeOf(r.(inStore)))
	case *api.PutRequest, *api.DeleteRequest:
		return id.May(auth.Client, storeOf(r.(inStore)))
	case *api.ScriptRequest, *api.StoresRequest: // each store is checked as it comes up
		return id.May(auth.ReadOnly)
	case *api.CreateStoreRequest:
		return id.May(auth.Client, r.Name)
	case *api.DeleteStoreRequest:
		return id.May(auth.Admin, r.Name)
	}
	return id.May(auth.Admin, allNames)
}

// maySend is mayCall for a request on a session's stream.
func maySend(id auth.Identity, request *api.Request) error {
	switch r := request.Kind.(type) {
	case *api.Request_Hello, *api.Request_Turn, *api.Request_Reported, *api.Request_Renew, *api.Request_Goodbye,
		*api.Request_Release, *api.Request_Downgrade, *api.Request_Unobserve: // these concern only its own lease
		return id.May(auth.ReadOnly)
	case *api.Request_Observe:
		return id.May(auth.ReadOnly, r.Observe.GetName())
	case *api.Request_Acquire:
		return id.May(auth.Client, r.Acquire.GetNames()...)
	case *api.Request_Foresee:
		return id.May(auth.Client, r.Foresee.GetNames()...)
	case *api.Request_Sites:
		return id.May(auth.ReadOnly)
	case *api.Request_FinishBranch:
		if !r.FinishBranch.GetOverride() {
			return id.May(auth.Client)
		}
	case *api.Request_Txn:
		return mayTransact(id, r.Txn)
	case *api.Request_Changes:
		return id.May(auth.ReadOnly, r.Changes.GetStore())
	}
	return id.May(auth.Admin, allNames)
}

func mayTransact(id auth.Identity, request *api.TxnRequest) error {
	for _, op := range request.GetOperations() {
		var err error
		switch op.GetVerb() {
		case api.Verb_VERB_NEST, api.Verb_VERB_COMMIT_NESTED, api.Verb_VERB_ABORT_NESTED:
		case api.Verb_VERB_GET, api.Verb_VERB_SCAN, api.Verb_VERB_RELEASE:
			err = id.May(auth.ReadOnly, op.Store)
		default:
			err = id.May(auth.Client, op.GetStore())
		}
		if err != nil {
			return err
		}
	}
	if request.GetProposal() != nil || request.GetPrepare() != "" {
		return id.May(auth.Client)
	}
	return id.May(auth.ReadOnly)
}

// authorize stands before each unary method, on both protocols.
func authorize(ctx context.Context, request any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	if err := mayCall(callerOf(ctx), request); err != nil {
		return nil, denied(err).Err()
	}
	return next(ctx, request)
}

// screen answers the requests of a session that id may not make, and returns the others.
// An error ends the session.
func (s *Server) screen(id auth.Identity, batch []*api.Request, answer func(*api.Reply)) ([]*api.Request, error) {
	if s.tls == nil {
		return batch, nil
	}
	if err := s.tls.Admits(id); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(batch, func(request *api.Request) bool {
		why := denied(maySend(id, request))
		if why != nil {
			answer(&api.Reply{Id: request.Id, Kind: &api.Reply_Failure{Failure: why}})
		}
		return why != nil
	}), nil
}

func denied(err error) *api.Failure {
	if err == nil {
		return nil
	}
	return api.Fail(api.Reason_REASON_DENIED, "permission denied: %v", err)
}
