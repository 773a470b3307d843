package transact

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/session"
)

const (
	// sitesLife is how long the coordinator's word on its sites and its era is relied on.
	sitesLife = 2 * time.Second
	// sitesPatience outlasts a few sweeps, in one of which a site that is back is found.
	sitesPatience = 3 * time.Second
	sitesPoll     = 50 * time.Millisecond
)

type heardSites struct {
	*api.SitesReply
	asked time.Duration
}

func (c *Client) ask(ctx context.Context, request *api.Request) (*api.Reply, error) {
	reply, _, err := c.link.Exchange(ctx, request)
	if why := reply.GetFailure(); why != nil {
		return nil, session.ErrorOf(why)
	} else if errors.Is(err, grant.ErrExpired) {
		return nil, conflict(err)
	}
	return reply, err
}

func (c *Client) knownSites(ctx context.Context, maxAge time.Duration) (*api.SitesReply, error) {
	now := host.Now()
	if heard := c.sites.Load(); heard != nil && now-heard.asked < maxAge {
		return heard.SitesReply, nil
	}
	reply, err := c.ask(ctx, &api.Request{Kind: &api.Request_Sites{Sites: &api.SitesRequest{}}})
	if err == nil {
		c.sites.Store(&heardSites{reply.GetSites(), now})
	}
	return reply.GetSites(), err
}

// recoverable returns the era to prepare in, if the coordinator could finish branches at
// all these sites. Otherwise one that this client left behind would keep its locks for ever.
func (c *Client) recoverable(ctx context.Context, sites []Site) (*api.Era, error) {
	for maxAge, giveUp := sitesLife, host.Now()+sitesPatience; ; maxAge = 0 {
		known, err := c.knownSites(ctx, maxAge)
		if err != nil {
			return nil, err
		}
		for _, site := range sites {
			if err == nil {
				err = recovers(known.Sites, site)
			}
		}
		switch {
		case err == nil:
			return known.Era, nil
		case maxAge > 0: // ask again at once
		case !errors.Is(err, grant.ErrUnavailable) || host.Now() > giveUp:
			return nil, err
		default:
			time.Sleep(sitesPoll)
		}
	}
}

func recovers(known []*api.SiteInfo, site Site) error {
	const refusal = "nothing was committed, since takt's server could not recover %s"
	var problems []string
	err := grant.Errorf(grant.ErrInvalid, refusal+": give it to every server, with `takt serve --postgres NAME=URL` or --other-cluster", site.Name)
	for _, k := range known {
		switch {
		case k.Problem != "" && (k.Id == site.ID || k.Id == ""):
			problems = append(problems, k.Name+": "+k.Problem)
		case k.Id != site.ID:
		case k.Role == "" || k.Role == site.Role:
			return nil
		default:
			err = grant.Errorf(grant.ErrInvalid, refusal+": it connects as %q, and only %q or a superuser can finish this client's transactions", site.Name, k.Role, site.Role)
		}
	}
	if len(problems) > 0 {
		return grant.Errorf(grant.ErrUnavailable, refusal+": it does not reach %s", site.Name, strings.Join(problems, "; "))
	}
	return err
}
