//go:build linux

package main

import (
	"strings"
	"testing"

	"github.com/takt/takt/adapter/postgres"
	"github.com/takt/takt/internal/pgtest"
	"github.com/takt/takt/server"
	"github.com/takt/takt/takttest"
)

func TestTheLastFlightFillsUp(t *testing.T) {
	pg := pgtest.Start(t, "airline", "hotel")
	sites := map[string]server.Site{}
	for _, name := range []string{"airline", "hotel"} {
		db, err := postgres.Open(pg.URL(name))
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(db.Close)
		sites[name] = db
	}
	cluster := takttest.Start(t, 1, func(c *server.Config) { c.Sites = sites })

	var out strings.Builder
	err := run(t.Context(), &out, cluster.Addrs(), pg.URL("airline"), pg.URL("hotel"), []string{"Ada", "Ben", "Cy"})
	const want = `Ada flies to Malindi, and has a sea view room
Ben flies to Malindi, and has a garden room
Cy stays at home: Nairobi-Malindi is full
left: JFK-Nairobi 7, Nairobi-Malindi 0, WP-JFK 7
left: garden 8, sea view 0
`
	if err != nil || out.String() != want {
		t.Errorf("%v\n%s", err, &out)
	}
}
