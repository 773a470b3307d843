package server

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/coordinator"
	"github.com/takt/takt/internal/host"
)

// Site is a place in which clients prepare branches of transactions, and in which the
// coordinator finishes those that they abandon. A *postgres.DB is one, and so is the
// result of [OtherCluster]. Errors are logged and shown to clients, so they must hold no secret.
type Site interface {
	// InDoubt lists every prepared branch whose name begins with prefix. id is the
	// site's identity, as its clients' branches give it. role is the only one whose
	// branches Finish can finish, or empty.
	InDoubt(ctx context.Context, prefix string) (id, role string, branches []string, err error)
	// Finish commits or rolls back a branch, if it is prepared and the site is still id.
	Finish(ctx context.Context, id, branch string, commit bool) error
}

const errandTimeout = 10 * time.Second

// visitor runs the coordinator's errands to one site, in order. They cannot pile up:
// one listing is asked for at a time, and the rest follow from the last.
type visitor struct {
	name    string
	site    Site
	errands *host.Mailbox[*coordinator.Errand]
}

func newVisitors(sites map[string]Site) (visitors []visitor, names []string) {
	names = slices.Sorted(maps.Keys(sites))
	for _, name := range names {
		visitors = append(visitors, visitor{name, sites[name], host.NewMailbox[*coordinator.Errand]()})
	}
	return visitors, names
}

// visit serves the ith site until ctx ends.
func (n *node) visit(ctx context.Context, i int) {
	v, log := n.visitors[i], n.server.config.Logger.With("site", n.visitors[i].name)
	defer context.AfterFunc(ctx, v.errands.Close)()
	var problem, stuck string // as last logged
	for batch := range v.errands.Batches {
		for _, e := range batch {
			bounded, cancel := context.WithTimeout(ctx, errandTimeout)
			if e.Prefix != "" {
				id, role, branches, err := v.site.InDoubt(bounded, e.Prefix)
				listing := coordinator.Listing{Horizon: e.Horizon, Site: id, Role: role, Branches: branches, Problem: oneLine(err)}
				if err != nil && listing.Problem != problem && ctx.Err() == nil {
					log.Warn("cannot look for branches in doubt", "error", listing.Problem)
				}
				problem = listing.Problem
				n.host.Do(func(env coordinator.Env) { n.machine.Listed(env, coordinator.SiteID(i), listing) })
			} else if err := v.site.Finish(bounded, e.Site, e.Branch, e.Commit); err == nil {
				log.Info("finished a branch in doubt", "branch", e.Branch, "commit", e.Commit)
			} else if oneLine(err) != stuck && ctx.Err() == nil {
				stuck = oneLine(err)
				log.Warn("cannot finish a branch in doubt", "branch", e.Branch, "commit", e.Commit, "error", stuck)
			}
			cancel()
		}
	}
}

func oneLine(err error) string {
	if err == nil {
		return ""
	}
	return strings.Join(strings.Fields(strings.ToValidUTF8(err.Error(), "?")), " ")
}

func (s service) Sites(ctx context.Context, request *api.SitesRequest) (*api.SitesReply, error) {
	reply, err := s.call(ctx, &api.Request{Kind: &api.Request_Sites{Sites: request}})
	return reply.GetSites(), err
}
