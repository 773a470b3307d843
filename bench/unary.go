package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3election/v3electionpb"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3lock/v3lockpb"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
)

// This file uses takt and etcd as other languages do: by generated clients, one call at a time.

// jsonConn lets a generated gRPC client speak JSON.
type jsonConn struct {
	client *http.Client
	url    string
	paths  map[string]string // of the methods whose path is not their name
}

var etcdPaths = map[string]string{
	"/etcdserverpb.Lease/LeaseGrant":  "/v3/lease/grant",
	"/etcdserverpb.KV/Range":          "/v3/kv/range",
	"/etcdserverpb.KV/Put":            "/v3/kv/put",
	"/etcdserverpb.KV/Txn":            "/v3/kv/txn",
	"/v3lockpb.Lock/Lock":             "/v3/lock/lock",
	"/v3lockpb.Lock/Unlock":           "/v3/lock/unlock",
	"/v3electionpb.Election/Campaign": "/v3/election/campaign",
	"/v3electionpb.Election/Resign":   "/v3/election/resign",
}

func (r *rig) jsonConn(c cluster, paths map[string]string) jsonConn {
	return jsonConn{r.httpClient(), r.scheme() + c.leader, paths}
}

func (c jsonConn) Invoke(ctx context.Context, method string, request, reply any, _ ...grpc.CallOption) error {
	body, err := protojson.Marshal(request.(proto.Message))
	if err != nil {
		return err
	}
	if body, err = post(ctx, c.client, c.url+cmp.Or(c.paths[method], method), body); err != nil {
		return err
	}
	return protojson.Unmarshal(body, reply.(proto.Message))
}

func (jsonConn) NewStream(context.Context, *grpc.StreamDesc, string, ...grpc.CallOption) (grpc.ClientStream, error) {
	return nil, errors.New("JSON has no streams")
}

// unaryConn is a new connection to a cluster's leader, for the current row.
func (r *rig) unaryConn(ctx context.Context, system func(context.Context) (cluster, error), paths map[string]string) (grpc.ClientConnInterface, error) {
	c, err := system(ctx)
	if err != nil || r.json {
		return r.jsonConn(c, paths), err
	}
	security := insecure.NewCredentials()
	if r.secure {
		security = credentials.NewTLS(r.clientTLS)
	}
	conn, err := grpc.NewClient(c.leader, grpc.WithTransportCredentials(security))
	if err == nil {
		r.closeAfterRow(conn)
	}
	return conn, err
}

func (r *rig) taktUnary(ctx context.Context) (api.TaktClient, error) {
	conn, err := r.unaryConn(ctx, r.takt, nil)
	return api.NewTaktClient(conn), err
}

var (
	longWait = durationpb.New(30 * time.Second)

	taktUnaryLocks = taktUnaryGrants(func(ctx context.Context, c api.TaktClient, name, lease string, ttl *durationpb.Duration) (*api.LockReply, error) {
		return c.Lock(ctx, &api.LockRequest{Name: name, Wait: longWait, Lease: lease, Ttl: ttl})
	})
	taktUnaryLeaders = taktUnaryGrants(func(ctx context.Context, c api.TaktClient, name, lease string, ttl *durationpb.Duration) (*api.LockReply, error) {
		return c.Campaign(ctx, &api.CampaignRequest{Name: name, Wait: longWait, Lease: lease, Ttl: ttl})
	})
	etcdUnaryLocks = etcdUnaryGrants(func(ctx context.Context, conn grpc.ClientConnInterface, name string, lease int64) (grant, error) {
		c := v3lockpb.NewLockClient(conn)
		held, err := c.Lock(ctx, &v3lockpb.LockRequest{Name: []byte(name), Lease: lease})
		return grant{unlock: func() error { return errorOf(c.Unlock(ctx, &v3lockpb.UnlockRequest{Key: held.Key})) }}, err
	})
	etcdUnaryLeaders = etcdUnaryGrants(func(ctx context.Context, conn grpc.ClientConnInterface, name string, lease int64) (grant, error) {
		c := v3electionpb.NewElectionClient(conn)
		won, err := c.Campaign(ctx, &v3electionpb.CampaignRequest{Name: []byte(name), Lease: lease})
		return grant{unlock: func() error { return errorOf(c.Resign(ctx, &v3electionpb.ResignRequest{Leader: won.Leader})) }}, err
	})
)

func errorOf[Reply any](_ Reply, err error) error { return err }

// taktUnaryGrants has each worker keep the lease that its first request opened.
func taktUnaryGrants(ask func(ctx context.Context, c api.TaktClient, name, lease string, ttl *durationpb.Duration) (*api.LockReply, error)) lockSystem {
	return lockSystem{"takt", func(ctx context.Context, r *rig) (lockConn, error) {
		c, err := r.taktUnary(ctx)
		return func() (locker, error) {
			lease, ttl := "", durationpb.New(time.Duration(r.leaseSeconds())*time.Second)
			return func(ctx context.Context, name string, _ limit) (grant, error) {
				held, err := ask(ctx, c, name, lease, ttl)
				lease, ttl = held.GetLease(), nil
				return grant{held.GetToken(), func() error {
					return errorOf(c.Unlock(ctx, &api.UnlockRequest{Lease: lease, Name: name, Token: held.Token}))
				}}, err
			}, nil
		}, err
	}}
}

func etcdUnaryGrants(ask func(ctx context.Context, conn grpc.ClientConnInterface, name string, lease int64) (grant, error)) lockSystem {
	return lockSystem{"etcd", func(ctx context.Context, r *rig) (lockConn, error) {
		conn, err := r.unaryConn(ctx, r.etcd, etcdPaths)
		return func() (locker, error) {
			lease, err := etcdserverpb.NewLeaseClient(conn).LeaseGrant(ctx, &etcdserverpb.LeaseGrantRequest{TTL: int64(r.leaseSeconds())})
			return func(ctx context.Context, name string, _ limit) (grant, error) { return ask(ctx, conn, name, lease.ID) }, err
		}, err
	}}
}

// unaryStore is the store that the Go client fills and audits for the unary rows.
const unaryStore = takt.Strict2PL

// taktUnaryBank makes a transfer with a script.
func taktUnaryBank(ctx context.Context, r *rig) (bank, error) {
	b, err := taktBank(unaryStore)(ctx, r)
	if err != nil {
		return b, err
	}
	c, err := r.taktUnary(ctx)
	b.transfer = func(ctx context.Context, from, to string) error {
		reply, err := c.Txn(ctx, &api.ScriptRequest{Store: string(unaryStore), Script: fmt.Sprintf("add %s -1\nadd %s 1", from, to)})
		if err == nil && !reply.Committed {
			return errors.New(reply.Reason)
		}
		return err
	}
	return b, err
}

func taktUnaryKeyValues(ctx context.Context, r *rig, keys []string) (keyValues, error) {
	if _, err := taktKeyValues(unaryStore)(ctx, r, keys); err != nil {
		return keyValues{}, err
	}
	c, err := r.taktUnary(ctx)
	return keyValues{
		keys: keys,
		get: func(ctx context.Context, key string, _ bool) (bool, error) {
			reply, err := c.Get(ctx, &api.GetRequest{Store: string(unaryStore), Key: key})
			return reply.GetFound(), err
		},
		put: func(ctx context.Context, key string, value []byte) error {
			return errorOf(c.Put(ctx, &api.PutRequest{Store: string(unaryStore), Key: key, Content: &api.PutRequest_Binary{Binary: value}}))
		},
	}, err
}
