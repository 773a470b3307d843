package server

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/coordinator"
	"github.com/takt/takt/internal/session"
	"github.com/takt/takt/protocol"
)

const (
	// patience is how long a call waits for there to be a coordinator.
	patience   = 5 * time.Second
	retryEvery = 25 * time.Millisecond
)

var errNoCoordinator = api.Fail(api.Reason_REASON_UNAVAILABLE, "the cluster has no coordinator; are most of its servers running?").Err()

// call has the coordinator answer a request that is safe to repeat, wherever the
// coordinator is and even if it changes meanwhile.
func (s *Server) call(ctx context.Context, request *api.Request) (*api.Reply, error) {
	return s.retry(ctx, func() (*api.Reply, error) { return s.attempt(ctx, request) })
}

func (s *Server) retry(ctx context.Context, attempt func() (*api.Reply, error)) (*api.Reply, error) {
	var giveUp time.Time
	for {
		r, began := s.node.reign.Load(), time.Now()
		reply, err := attempt()
		if status.Code(err) != codes.Unavailable {
			return reply, err
		}
		// An attempt that lasted was waiting for a lock, not for a coordinator.
		if giveUp.IsZero() || time.Since(began) > patience {
			giveUp = time.Now().Add(patience)
		}
		if time.Now().After(giveUp) {
			return nil, errNoCoordinator
		}
		select {
		case <-r.Done():
		case <-time.After(retryEvery):
		case <-ctx.Done():
		}
		switch {
		case ctx.Err() != nil:
			return nil, status.FromContextError(ctx.Err()).Err()
		case s.life.Err() != nil && s.node.reign.Load().Err() != nil:
			return nil, api.Fail(api.Reason_REASON_UNAVAILABLE, "%v", context.Cause(s.life)).Err()
		}
	}
}

// attempt asks the coordinator once. If its error has the code Unavailable, the request
// may or may not have taken effect.
func (s *Server) attempt(ctx context.Context, request *api.Request) (reply *api.Reply, err error) {
	if r := s.node.reign.Load(); r.here {
		reply, err = s.callHere(ctx, request)
	} else {
		reply, err = s.forward(ctx, r, request)
	}
	if why := reply.GetFailure(); why != nil {
		return nil, why.Err()
	}
	return reply, err
}

func (s *Server) callHere(ctx context.Context, request *api.Request) (*api.Reply, error) {
	n, answer := s.node, make(chan *api.Reply, 1)
	id, ok := n.attach(func(m coordinator.Message) {
		select {
		case answer <- m.Reply:
		default:
		}
	}, func(env coordinator.Env, id protocol.ID) { n.machine.Call(env, id, identityOf(ctx), request) })
	if !ok {
		return nil, errNotCoordinator
	}
	defer n.detach(id)
	select {
	case reply := <-answer:
		if reply == nil {
			return nil, errNotCoordinator
		}
		return reply, nil
	case <-ctx.Done():
		return nil, status.FromContextError(ctx.Err()).Err()
	}
}

func (s *Server) forward(ctx context.Context, r *reign, request *api.Request) (*api.Reply, error) {
	onward, cancel, peer, err := s.towardCoordinator(ctx, r)
	if err != nil {
		return nil, err
	}
	defer cancel()
	reply, err := peer.Forward(onward, request)
	if status.Code(err) == codes.Canceled && ctx.Err() == nil {
		return nil, errNotCoordinator
	}
	return reply, err
}

// towardCoordinator returns a connection to r's coordinator, and a context that ends with r.
func (s *Server) towardCoordinator(ctx context.Context, r *reign) (context.Context, func(), api.TaktClient, error) {
	address := r.coordinator.GetAddress()
	if address == "" || address == s.config.Advertise {
		return nil, nil, nil, errNotCoordinator
	}
	conn, err := s.peers.dial(address)
	if err != nil {
		return nil, nil, nil, errNotCoordinator
	}
	ctx, cancel := context.WithCancel(s.onBehalf(ctx))
	stop := context.AfterFunc(r, cancel)
	return ctx, func() { stop(); cancel() }, api.NewTaktClient(conn), nil
}

func (s service) Forward(ctx context.Context, request *api.Request) (*api.Reply, error) {
	return s.callHere(ctx, request)
}

// peers is the connections to the other servers' client ports.
type peers struct {
	tls   session.TLS
	mu    sync.Mutex
	conns map[string]*grpc.ClientConn
}

func (p *peers) dial(address string) (*grpc.ClientConn, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if conn := p.conns[address]; conn != nil {
		return conn, nil
	}
	conn, err := session.Dial(address, p.tls)
	if err == nil {
		if p.conns == nil {
			p.conns = map[string]*grpc.ClientConn{}
		}
		p.conns[address] = conn
	}
	return conn, err
}

func (p *peers) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		_ = conn.Close()
	}
}
