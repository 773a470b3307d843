package server

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"google.golang.org/grpc/status"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/auth"
	"github.com/takt/takt/internal/session"
)

// OtherCluster returns another takt cluster, given by a comma-separated list of its
// servers, as a [Site]. If it has TLS, tlsDir is the folder of one of its admins.
func OtherCluster(servers, tlsDir string) (Site, error) {
	addrs, err := session.ParseServers(servers)
	if err != nil {
		return nil, err
	}
	c := &otherCluster{addrs: addrs}
	if tlsDir != "" {
		folder, err := auth.Open(tlsDir, slog.Default())
		if err != nil {
			return nil, err
		}
		c.config.TLS = folder.ClientConfig
	}
	return c, nil
}

type otherCluster struct {
	addrs  []string
	config session.Config

	mu   sync.Mutex
	next int // the server that answered last, or the one after the last that did not
}

// try asks one server, which passes the call on. The next sweep is the retry.
func (c *otherCluster) try(call func(api.TaktClient) error) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	addr := c.addrs[c.next]
	conn, err := session.Dial(addr, c.config.TLS)
	if err == nil {
		defer conn.Close()
		err = call(api.NewTaktClient(conn))
	}
	if err != nil {
		c.next = (c.next + 1) % len(c.addrs)
		return errors.New(addr + ": " + status.Convert(err).Message())
	}
	return nil
}

func (c *otherCluster) InDoubt(ctx context.Context, prefix string) (id, role string, branches []string, err error) {
	err = c.try(func(service api.TaktClient) error {
		info, err := service.Branches(ctx, &api.BranchesRequest{Prefix: prefix})
		for _, b := range info.GetInDoubt() {
			branches = append(branches, b.Name)
		}
		id = info.GetId()
		return err
	})
	return id, "", branches, err
}

func (c *otherCluster) Finish(ctx context.Context, id, branch string, commit bool) error {
	return c.try(func(service api.TaktClient) error {
		_, err := service.FinishBranch(ctx, &api.FinishBranchRequest{Site: id, Name: branch, Commit: commit, Override: true})
		return err
	})
}

func (s service) Branches(ctx context.Context, request *api.BranchesRequest) (*api.SiteInfo, error) {
	reply, err := s.call(ctx, &api.Request{Kind: &api.Request_Branches{Branches: request}})
	return reply.GetBranches(), err
}

func (s service) FinishBranch(ctx context.Context, request *api.FinishBranchRequest) (*api.FinishBranchReply, error) {
	reply, err := s.call(ctx, &api.Request{Kind: &api.Request_FinishBranch{FinishBranch: request}})
	return reply.GetFinishBranch(), err
}
