package main

import (
	"context"
	"encoding/json"
	"errors"
	"log"
	"maps"
	"sync/atomic"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
)

const opening = 100_000

var accountNames = []string{"a", "b", "c", "d"}

// balances is also the one message: from an officer, those to write, or none to ask for
// a reading; from the datastore, all of them.
type balances map[string]int

func (b balances) encode() []byte {
	data, _ := json.Marshal(b) // such a map always encodes
	return data
}

func (b balances) apply(message []byte) (wrote bool, err error) {
	var writes balances
	err = json.Unmarshal(message, &writes)
	maps.Copy(b, writes)
	return len(writes) > 0, err
}

type datastore struct {
	balances  // only the loop over the messages touches it, so it needs no lock
	transfers atomic.Int64
}

func newDatastore() *datastore {
	d := &datastore{balances: balances{}}
	for _, name := range accountNames {
		d.balances[name] = opening
	}
	return d
}

func (d *datastore) serve(ctx context.Context, g *group.Group) {
	for m, err := range g.Messages(ctx) {
		if err != nil {
			return // the auditor's next snapshot says why
		}
		wrote, err := d.apply(m.Data)
		if wrote {
			d.transfers.Add(1)
		}
		if err == nil {
			err = g.Send(ctx, m.From, d.encode())
		}
		if err != nil && g.Err() == nil && !errors.Is(err, takt.ErrNotFound) { // an officer may die at any time
			log.Print(err)
		}
	}
}
