package main

import (
	"context"
	"fmt"

	"github.com/takt/takt"
)

var webSuite = suite{
	name: "web",
	note: `An operation is the one call that the live page makes for a list, while 100,000 locks are held.`,
	rows: []row{
		listRow("web-list", "the first 50 locks", listRequest{}),
		listRow("web-search", "a search that matches one", listRequest{Contains: "99999"}),
		listRow("web-waits", "a search for locks with waiters", listRequest{Contended: true}),
	},
}

type listRequest struct {
	Contains  string `json:"contains"`
	Contended bool   `json:"contended"`
	PageSize  int    `json:"pageSize"`
}

func listRow(name, about string, request listRequest) row {
	return row{name: name, about: about, subject: contender{"takt", func(ctx context.Context, r *rig) (result, error) {
		servers, err := r.takt(ctx)
		if err != nil {
			return result{}, err
		}
		c, err := takt.Connect(ctx, servers.leader)
		if err != nil {
			return result{}, err
		}
		r.closeAfterRow(c)
		names := make([]string, 4000)
		for first := 0; first < 100_000; first += len(names) {
			for i := range names {
				names[i] = fmt.Sprint(name, "/", first+i)
			}
			if _, err := c.LockAll(ctx, names); err != nil {
				return result{}, err
			}
		}
		client := r.httpClient()
		request.PageSize = 50
		return r.drive(ctx, 1, func(ctx context.Context, _ int) error {
			return postJSON(ctx, client, "http://"+servers.leader+"/takt.v1.Takt/Locks", request, &struct{}{})
		})
	}}}
}
