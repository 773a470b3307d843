package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.etcd.io/etcd/client/pkg/v3/types"
	"go.etcd.io/etcd/server/v3/embed"
	"go.etcd.io/etcd/server/v3/etcdserver"
	"go.etcd.io/etcd/server/v3/etcdserver/api/membership"
	"go.etcd.io/etcd/server/v3/etcdserver/api/rafthttp"
	etcderrors "go.etcd.io/etcd/server/v3/etcdserver/errors"
	"go.etcd.io/etcd/server/v3/storage/wal"
	"go.uber.org/zap"

	"github.com/takt/takt/api"
)

// Members lists the members, by name.
func (e *Embedded) Members() (members []*api.Member) {
	for _, m := range e.etcd.Server.Cluster().Members() {
		member := &api.Member{Name: m.Name, Address: hostOf(m.ClientURLs), Voting: !m.IsLearner}
		if peer := hostOf(m.PeerURLs); peer != lonePeer {
			member.PeerAddress = peer
		}
		members = append(members, member)
	}
	slices.SortFunc(members, func(a, b *api.Member) int { return cmp.Compare(a.Name, b.Name) })
	return members
}

func hostOf(urls []string) string {
	for _, text := range urls {
		if u, err := url.Parse(text); err == nil {
			return u.Host
		}
	}
	return ""
}

// AddMember makes room for a new server. It has no vote until it has caught up, so the
// cluster is no weaker while it is being started. It is safe to repeat.
func (e *Embedded) AddMember(ctx context.Context, peerAddress string) error {
	if e.config.Cluster == nil {
		return fmt.Errorf("this server has no peer address; restart it, which costs no lock, with --data %s --name a --cluster a=HOST:PORT", e.config.Dir)
	}
	e.tendMembers(ctx) // the newcomer will need this server's own address
	return e.reconfigure(ctx, func(ctx context.Context) error {
		if m := e.findMember(peerAddress); m != nil && m.IsStarted() {
			return fmt.Errorf("%s is the peer address of %q; to replace that server, remove it first", peerAddress, m.Name)
		} else if m != nil {
			return nil
		}
		now := time.Now()
		_, err := e.etcd.Server.AddMember(ctx, *membership.NewMemberAsLearner("", types.URLs{e.peerURL(peerAddress)}, "", &now))
		return err
	})
}

// ErrNoMember is the kind of RemoveMember's error for a server that is not in the cluster.
var ErrNoMember = errors.New("no such member")

// RemoveMember takes a server out by its name or peer address. If it is running, it stops.
func (e *Embedded) RemoveMember(ctx context.Context, member string) error {
	server, leaving := e.etcd.Server, e.findMember(member)
	if leaving == nil {
		return fmt.Errorf("%w: %q; see `takt member list`", ErrNoMember, member)
	}
	if voters := server.Cluster().(*membership.RaftCluster).VotingMemberIDs(); slices.Equal(voters, []types.ID{leaving.ID}) {
		return errors.New("the last server of a cluster cannot be removed")
	}
	return e.reconfigure(ctx, func(ctx context.Context) error {
		if server.Leader() == leaving.ID && leaving.ID != server.MemberID() {
			_ = server.MoveLeader(ctx, uint64(leaving.ID), uint64(server.MemberID())) // or else there is an election
		} else if server.Leader() == leaving.ID {
			e.Resign()
		}
		if _, err := server.RemoveMember(ctx, uint64(leaving.ID)); err != nil && !server.IsIDRemoved(uint64(leaving.ID)) {
			return err
		}
		return nil
	})
}

func (e *Embedded) findMember(nameOrPeer string) *membership.Member {
	for _, m := range e.etcd.Server.Cluster().Members() {
		if nameOrPeer != "" && (m.Name == nameOrPeer || hostOf(m.PeerURLs) == nameOrPeer) {
			return m
		}
	}
	return nil
}

// reconfigure keeps trying, since etcd refuses until its members have been connected for 5 seconds.
func (e *Embedded) reconfigure(ctx context.Context, change func(context.Context) error) error {
	for giveUp := time.Now().Add(8 * time.Second); ; time.Sleep(200 * time.Millisecond) {
		attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
		err := change(attempt)
		passing := attempt.Err() != nil || errors.Is(err, etcderrors.ErrUnhealthy) || errors.Is(err, etcderrors.ErrNotEnoughStartedMembers)
		cancel()
		switch {
		case err == nil || !passing:
			return err
		case ctx.Err() != nil || time.Now().After(giveUp):
			return fmt.Errorf("too few of the servers are up for this change (%w); start those that are down, or remove a dead one first", err)
		}
	}
}

// tendMembers is the leader's part: it gives new members their votes, and a lone server
// that has been given a peer address that address.
func (e *Embedded) tendMembers(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	members := e.etcd.Server.Cluster().Members()
	for _, m := range members {
		if m.IsLearner && m.IsStarted() {
			if _, err := e.etcd.Server.PromoteMember(ctx, uint64(m.ID)); err == nil {
				e.log.Info("a new server has caught up, and now votes", "name", m.Name)
			}
		}
	}
	if own := e.peerURL(cmp.Or(e.config.Cluster[e.config.Name], lonePeer)); len(members) == 1 && members[0].PeerURLs[0] != own.String() {
		members[0].PeerURLs = []string{own.String()}
		_, _ = e.etcd.Server.UpdateMember(ctx, *members[0]) // the next round tries again
	}
}

// joinIfExpected turns a first start into a join, if a running peer is waiting for this server.
func (e *Embedded) joinIfExpected(c *embed.Config) error {
	ours := e.config
	if len(ours.Cluster) < 2 || wal.Exist(filepath.Join(c.Dir, "member", "wal")) {
		return nil
	}
	var peers []string
	for _, name := range slices.Sorted(maps.Keys(ours.Cluster)) {
		if peer := e.peerURL(ours.Cluster[name]); name != ours.Name {
			peers = append(peers, peer.String())
		}
	}
	transport, err := rafthttp.NewRoundTripper(c.PeerTLSInfo, time.Second)
	if err != nil {
		return err
	}
	cluster, err := etcdserver.GetClusterFromRemotePeers(zap.NewNop(), peers, transport)
	if err != nil && ours.Join {
		return fmt.Errorf("--join found no server at %s; try again once one of them is running", strings.Join(peers, ", "))
	} else if err != nil {
		return nil //nolint:nilerr // nobody is up: this is the first server of a new cluster
	}
	var (
		members []string
		self    *membership.Member
	)
	for _, m := range cluster.Members() {
		name := cmp.Or(m.Name, m.ID.String())
		if hostOf(m.PeerURLs) == ours.Cluster[ours.Name] {
			self, name = m, ours.Name
		} else if name == ours.Name {
			return fmt.Errorf("the cluster already has a server %q, at %s; give this one another --name", name, hostOf(m.PeerURLs))
		}
		members = append(members, name+"="+m.PeerURLs[0])
	}
	switch {
	case self == nil:
		return fmt.Errorf("the running cluster has no member at %s; first run `takt member add %s=%[1]s`", ours.Cluster[ours.Name], ours.Name)
	case self.IsLearner && len(self.ClientURLs) == 0:
		c.ClusterState, c.InitialCluster = embed.ClusterStateFlagExisting, strings.Join(members, ",")
		e.seed = nil // the cluster's journal is the one that counts
	case len(self.ClientURLs) == 0 && !foundedAlike(c, cluster):
		return errors.New("a running peer was started with another --cluster, or restored from another backup; all must have the same")
	}
	return nil
}

// foundedAlike reports whether c would found the same cluster as the running one.
func foundedAlike(c *embed.Config, running *membership.RaftCluster) bool {
	urls, err := types.NewURLsMap(c.InitialCluster)
	if err != nil {
		return false
	}
	ours, err := membership.NewClusterFromURLsMap(zap.NewNop(), c.InitialClusterToken, urls)
	return err == nil && ours.ID() == running.ID()
}
