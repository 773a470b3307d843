//go:build linux

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/testenv"
)

// size is how many servers, etcd members and clients there are of each.
const size = 3

// rig is the processes under test, and the network between them.
type rig struct {
	settings
	dir     string
	rand    *rand.Rand
	network network
	history history
	files   []*os.File

	servers, etcd, clients []*process
	coordinator            *process // as of the latest recovery
	epoch                  uint64
}

func (r *rig) service() []*process { return slices.Concat(r.servers, r.etcd) }
func (r *rig) all() []*process     { return slices.Concat(r.servers, r.etcd, r.clients) }

func (r *rig) start() (err error) {
	r.history.latest = map[worker]time.Duration{}
	if r.history.file, err = r.create("history.jsonl"); err != nil {
		return err
	}
	for i := range size {
		err = errors.Join(err,
			r.add(&r.servers, fmt.Sprint("server", i+1), "takt", "serve"),
			r.add(&r.clients, fmt.Sprint("client", i+1), "client"))
		if r.external {
			err = errors.Join(err, r.add(&r.etcd, fmt.Sprint("etcd", i+1), "etcd"))
		}
	}
	if err != nil {
		return err
	}
	for _, p := range r.service() {
		listen, err := r.proxy(p, &p.addr)
		if err != nil {
			return err
		}
		p.args = append(p.args, "--listen", listen, "--advertise", p.addr)
	}
	if r.external {
		err = r.formCluster(r.etcd, "http://")
		for _, p := range r.servers {
			p.args = append(p.args, "--etcd", addresses("http://", r.etcd))
		}
	} else {
		err = r.formCluster(r.servers, "")
	}
	for _, p := range r.clients {
		p.args = append(p.args, "--server", addresses("", r.servers), "--workloads", names(r.workloads), "--pace", r.pace.String())
		for range groups {
			var advertise string
			listen, err := r.proxy(p, &advertise)
			if err != nil {
				return err
			}
			p.args = append(p.args, "--member", listen+"="+advertise)
		}
		p.stdout = func(events io.Reader) { r.history.read(p.name, events) }
	}
	for _, p := range r.all() {
		err = cmp.Or(err, p.start())
	}
	return err
}

func (r *rig) add(to *[]*process, name string, args ...string) (err error) {
	p := &process{name: name}
	if p.log, err = r.create(name + ".log"); err != nil {
		return err
	}
	p.args = append(args, "--name", name)
	r.network.join(p)
	*to = append(*to, p)
	return nil
}

// formCluster makes processes the members of one etcd, embedded or not.
func (r *rig) formCluster(members []*process, scheme string) error {
	var list []string
	for _, p := range members {
		listen, err := r.proxy(p, &p.peer)
		if err != nil {
			return err
		}
		p.data = filepath.Join(r.dir, p.name)
		p.args = append(p.args, "--data", p.data, "--peer-listen", listen)
		list = append(list, p.name+"="+scheme+p.peer)
	}
	for _, p := range members {
		p.args = append(p.args, "--cluster", strings.Join(list, ","))
	}
	return nil
}

// proxy sets a public address for p, and returns the private one behind it.
func (r *rig) proxy(p *process, public *string) (string, error) {
	addrs, err := testenv.FreeAddrs(2)
	if err != nil {
		return "", err
	}
	*public = addrs[0]
	return addrs[1], r.network.expose(p, addrs[0], addrs[1])
}

func (r *rig) create(name string) (*os.File, error) {
	f, err := os.Create(filepath.Join(r.dir, name))
	if err == nil {
		r.files = append(r.files, f)
	}
	return f, err
}

func (r *rig) close() {
	for _, p := range r.all() {
		p.kill()
	}
	r.network.close()
	for _, f := range r.files {
		f.Close()
	}
}

// findCoordinator fails unless every server names the same one.
func (r *rig) findCoordinator(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	for i, p := range r.servers {
		var status api.StatusReply
		if err := call(ctx, p.addr, "Status", &api.StatusRequest{}, &status); err != nil {
			return fmt.Errorf("%s: %w", p, err)
		}
		at := slices.IndexFunc(r.servers, func(p *process) bool { return p.addr == status.Coordinator })
		if at < 0 || i > 0 && r.servers[at] != r.coordinator {
			return fmt.Errorf("%s takes %q for the coordinator", p, status.Coordinator)
		}
		r.coordinator, r.epoch = r.servers[at], status.Epoch
	}
	return nil
}

func addresses(scheme string, processes []*process) string {
	list := make([]string, len(processes))
	for i, p := range processes {
		list[i] = scheme + p.addr
	}
	return strings.Join(list, ",")
}
