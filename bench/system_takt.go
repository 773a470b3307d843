package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"

	"github.com/takt/takt/internal/testenv"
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

// startTakt starts a new cluster, whose servers take some more flags.
func (r *rig) startTakt(ctx context.Context, flags ...string) (cluster, error) {
	binary, err := r.taktPath(ctx)
	if err != nil {
		return cluster{}, err
	}
	addrs, err := testenv.FreeAddrs(2 * members)
	if err != nil {
		return cluster{}, err
	}
	c := cluster{addrs: addrs[:members]}
	for i, addr := range c.addrs {
		dir, err := r.tempDir("takt")
		if err != nil {
			return c, err
		}
		args := []string{"serve", "--name", memberName(i), "--cluster", memberList("", addrs[members:]), "--listen", addr, "--data", dir}
		if _, err := r.start(exec.Command(binary, append(args, flags...)...)); err != nil {
			return c, err
		}
	}
	err = r.await(ctx, "takt", func(ctx context.Context) error {
		for _, addr := range c.addrs {
			if err := httpOK(ctx, "http://"+addr+"/readyz"); err != nil {
				return err
			}
		}
		text, err := output(exec.CommandContext(ctx, binary, "status", "--json", "--server", c.addrs[0]))
		if err != nil {
			return err
		}
		var status struct{ Coordinator string }
		if err := json.Unmarshal([]byte(text), &status); err != nil {
			return err
		}
		if c.leader = status.Coordinator; !slices.Contains(c.addrs, c.leader) {
			return errors.New("no member is the coordinator")
		}
		return nil
	})
	return c, err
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

func httpOK(ctx context.Context, url string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s", url, response.Status)
	}
	return nil
}
