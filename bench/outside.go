package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os/exec"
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
		{
			name: "command", about: "takt lock x -- true, against etcdctl lock x true", must: 1,
			subject: contender{"takt", taktCommand}, peers: []contender{{"etcd", etcdCommand}},
		},
	},
}

func jsonRow(name, about string, load lockLoad) row {
	return row{name: name, about: about, subject: load.on(taktJSON)[0], peers: load.on(etcdJSON)}
}

var taktJSON = lockSystem{"takt", func(ctx context.Context, r *rig) (lockConn, error) {
	c, err := r.takt(ctx)
	client, url := r.httpClient(), "http://"+c.leader+"/takt.v1.Takt/"
	ttl := fmt.Sprint(r.leaseSeconds(), "s")
	return func() (locker, error) {
		var held struct {
			Lease string `json:"lease"`
			Name  string `json:"name"`
			Token uint64 `json:"token,string"`
		}
		return func(ctx context.Context, name string, _ limit) (grant, error) {
			request := map[string]string{"name": name, "wait": "30s", "lease": held.Lease}
			if held.Lease == "" {
				request["ttl"] = ttl
			}
			err := postJSON(ctx, client, url+"Lock", request, &held)
			held.Name = name
			return grant{held.Token, func() error { return postJSON(ctx, client, url+"Unlock", held, &struct{}{}) }}, err
		}, nil
	}, err
}}

var etcdJSON = lockSystem{"etcd", func(ctx context.Context, r *rig) (lockConn, error) {
	c, err := r.etcd(ctx)
	client, url := r.httpClient(), "http://"+c.leader+"/v3/"
	return func() (locker, error) {
		var lease struct{ ID string }
		err := postJSON(ctx, client, url+"lease/grant", map[string]int{"TTL": r.leaseSeconds()}, &lease)
		return func(ctx context.Context, name string, _ limit) (grant, error) {
			request := struct {
				Name  []byte `json:"name"`
				Lease string `json:"lease"`
			}{[]byte(name), lease.ID}
			var held struct {
				Key []byte `json:"key"`
			}
			err := postJSON(ctx, client, url+"lock/lock", request, &held)
			return grant{unlock: func() error { return postJSON(ctx, client, url+"lock/unlock", held, &struct{}{}) }}, err
		}, err
	}, err
}}

// leaseSeconds is long enough for a lease to last a row without being renewed.
func (t timing) leaseSeconds() int { return int((t.warmup+t.duration)/time.Second) + 10 }

// httpClient has connections of its own, for the current row.
func (r *rig) httpClient() *http.Client {
	client := &http.Client{Transport: &http.Transport{}}
	r.afterRow(client.CloseIdleConnections)
	return client
}

func postJSON[Request, Reply any](ctx context.Context, client *http.Client, url string, request Request, reply *Reply) error {
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	post, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(body))
	if err != nil {
		return err
	}
	post.Header.Set("Content-Type", "application/json")
	response, err := client.Do(post)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(response.Body); err != nil {
		return err
	}
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s: %s: %s", url, response.Status, body)
	}
	return json.Unmarshal(body, reply)
}

func taktCommand(ctx context.Context, r *rig) (result, error) {
	c, err := r.takt(ctx)
	if err != nil {
		return result{}, err
	}
	return r.repeat(ctx, r.taktBinary, "lock", "--server", c.leader, "x", "--", "true")
}

func etcdCommand(ctx context.Context, r *rig) (result, error) {
	c, err := r.etcd(ctx)
	if err != nil {
		return result{}, err
	}
	etcdctl, err := etcdctlProgram.build(ctx)
	if err != nil {
		return result{}, err
	}
	return r.repeat(ctx, etcdctl, "lock", "--endpoints", c.leader, "x", "true")
}

// repeat runs a command again and again.
func (t timing) repeat(ctx context.Context, program string, args ...string) (result, error) {
	return t.drive(ctx, 1, func(ctx context.Context, _ int) error {
		_, err := output(exec.CommandContext(ctx, program, args...))
		return err
	})
}
