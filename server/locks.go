package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"net"
	"strconv"
	"time"

	"google.golang.org/grpc/peer"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/takt/takt/api"
)

func namesOf(r *api.LockRequest) []string {
	if r.Name != "" || len(r.Names) == 0 {
		return append([]string{r.Name}, r.Names...)
	}
	return r.Names
}

func (s service) Lock(ctx context.Context, r *api.LockRequest) (*api.LockReply, error) {
	return s.acquire(ctx, r, &api.Stake{
		Names: api.Distinct(namesOf(r)), Shared: r.Shared, Limit: r.Limit, Inside: r.Inside, Upgrades: r.Upgrade, Note: r.Note,
		MaxHoldNs: int64(r.MaxHold.AsDuration()), EveryNs: int64(r.Every.AsDuration()),
	})
}

func (s service) Campaign(ctx context.Context, r *api.CampaignRequest) (*api.LockReply, error) {
	return s.acquire(ctx, r, &api.Stake{
		Space: api.Space_SPACE_LEADER, Names: []string{r.Name}, Priority: r.Priority, Preempt: r.Preempt, Value: r.Value, Note: r.Note,
	})
}

// acquisition is what a LockRequest and a CampaignRequest have in common.
type acquisition interface {
	GetTtl() *durationpb.Duration
	GetWait() *durationpb.Duration
	GetLease() string
	GetRequestId() string
}

func (s service) acquire(ctx context.Context, r acquisition, stake *api.Stake) (*api.LockReply, error) {
	arrived, wait := time.Now(), r.GetWait().AsDuration()
	if wait < 0 {
		return nil, api.Invalid("wait is negative").Err()
	}
	if err := s.doorway.crowded(); err != nil {
		return nil, err
	}
	stake.Try = wait == 0
	lease, err := s.leaseFor(ctx, r)
	if err != nil {
		return nil, err
	}
	// Other clients, names and modes cannot collide with a requestId that is used carelessly.
	id := hashOf(fmt.Appendf(nil, "%q %q %q %d %q %t %d %d", identityOf(ctx), cmp.Or(r.GetRequestId(), rand.Text()), r.GetLease(),
		stake.Space, stake.Names, stake.Shared, stake.Limit, stake.Upgrades))

	var waited time.Duration
	reply, err := s.retry(ctx, func() (*api.Reply, error) {
		waited = time.Since(arrived)
		call := &api.PlainLock{Lease: lease, Opens: r.GetLease() == "", Stake: stake, WaitNs: int64(wait - waited)}
		return s.attempt(ctx, &api.Request{Id: id, Kind: &api.Request_PlainLock{PlainLock: call}})
	})
	if err != nil {
		return nil, err
	}
	granted := reply.GetGranted()
	return &api.LockReply{Lease: fmt.Sprintf("%016x", granted.Lease), Token: granted.Token, ValidFor: validFor(api.Trusted(waited) + granted.ValidNs)}, nil
}

func (s service) leaseFor(ctx context.Context, r acquisition) (*api.Lease, error) {
	if r.GetLease() != "" {
		id, err := parseLease(r.GetLease())
		return &api.Lease{Id: id}, err
	}
	lease := &api.Lease{Id: hashOf([]byte(rand.Text())), TtlNs: int64(min(api.DefaultTTL, s.config.MaxTTL))}
	if r.GetTtl() != nil {
		lease.TtlNs = int64(r.GetTtl().AsDuration())
	}
	if p, ok := peer.FromContext(ctx); ok {
		lease.Host, _, _ = net.SplitHostPort(p.Addr.String())
	}
	return lease, nil
}

func hashOf(data []byte) uint64 {
	sum := sha256.Sum256(data)
	return binary.BigEndian.Uint64(sum[:])
}

func validFor(ns int64) *durationpb.Duration {
	return durationpb.New(time.Duration(ns).Truncate(time.Millisecond))
}

// parseLease treats text that was never a lease as a lease that does not exist.
func parseLease(text string) (uint64, error) {
	if text == "" {
		return 0, api.Invalid("lease is missing").Err()
	}
	id, err := strconv.ParseUint(text, 16, 64)
	if err != nil {
		return 0, api.Fail(api.Reason_REASON_NOT_FOUND, "there is no lease %.40q; give the one that Lock returned", text).Err()
	}
	return id, nil
}

func (s service) Renew(ctx context.Context, r *api.RenewRequest) (*api.RenewReply, error) {
	id, err := parseLease(r.Lease)
	if err != nil {
		return nil, err
	}
	reply, err := s.call(ctx, &api.Request{Kind: &api.Request_PlainRenew{PlainRenew: id}})
	if err != nil {
		return nil, err
	}
	return &api.RenewReply{ValidFor: validFor(reply.GetRenewed().ValidNs), Resign: reply.GetRenewed().Resign}, nil
}

func (s service) Close(ctx context.Context, r *api.CloseRequest) (*api.CloseReply, error) {
	id, err := parseLease(r.Lease)
	if err == nil {
		_, err = s.call(ctx, &api.Request{Kind: &api.Request_PlainClose{PlainClose: id}})
	}
	return &api.CloseReply{}, err
}

func grantOf(lease, name string, token uint64) (*api.PlainGrant, error) {
	id, err := parseLease(lease)
	if err == nil && token == 0 {
		err = api.Invalid("token is missing; it says which grant is meant, so that a retry cannot free a later one").Err()
	}
	return &api.PlainGrant{Lease: id, Name: name, Token: token}, err
}

func (s service) Unlock(ctx context.Context, r *api.UnlockRequest) (*api.UnlockReply, error) {
	grant, err := grantOf(r.Lease, r.Name, r.Token)
	if err == nil {
		_, err = s.call(ctx, &api.Request{Kind: &api.Request_PlainUnlock{PlainUnlock: grant}})
	}
	return &api.UnlockReply{}, err
}

func (s service) Downgrade(ctx context.Context, r *api.DowngradeRequest) (*api.DowngradeReply, error) {
	grant, err := grantOf(r.Lease, r.Name, r.Token)
	if err == nil {
		_, err = s.call(ctx, &api.Request{Kind: &api.Request_PlainDowngrade{PlainDowngrade: grant}})
	}
	return &api.DowngradeReply{}, err
}

func (s service) Locks(ctx context.Context, r *api.LocksRequest) (*api.LocksReply, error) {
	reply, err := s.call(ctx, &api.Request{Kind: &api.Request_Locks{Locks: r}})
	return reply.GetLocks(), err
}

func (s service) Evict(ctx context.Context, r *api.EvictRequest) (*api.EvictReply, error) {
	if why := api.CheckName(r.Name); why != nil {
		return nil, why.Err()
	}
	// A repeat could evict the next holder, so there is one attempt, once there is a coordinator.
	if _, err := s.call(ctx, &api.Request{Kind: &api.Request_Status{Status: &api.StatusRequest{}}}); err != nil {
		return nil, err
	}
	reply, err := s.attempt(ctx, &api.Request{Kind: &api.Request_Evict{Evict: r}})
	return reply.GetEvict(), err
}

func (s service) Leader(ctx context.Context, r *api.LeaderRequest) (*api.LeaderReply, error) {
	if why := api.CheckName(r.Name); why != nil {
		return nil, why.Err()
	}
	arrived := time.Now()
	reply, err := s.retry(ctx, func() (*api.Reply, error) {
		rest := &api.LeaderRequest{Name: r.Name, Term: r.Term, Wait: durationpb.New(r.Wait.AsDuration() - time.Since(arrived))}
		return s.attempt(ctx, &api.Request{Kind: &api.Request_Leader{Leader: rest}})
	})
	return reply.GetLeader(), err
}

func (s service) Handover(ctx context.Context, r *api.HandoverRequest) (*api.HandoverReply, error) {
	if why := api.CheckName(r.Name); why != nil {
		return nil, why.Err()
	}
	_, err := s.call(ctx, &api.Request{Kind: &api.Request_Handover{Handover: r}})
	return &api.HandoverReply{}, err
}
