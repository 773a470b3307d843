//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// fault is one kind of harm. It lasts until [rig.heal], and says whom it struck.
type fault struct {
	name   string
	strike func(ctx context.Context, r *rig) (victims string, err error)
}

func (f fault) String() string { return f.name }

var faults = []fault{
	{"kill", to((*rig).pickServer, (*process).kill)},
	{"stop", to((*rig).pickServer, freeze)},
	{"term", to((*rig).pickServer, terminate)},
	{"kill-all", killAll},
	{"disk", fillDisk},
	{"replace", replace},
	{"partition", func(_ context.Context, r *rig) (string, error) { return r.split(true, true), nil }},
	{"one-way", func(_ context.Context, r *rig) (string, error) {
		out := r.rand.IntN(2) == 0
		return r.split(out, !out), nil
	}},
	{"link", cutLink},
	{"kill-client", to((*rig).pickClient, (*process).kill)},
	{"stop-client", to((*rig).pickClient, freeze)},
	{"cut-client", cutClient},
}

func to(pick func(*rig) *process, harm func(*process)) func(context.Context, *rig) (string, error) {
	return func(_ context.Context, r *rig) (string, error) {
		p := pick(r)
		harm(p)
		return p.name, nil
	}
}

func freeze(p *process) { p.signal(syscall.SIGSTOP) }

func terminate(p *process) {
	p.doomed, p.leaving = true, true
	p.signal(syscall.SIGTERM)
}

func killAll(_ context.Context, r *rig) (string, error) {
	for _, p := range r.service() {
		p.signal(syscall.SIGKILL) // all at once
	}
	for _, p := range r.service() {
		p.kill()
	}
	return "", nil
}

// fillDisk makes every write to a file fail, by a limit on their size. That
// needs no privilege, and harms no other process.
func fillDisk(_ context.Context, r *rig) (string, error) {
	p := r.pickServer()
	if r.external {
		p = pick(r.rand, r.etcd)
	}
	p.doomed = true
	return p.name, limitFiles(p, 0)
}

func limitFiles(p *process, size uint64) error {
	pid := int(p.pid.Load())
	if pid == 0 {
		return nil
	}
	if err := unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, nil); !errors.Is(err, unix.ESRCH) {
		return err
	}
	return nil
}

// split parts a server from the rest. A client may go with it, and so go on
// hearing from a coordinator that the others have replaced.
func (r *rig) split(out, in bool) string {
	few := []*process{r.pickServer()}
	if r.rand.IntN(3) > 0 {
		few = append(few, r.pickClient())
	}
	if r.external && r.rand.IntN(2) == 0 {
		few = append(few, pick(r.rand, r.etcd))
	}
	rest := slices.DeleteFunc(r.all(), func(p *process) bool { return slices.Contains(few, p) })
	if out {
		r.network.cut(few, rest)
	}
	if in {
		r.network.cut(rest, few)
	}
	return fmt.Sprintf("%v (sends: %v, hears: %v)", few, !out, !in)
}

// cutLink parts a server from one other process, while a third still reaches both.
func cutLink(_ context.Context, r *rig) (string, error) {
	a := []*process{r.pickServer()}
	b := []*process{pick(r.rand, slices.DeleteFunc(r.all(), func(p *process) bool { return p == a[0] }))}
	r.network.cut(a, b)
	r.network.cut(b, a)
	return fmt.Sprint(a[0], " from ", b[0]), nil
}

// cutClient parts a client from the service, from its fellows, or from both.
func cutClient(_ context.Context, r *rig) (string, error) {
	client := []*process{r.pickClient()}
	others := pick(r.rand, [][]*process{r.servers, r.clients, r.all()})
	r.network.cut(client, others)
	r.network.cut(others, client)
	return fmt.Sprint(client[0], " from ", others), nil
}

// pickServer favours the coordinator, whose faults matter most.
func (r *rig) pickServer() *process {
	if other := pick(r.rand, r.service()); r.rand.IntN(4) == 0 {
		return other
	}
	return r.coordinator
}

func (r *rig) pickClient() *process { return pick(r.rand, r.clients) }

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }
