package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"math"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/gofrs/flock"
	"go.etcd.io/etcd/client/pkg/v3/transport"
	"go.etcd.io/etcd/client/pkg/v3/types"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver/api/v3client"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/journal"
)

// EmbeddedConfig describes one member of an embedded etcd.
type EmbeddedConfig struct {
	Dir        string
	Name       string
	Address    string            // where takt's clients reach this server
	Cluster    map[string]string // each member's peer address, by name; nil for a lone server
	PeerListen string            // if not this member's own entry in Cluster
	Join       bool              // a first start must find the cluster running
	TLS        *auth.Folder      // nil for plain text
	Log        *slog.Logger
	// Patience, if set, is how long the nomination stays as it is once this member has
	// begun or ceased to lead etcd. Meanwhile the nominee asks for the lead back,
	// unless the epoch has risen beyond the one given. rival is the address of the last
	// other server that led, if any.
	Patience func(leading bool, rival string) (wait time.Duration, epoch uint64)
}

// Embedded is an etcd member inside this process. It has no client port. The
// coordinator sits on etcd's leader, which saves each write a hop.
type Embedded struct {
	*store
	config EmbeddedConfig
	folder *flock.Flock
	etcd   *embed.Etcd
	client *clientv3.Client
	fatal  *fatal
	seed   []*api.Record // a restored journal that is yet to be loaded
	token  string        // which a new cluster's members must agree on
}

const (
	heartbeat       = 25 * time.Millisecond
	electionTimeout = 250 * time.Millisecond
	quotaBytes      = 8 << 30
	embeddedPrefix  = "takt/"
	// lonePeer stands in for the peer address of a server that has no peers.
	lonePeer = "127.0.0.1:1"
)

// StartEmbedded starts a member. It does not wait for the others.
func StartEmbedded(config EmbeddedConfig) (*Embedded, error) {
	folder, err := openFolder(config.Dir)
	if err != nil {
		return nil, err
	}
	e := &Embedded{config: config, folder: folder, fatal: newFatal()}
	started := make(chan error, 1)
	go func() {
		started <- e.startEtcd()
	}()
	select {
	case err = <-started:
	case <-e.fatal.Done():
		err = context.Cause(e.fatal)
	}
	if err != nil {
		_ = folder.Close()
		return nil, e.explain(err)
	}
	e.client = v3client.New(e.etcd.Server)
	e.store = newStore(e.client, embeddedPrefix, config.Log)
	if err := e.checkMembership(); err != nil {
		e.Close()
		return nil, err
	}
	return e, nil
}

func (e *Embedded) startEtcd() error {
	if err := e.readSeed(); err != nil {
		return plain{err}
	}
	for tries := 5; ; tries-- {
		config := e.etcdConfig()
		if err := e.joinIfExpected(config); err != nil {
			return plain{err}
		}
		var err error
		e.etcd, err = embed.StartEtcd(config)
		// A join fails so, and leaves nothing behind, if another member is added just then.
		if err == nil || tries == 1 || !strings.Contains(err.Error(), "error validating peerURLs") {
			return err
		}
	}
}

// plain marks an error that needs no explaining.
type plain struct{ error }

func (e *Embedded) etcdConfig() *embed.Config {
	c, ours := embed.NewConfig(), e.config
	c.Name, c.Dir = ours.Name, filepath.Join(ours.Dir, "etcd")
	c.ZapLoggerBuilder = embed.NewZapLoggerBuilder(zapLogger(ours.Log, e.fatal))
	c.TickMs, c.ElectionMs = uint(heartbeat.Milliseconds()), uint(electionTimeout.Milliseconds())
	c.QuotaBackendBytes = quotaBytes
	// A record can be half a megabyte, and etcd's defaults would keep thousands in memory.
	c.SnapshotCount, c.SnapshotCatchUpEntries = 5000, 200
	c.CompactionBatchLimit = 100 // writes wait while a batch is hashed, and records can be large
	c.MaxLearners = 4
	c.MaxWalFiles, c.MaxSnapFiles = 2, 2
	// etcd publishes this address to the other members, and nothing listens there for it.
	c.ListenClientUrls, c.AdvertiseClientUrls = nil, []url.URL{{Scheme: "http", Host: ours.Address}}

	if f := ours.TLS; f != nil && ours.Cluster != nil {
		// Whoever is let in here can write anything, and clients have the same authority as
		// servers. The common name keeps them out; the source address, which NAT changes, need not match.
		c.PeerTLSInfo = transport.TLSInfo{
			TrustedCAFile: f.Path(auth.AuthorityFile), CertFile: f.Path(auth.CertificateFile), KeyFile: f.Path(auth.KeyFile),
			ClientCertAuth: true, AllowedCNs: []string{auth.ServerName}, SkipClientSANVerify: true,
		}
	}
	cluster := ours.Cluster
	if cluster == nil {
		c.ListenPeerUrls, cluster = nil, map[string]string{ours.Name: lonePeer}
	} else {
		c.ListenPeerUrls = []url.URL{e.peerURL(cmp.Or(ours.PeerListen, cluster[ours.Name]))}
	}
	c.AdvertisePeerUrls = []url.URL{e.peerURL(cluster[ours.Name])}
	var members []string
	for _, name := range slices.Sorted(maps.Keys(cluster)) {
		peer := e.peerURL(cluster[name])
		members = append(members, name+"="+peer.String())
	}
	c.InitialCluster, c.InitialClusterToken = strings.Join(members, ","), e.token
	return c
}

func (e *Embedded) peerURL(addr string) url.URL {
	if e.config.TLS != nil {
		return url.URL{Scheme: "https", Host: addr}
	}
	return url.URL{Scheme: "http", Host: addr}
}

// checkMembership catches flags that describe another cluster than the data folder
// does. etcd would ignore them, and three lone servers would each grant every lock.
func (e *Embedded) checkMembership() error {
	server, ours := e.etcd.Server, e.config
	members := server.Cluster().Members()
	self := server.Cluster().Member(server.MemberID())
	switch {
	case self == nil:
		return nil // it has yet to hear of itself, or is about to hear that it was removed
	case len(members) == 1 && len(ours.Cluster) > 1 && len(self.ClientURLs) > 0:
		return fmt.Errorf("the data folder %s belongs to a server with no peers, and --cluster lists %d; use an empty folder, or grow that server with `takt member add`", ours.Dir, len(ours.Cluster))
	case len(members) > 1 && ours.Cluster == nil:
		return fmt.Errorf("the data folder %s belongs to one of %d servers; give its --name and --cluster", ours.Dir, len(members))
	case len(members) > 1 && self.Name != "" && self.Name != ours.Name:
		return fmt.Errorf("the data folder %s belongs to the server %q, not to %q", ours.Dir, self.Name, ours.Name)
	case len(members) > 1 && !strings.HasPrefix(self.PeerURLs[0], e.peerURL("").Scheme+":"):
		return fmt.Errorf("the data folder %s belongs to a cluster whose peers use %s, and --tls cannot be switched on or off in place; use `takt backup` and `takt restore`", ours.Dir, self.PeerURLs[0])
	}
	return nil
}

// Run implements [Engine].
func (e *Embedded) Run(ctx context.Context, nominate func(bool)) error {
	server := e.etcd.Server
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go e.maintain(ctx)
	// etcd does not announce that it has no leader, and can miss other changes.
	poll := time.NewTicker(2 * heartbeat)
	defer poll.Stop()
	nominated, agreed, rival := false, time.Now(), types.ID(0)
	for {
		changed := server.LeaderChangedNotify()
		if leader := server.Leader(); leader != 0 && leader != server.MemberID() {
			rival = leader
		}
		if leading := e.sow(ctx) && e.leading(); leading == nominated {
			agreed = time.Now()
		} else if !e.holdOut(ctx, leading, rival, agreed) {
			nominated, agreed = leading, time.Now()
			nominate(nominated)
		}
		select {
		case <-changed:
		case <-poll.C:
		case <-ctx.Done():
			return nil
		case <-e.fatal.Done():
			return e.explain(context.Cause(e.fatal))
		case <-server.StopNotify():
			return errors.New("this server has been removed from its cluster; to join again, it needs `takt member add`, an empty data folder, and the others running")
		}
	}
}

// Perform implements [Engine]. A member that is removed stops by itself, and would close
// its database under a read that it does not know of. Writes go through its own loop.
func (e *Embedded) Perform(ctx context.Context, op journal.Op) *journal.Result {
	if op.Kind == journal.Append || op.Kind == journal.Raise {
		return e.store.Perform(ctx, op)
	}
	result := make(chan *journal.Result, 1)
	e.etcd.Server.GoAttach(func() { result <- e.store.Perform(ctx, op) })
	select {
	case r := <-result:
		return r
	case <-e.etcd.Server.StoppingNotify():
		return &journal.Result{Err: errors.New("etcd has stopped")}
	}
}

// holdOut reports whether the nomination stays as it is, though etcd's lead moved at since.
func (e *Embedded) holdOut(ctx context.Context, leading bool, rival types.ID, since time.Time) bool {
	if e.config.Patience == nil {
		return false
	}
	server, address := e.etcd.Server, ""
	if member := server.Cluster().Member(rival); member != nil {
		address = hostOf(member.ClientURLs)
	}
	wait, epoch := e.config.Patience(leading, address)
	if time.Since(since) >= wait {
		return false
	}
	if leader := server.Lead(); !leading && leader != 0 {
		ctx, cancel := context.WithTimeout(ctx, electionTimeout)
		defer cancel()
		// A coordinator that slept through a takeover would take the lead from its successor.
		read := e.Perform(ctx, journal.Op{Kind: journal.Read, Head: journal.Head{Number: math.MaxInt64}})
		if read.Err == nil && read.Head.Epoch > epoch {
			return false
		} else if read.Err == nil {
			_ = server.MoveLeader(ctx, leader, uint64(server.MemberID())) // Run sees how it went
		}
	}
	return true
}

func (e *Embedded) leading() bool { return e.etcd.Server.Leader() == e.etcd.Server.MemberID() }

// Servers implements [Engine].
func (e *Embedded) Servers(context.Context) (servers []*api.ServerInfo, _ error) {
	for _, member := range e.Members() {
		servers = append(servers, &api.ServerInfo{Name: cmp.Or(member.Name, member.PeerAddress), Address: member.Address})
	}
	return servers, nil
}

// Resign implements [Engine].
func (e *Embedded) Resign() {
	done := make(chan error, 1)
	go func() { done <- e.etcd.Server.TryTransferLeadershipOnShutdown() }()
	select {
	case <-done: // if it failed, the others hold an election
	case <-time.After(2 * electionTimeout):
	}
}

// Close implements [Engine].
func (e *Embedded) Close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		_ = e.client.Close()
		e.etcd.Server.HardStop()
		e.etcd.Close()
		_ = e.folder.Close()
	}()
	select {
	case <-closed:
	case <-e.fatal.Done(): // one of etcd's goroutines will never return
	}
}
