//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"strings"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/host"
)

// lockBriefly takes one of every kind of lock, on names that all clients want.
func (c *client) lockBriefly(ctx context.Context) error {
	var (
		names = []string{oneOf("a", "b", "c")}
		h     = hold{Limit: exclusive, Asked: host.Now()}
		l     *takt.Lock
		err   error
	)
	switch rand.N(7) {
	case 0:
		l, err = c.TryLock(ctx, names[0])
	case 1:
		h.Limit = shared
		l, err = c.Lock(ctx, names[0], takt.Shared())
	case 2:
		names, h.Limit = []string{"pool"}, 2
		l, err = c.Lock(ctx, names[0], takt.Limit(h.Limit))
	case 3:
		names = append(names, "d")
		l, err = c.LockAll(ctx, names)
	case 4: // a name that is new to the service, and soon forgotten
		names[0] = fmt.Sprint("job/", int64(h.Asked/(50*time.Millisecond)))
		fallthrough
	default:
		l, err = c.Lock(ctx, names[0])
	}
	if err != nil {
		return err
	}
	return c.use(l, h, upTo(3*time.Millisecond), names...)
}

// lockLong sees to it that each fault finds a holder, with others waiting.
func (c *client) lockLong(ctx context.Context) error {
	h := hold{Limit: exclusive, Asked: host.Now()}
	l, err := c.Lock(ctx, "long")
	if err != nil {
		return err
	}
	return c.use(l, h, longHold(), "long")
}

func longHold() time.Duration { return oneOf(upTo(ttl/20), upTo(ttl/20), upTo(ttl/2)) }

// use keeps a lock for a while and then unlocks it.
func (c *client) use(l *takt.Lock, h hold, d time.Duration, names ...string) error {
	h.Token = l.Token()
	c.keep(h, d, func() bool { return l.Err() == nil }, names...)
	return l.Unlock()
}

// keep reports a hold for as long as it is told that it stands, up to d.
func (c *client) keep(h hold, d time.Duration, stands func() bool, names ...string) {
	h.Client, h.From = c.name, host.Now()
	for h.Until = h.From; stands(); h.Until = host.Now() {
		for _, h.Name = range names {
			report(event{Held: &h})
		}
		left := h.From + d - h.Until
		if left <= 0 {
			return
		}
		time.Sleep(min(left, 50*time.Millisecond))
	}
}

func (c *client) lead(ctx context.Context) error {
	h := hold{Limit: exclusive, Asked: host.Now()}
	l, err := c.Campaign(ctx, "election")
	if err != nil {
		return err
	}
	return c.use(l, h, longHold(), "election")
}

// lockByJSON competes with the Go clients, through any server.
func (c *client) lockByJSON(ctx context.Context) error {
	server := func() string { return oneOf(strings.Split(c.servers, ",")...) }
	name, h := oneOf("a", "json"), hold{Limit: exclusive, Asked: host.Now()}
	// It never gives up early: the lock would then be a ghost's for a whole lease.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*ttl)
	defer cancel()
	var granted api.LockReply
	if err := call(ctx, server(), "Lock", &api.LockRequest{Name: name, Ttl: durationpb.New(ttl), Wait: durationpb.New(ttl / 2)}, &granted); err != nil {
		return err
	}
	h.Token = granted.Token
	c.keep(h, upTo(10*time.Millisecond), func() bool { return host.Now() < h.Asked+granted.ValidFor.AsDuration() }, name)
	return call(ctx, server(), "Unlock", &api.UnlockRequest{Lease: granted.Lease, Name: name, Token: granted.Token}, &api.UnlockReply{})
}

var statusErrors = map[int]error{
	http.StatusConflict:           takt.ErrBusy,
	http.StatusNotFound:           takt.ErrLost,
	http.StatusServiceUnavailable: takt.ErrUnavailable,
}

// call makes a JSON request.
func call(ctx context.Context, addr, method string, request, reply proto.Message) error {
	body, err := protojson.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+addr+"/takt.v1.Takt/"+method, bytes.NewReader(body))
	if err != nil {
		return err
	}
	post.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(post)
	if err == nil {
		defer response.Body.Close()
		body, err = io.ReadAll(response.Body)
	}
	switch {
	case err != nil:
		return fmt.Errorf("%w: %w", takt.ErrUnavailable, err)
	case response.StatusCode == http.StatusOK:
		return protojson.Unmarshal(body, reply)
	}
	return errors.Join(statusErrors[response.StatusCode], fmt.Errorf("%s: %s: %s", method, response.Status, body))
}
