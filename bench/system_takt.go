package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"

	"github.com/takt/takt"
)

// taktPath is the takt binary under test.
func (r *rig) taktPath(ctx context.Context) (path string, err error) {
	if r.taktBinary == "" {
		if path, err = taktProgram.build(ctx); err != nil {
			return "", err
		}
		r.taktBinary = path
	}
	return r.taktBinary, nil
}

// takt is three servers with default settings. Its leader is the coordinator.
func (r *rig) takt(ctx context.Context) (cluster, error) {
	return r.cluster("takt", func() (cluster, error) { return r.startTakt(ctx) })
}

// taktClient is a new connection, for the current row.
func (r *rig) taktClient(ctx context.Context) (*takt.Client, error) {
	c, err := r.takt(ctx)
	if err != nil {
		return nil, err
	}
	return r.dialTakt(ctx, c)
}

func (r *rig) dialTakt(ctx context.Context, c cluster) (*takt.Client, error) {
	client, err := takt.Connect(ctx, strings.Join(c.addrs, ","), r.taktOptions()...)
	if err == nil {
		r.closeAfterRow(client)
	}
	return client, err
}

func (r *rig) taktOptions() []takt.Option {
	if r.secure {
		return []takt.Option{takt.TLS(r.clientDir)}
	}
	return nil
}

// startTakt starts a new cluster, whose servers take some more flags.
func (r *rig) startTakt(ctx context.Context, flags ...string) (cluster, error) {
	binary, err := r.taktPath(ctx)
	if err != nil {
		return cluster{}, err
	}
	private, addrs, err := r.prepareServers()
	if err != nil {
		return cluster{}, err
	}
	if r.secure {
		flags = append(flags, "--tls", r.serverDir)
	}
	var engine cluster
	if r.external {
		if engine, err = r.etcd(ctx); err != nil {
			return cluster{}, err
		}
	}
	c := cluster{addrs: addrs[:members]}
	for i, addr := range c.addrs {
		dir, err := r.tempDir("takt")
		if err != nil {
			return c, err
		}
		args := []string{"serve", "--name", memberName(i), "--listen", private[i], "--advertise", addr}
		if r.external {
			args = append(args, "--etcd", "http://"+strings.Join(engine.addrs, ",http://"))
		} else {
			args = append(args, "--cluster", memberList("", addrs[members:]), "--peer-listen", private[members+i], "--data", dir)
		}
		p, err := r.start(exec.Command(binary, append(args, flags...)...))
		if err != nil {
			return c, err
		}
		c.processes = append(c.processes, p)
	}
	c.leader, err = r.taktCoordinator(ctx, c.addrs)
	return c, err
}

// taktCoordinator waits until every server is ready.
func (r *rig) taktCoordinator(ctx context.Context, addrs []string) (string, error) {
	var status struct{ Coordinator string }
	client := r.httpClient()
	err := r.await(ctx, "takt", func(ctx context.Context) error {
		for _, addr := range addrs {
			if err := httpOK(ctx, client, r.scheme()+addr+"/readyz"); err != nil {
				return err
			}
		}
		if err := postJSON(ctx, client, r.scheme()+addrs[0]+"/takt.v1.Takt/Status", struct{}{}, &status); err != nil {
			return err
		}
		if !slices.Contains(addrs, status.Coordinator) {
			return errors.New("no member is the coordinator")
		}
		return nil
	})
	return status.Coordinator, err
}

func memberName(i int) string { return string(rune('a' + i)) }

// memberList is "a=ADDR,b=ADDR,c=ADDR", with scheme before each address.
func memberList(scheme string, addrs []string) string {
	list := make([]string, len(addrs))
	for i, addr := range addrs {
		list[i] = memberName(i) + "=" + scheme + addr
	}
	return strings.Join(list, ",")
}

func httpOK(ctx context.Context, client *http.Client, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return nil
}
