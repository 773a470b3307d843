package main

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"
)

// rig is what a contender is measured on. It starts each kind of server when
// first asked, and keeps it for the system's later rows.
type rig struct {
	settings
	conditions
	identities
	proxies   []io.Closer
	scratch   string
	processes []*process
	clusters  map[string]func() (cluster, error)
	cleanups  []func()
}

// cluster is a running system. An address is HOST:PORT.
type cluster struct {
	leader    string     // where a client does best to connect
	addrs     []string   // every member
	processes []*process // of takt and etcd, in the order of addrs
}

func (c cluster) kill() {
	for _, p := range c.processes {
		p.kill()
	}
}

// members is the size of a replicated cluster.
const members = 3

// cluster calls start the first time that it sees a name.
func (r *rig) cluster(name string, start func() (cluster, error)) (cluster, error) {
	if r.clusters == nil {
		r.clusters = map[string]func() (cluster, error){}
	}
	if r.clusters[name] == nil {
		r.clusters[name] = sync.OnceValues(start)
	}
	return r.clusters[name]()
}

// afterRow has f called once the current measurement is over, latest first.
func (r *rig) afterRow(f func()) { r.cleanups = append(r.cleanups, f) }

// closeAfterRow closes a client once the current measurement is over.
func (r *rig) closeAfterRow(c io.Closer) { r.afterRow(func() { c.Close() }) }

func (r *rig) endRow() {
	for _, f := range slices.Backward(r.cleanups) {
		f()
	}
	r.cleanups = nil
}

// close stops the servers and deletes their data.
func (r *rig) close() error {
	var wg sync.WaitGroup
	for _, p := range r.processes {
		wg.Go(p.stop)
	}
	wg.Wait()
	for _, p := range r.proxies {
		p.Close()
	}
	return os.RemoveAll(r.scratch)
}

// tempDir makes a folder that lasts as long as the rig.
func (r *rig) tempDir(name string) (dir string, err error) {
	if r.scratch == "" {
		if r.scratch, err = os.MkdirTemp(r.dataDir, "takt-bench"); err != nil {
			return "", err
		}
		if err := os.Chmod(r.scratch, 0o755); err != nil { // a server may run as another user
			return "", err
		}
	}
	return os.MkdirTemp(r.scratch, name)
}

// await calls ready until it succeeds. It gives up if a process has ended.
func (r *rig) await(ctx context.Context, what string, ready func(ctx context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		attempt, cancel := context.WithTimeout(ctx, 2*time.Second)
		err := ready(attempt)
		cancel()
		if err == nil {
			return nil
		}
		for _, p := range r.processes {
			if err := p.failure(); err != nil {
				return err
			}
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%s is not ready: %w", what, err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// program is a Go command that the benchmark builds.
type program struct {
	name, pkg string
	module    string // the folder, in the repository, whose go.mod fixes its versions
}

var (
	taktProgram    = program{"takt", "./cmd/takt", "."}
	etcdProgram    = program{"etcd", "go.etcd.io/etcd/server/v3", "bench"}
	etcdctlProgram = program{"etcdctl", "go.etcd.io/etcd/etcdctl/v3", "bench"}
)

// build returns the path of the binary. It stays in bench/.bin, so that the next
// run need not link it again.
func (p program) build(ctx context.Context) (string, error) {
	root, err := output(exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/takt/takt"))
	if err != nil {
		return "", fmt.Errorf("run bench inside takt's repository: %w", err)
	}
	root = strings.TrimSpace(root)
	path := filepath.Join(root, "bench", ".bin", p.name)
	_, err = output(exec.CommandContext(ctx, "go", "build", "-C", filepath.Join(root, p.module), "-o", path, p.pkg))
	return path, err
}

func buildPrograms(ctx context.Context) error {
	for _, p := range []program{etcdProgram, etcdctlProgram, taktProgram} {
		if _, err := p.build(ctx); err != nil {
			return err
		}
	}
	return nil
}
