package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"time"
)

var outsideSuite = suite{
	name: "outside",
	note: `Locks as they are taken from outside Go. In the JSON rows a lock and its unlock are two HTTP requests under a standing
lease, and both systems write each of them to disk before they answer. The command row counts whole processes.`,
	rows: []row{
		jsonRow("json-solo", "1 worker locks and unlocks one name with JSON", lockLoad{workers: 1, name: oneName}),
		jsonRow("json-spread", "64 workers, a name each", lockLoad{workers: 64, name: nameEach}),
		jsonRow("json-hot", "16 workers, one name, counting hand-offs", lockLoad{workers: 16, name: oneName, handOffs: true}),
		lockCommands.as("command", "takt lock x -- true, against etcdctl lock x true", conditions{}),
	},
}

func jsonRow(name, about string, load lockLoad) row {
	return load.against(taktUnaryLocks, etcdUnaryLocks).as(name, about, overJSON)
}

// leaseSeconds is long enough for a lease to last a row without being renewed.
func (t timing) leaseSeconds() int { return int((t.warmup+t.duration)/time.Second) + 10 }

// httpClient has connections of its own, for the current row.
func (r *rig) httpClient() *http.Client {
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: r.clientTLS, MaxIdleConnsPerHost: dataWorkers}}
	r.afterRow(client.CloseIdleConnections)
	return client
}

func postJSON[Request, Reply any](ctx context.Context, client *http.Client, url string, request Request, reply *Reply) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	if body, err = post(ctx, client, url, body); err != nil {
		return err
	}
	return json.Unmarshal(body, reply)
}

func post(ctx context.Context, client *http.Client, url string, body []byte) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return body, err
}

// command is one command line. The server's address goes after its first word.
type command struct{ line, stdin string }

// against is the row of a takt command and an etcdctl command. Both find a key x.
func (c command) against(theirs command) row {
	return row{must: 1, subject: contender{"takt", c.withTakt}, peers: []contender{{"etcd", theirs.withEtcdctl}}}
}

var lockCommands = command{line: "lock x -- true"}.against(command{line: "lock x true"})

func (c command) withTakt(ctx context.Context, r *rig) (result, error) {
	servers, err := r.takt(ctx)
	if err != nil {
		return result{}, err
	}
	flags := []string{"--server", servers.leader}
	if r.secure {
		flags = append(flags, "--tls", r.clientDir)
	}
	return c.repeat(ctx, r.timing, r.taktBinary, flags)
}

func (c command) withEtcdctl(ctx context.Context, r *rig) (result, error) {
	servers, err := r.etcd(ctx)
	if err != nil {
		return result{}, err
	}
	etcdctl, err := etcdctlProgram.build(ctx)
	if err != nil {
		return result{}, err
	}
	flags := []string{"--endpoints", servers.leader}
	if r.secure {
		flags = append(flags, tlsFlags(r.clientDir, "--cacert", "--cert", "--key")...)
	}
	return c.repeat(ctx, r.timing, etcdctl, flags)
}

func (c command) repeat(ctx context.Context, t timing, program string, flags []string) (result, error) {
	if err := (command{line: "put x 1"}).run(ctx, program, flags); err != nil {
		return result{}, err
	}
	return t.drive(ctx, 1, func(ctx context.Context, _ int) error { return c.run(ctx, program, flags) })
}

func (c command) run(ctx context.Context, program string, flags []string) error {
	cmd := exec.CommandContext(ctx, program, slices.Insert(strings.Fields(c.line), 1, flags...)...)
	if c.stdin != "" {
		cmd.Stdin = strings.NewReader(c.stdin)
	}
	_, err := output(cmd)
	return err
}
