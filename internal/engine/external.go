package engine

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/takt/takt/api"
)

// ExternalConfig describes an etcd that somebody else runs.
type ExternalConfig struct {
	Endpoints          []string
	Prefix             string
	Username, Password string
	TLS                *tls.Config
	Name, Address      string // of this server
	Log                *slog.Logger
}

// External is an etcd that may be shared, so it is never compacted or defragmented from here.
type External struct {
	*store
	config  ExternalConfig
	client  *clientv3.Client
	leaving context.Context
	resign  context.CancelFunc
}

const (
	connectTimeout = 3 * time.Second
	// candidacySeconds is the shortest lease of an etcd with default settings. A dead
	// coordinator is replaced after that long.
	candidacySeconds = 2
)

// ConnectExternal checks that etcd answers, and that the prefix may be read.
func ConnectExternal(ctx context.Context, config ExternalConfig) (*External, error) {
	client, err := clientv3.New(clientv3.Config{
		Endpoints: config.Endpoints, Username: config.Username, Password: config.Password, TLS: config.TLS,
		DialTimeout: connectTimeout, DialKeepAliveTime: 10 * time.Second, DialKeepAliveTimeout: 2 * time.Second,
		Logger: zapLogger(config.Log, newFatal()),
	})
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		defer cancel()
		if _, err = client.Get(ctx, config.Prefix, clientv3.WithPrefix(), clientv3.WithCountOnly()); err != nil {
			_ = client.Close()
		}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot use etcd at %s: %w; check --etcd and its TLS and password options", strings.Join(config.Endpoints, ", "), err)
	}
	e := &External{store: newStore(client, config.Prefix, config.Log), config: config, client: client}
	e.leaving, e.resign = context.WithCancel(context.Background())
	return e, nil
}

func (e *External) candidates() string { return e.config.Prefix + "servers" }

// Run implements [Engine].
func (e *External) Run(ctx context.Context, nominate func(bool)) error {
	for ctx.Err() == nil && e.leaving.Err() == nil {
		if err := e.stand(nominate); err != nil && e.leaving.Err() == nil {
			e.warn(err)
			select {
			case <-time.After(250 * time.Millisecond):
			case <-e.leaving.Done():
			}
		}
	}
	<-ctx.Done()
	return nil
}

// stand is one candidacy in etcd's own election, which lasts as long as its etcd lease.
func (e *External) stand(nominate func(bool)) error {
	ctx, cancel := context.WithCancel(e.leaving)
	defer cancel()
	session, err := concurrency.NewSession(e.client, concurrency.WithTTL(candidacySeconds), concurrency.WithContext(ctx))
	if err != nil {
		return err
	}
	defer func() {
		ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
		defer cancel()
		_, _ = e.client.Revoke(ctx, session.Lease()) // or else it expires
	}()
	go func() {
		<-session.Done()
		cancel()
	}()
	// Campaign would wait for ever for etcd to take a cancelled candidacy back.
	won := make(chan error, 1)
	go func() {
		won <- concurrency.NewElection(session, e.candidates()).Campaign(ctx, e.config.Address+" "+e.config.Name)
	}()
	select {
	case err = <-won:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err == nil {
		nominate(true)
		<-ctx.Done()
		nominate(false)
	}
	return err
}

// Servers implements [Engine]. It knows only of those that are running.
func (e *External) Servers(ctx context.Context) (servers []*api.ServerInfo, _ error) {
	response, err := e.client.Get(ctx, e.candidates()+"/", clientv3.WithPrefix(), clientv3.WithSerializable())
	if err != nil {
		return nil, err
	}
	for _, kv := range response.Kvs {
		address, name, _ := strings.Cut(string(kv.Value), " ")
		servers = append(servers, &api.ServerInfo{Name: name, Address: address})
	}
	slices.SortFunc(servers, func(a, b *api.ServerInfo) int { return cmp.Compare(a.Name, b.Name) })
	return servers, nil
}

// Resign implements [Engine].
func (e *External) Resign() { e.resign() }

// Close implements [Engine].
func (e *External) Close() { _ = e.client.Close() }
