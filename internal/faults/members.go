//go:build linux

package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	"go.etcd.io/etcd/server/v3/storage/wal"
	"google.golang.org/protobuf/proto"

	"github.com/takt/takt/api"
)

// replace takes a server out of the cluster, dead or alive, and has it join again
// with an empty disk. On an external etcd a server has nothing to lose but its life.
func replace(ctx context.Context, r *rig) (string, error) {
	p := r.pickServer()
	if p.doomed = true; r.external || r.rand.IntN(2) == 0 {
		p.kill()
	}
	if r.external {
		return p.name, nil
	}
	if err := r.changeMembers(ctx, p, false, "RemoveMember", &api.RemoveMemberRequest{Member: p.peer}); err != nil {
		return "", err
	}
	if p.kill(); p.panicked() {
		return "", p.revive()
	}
	if err := cmp.Or(os.RemoveAll(p.data), r.changeMembers(ctx, p, true, "AddMember", &api.AddMemberRequest{PeerAddress: p.peer})); err != nil {
		return "", err
	}
	if err := p.start(); err != nil {
		return "", err
	}
	// A first start that finds nobody founds a new cluster, so no other fault may strike before it is over.
	for giveUp := time.Now().Add(patience); !p.down() && time.Now().Before(giveUp); time.Sleep(10 * time.Millisecond) {
		if wal.Exist(filepath.Join(p.data, "etcd", "member", "wal")) {
			break
		}
	}
	return p.name, nil
}

// changeMembers repeats a request, as an operator would, until p is a member or is not.
func (r *rig) changeMembers(ctx context.Context, p *process, wanted bool, method string, request proto.Message) error {
	via := r.servers[(slices.Index(r.servers, p)+1)%size]
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for ; ; time.Sleep(200 * time.Millisecond) {
		var list api.MembersReply
		err := call(ctx, via.addr, "Members", &api.MembersRequest{}, &list)
		if err == nil {
			if wanted == slices.ContainsFunc(list.Members, func(m *api.Member) bool { return m.PeerAddress == p.peer }) {
				return nil
			}
			err = call(ctx, via.addr, method, request, &list)
		}
		if ctx.Err() != nil {
			return fmt.Errorf("%s %s: %w", method, p, cmp.Or(err, ctx.Err()))
		}
	}
}

func (r *rig) allVote(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	var list api.MembersReply
	if err := call(ctx, r.coordinator.addr, "Members", &api.MembersRequest{}, &list); err != nil {
		return err
	}
	if slices.ContainsFunc(list.Members, func(m *api.Member) bool { return !m.Voting }) {
		return fmt.Errorf("not every member has its vote: %v", list.Members)
	}
	return nil
}
