package main

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"

	"github.com/takt/takt"
	"github.com/takt/takt/group"
)

type officer struct {
	group     *group.Group
	datastore group.Member
	replies   chan []byte
}

// work makes transfers for as long as there is a datastore.
func work(ctx context.Context, config group.Config) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	o := &officer{replies: make(chan []byte, 1)}
	config.OnView = func(v group.View) {
		if v.Members[0] != o.datastore {
			stop(takt.ErrNotFound)
		}
	}
	g, err := group.Join(ctx, config)
	if err != nil {
		return err
	}
	defer g.Close()
	if o.group, o.datastore = g, g.Members()[0]; o.datastore == g.Self() {
		return nil
	}
	go func() { // this loop also takes the officer's part in snapshots
		for m, err := range g.Messages(ctx) {
			if err != nil {
				stop(err)
				return
			}
			o.replies <- m.Data
		}
	}()
	for err == nil {
		i := rand.N(len(accountNames) - 1)
		j := i + 1 + rand.N(len(accountNames)-i-1)
		err = o.transfer(ctx, accountNames[i], accountNames[j], rand.N(201)-100)
	}
	if errors.Is(err, takt.ErrNotFound) || errors.Is(context.Cause(ctx), takt.ErrNotFound) {
		return nil
	}
	return err
}

// transfer needs from to sort before to: locks taken in one order cannot deadlock.
func (o *officer) transfer(ctx context.Context, from, to string, amount int) error {
	for _, account := range []string{from, to} {
		l, err := o.group.Lock(ctx, "account/"+account)
		if err != nil {
			return err
		}
		defer l.Unlock()
	}
	old, err := o.call(ctx, nil)
	if err != nil {
		return err
	}
	// Both in one message, in case this officer dies between two.
	_, err = o.call(ctx, balances{from: old[from] - amount, to: old[to] + amount})
	return err
}

func (o *officer) call(ctx context.Context, writes balances) (b balances, err error) {
	if err := o.group.Send(ctx, o.datastore, writes.encode()); err != nil {
		return nil, err
	}
	select {
	case reply := <-o.replies:
		err = json.Unmarshal(reply, &b)
		return b, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}
