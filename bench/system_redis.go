package main

import (
	"context"
	"net"
	"os/exec"

	"github.com/redis/go-redis/v9"

	"github.com/takt/takt/internal/testenv"
)

// redisClient is a new pool of connections, for the current row, to one server
// that keeps nothing on disk.
func (r *rig) redisClient(ctx context.Context) (*redis.Client, error) {
	c, err := r.cluster("redis", func() (cluster, error) { return r.startRedis(ctx) })
	if err != nil {
		return nil, err
	}
	client := redis.NewClient(&redis.Options{Addr: c.leader})
	r.closeAfterRow(client)
	return client, client.Ping(ctx).Err()
}

func (r *rig) startRedis(ctx context.Context) (cluster, error) {
	binary, err := exec.LookPath("redis-server")
	if err != nil {
		return cluster{}, notInstalled("redis-server")
	}
	addrs, err := testenv.FreeAddrs(1)
	if err != nil {
		return cluster{}, err
	}
	dir, err := r.tempDir("redis")
	if err != nil {
		return cluster{}, err
	}
	c := cluster{leader: addrs[0], addrs: addrs}
	if _, err := r.start(exec.Command(binary, "--bind", "127.0.0.1", "--port", port(c.leader), "--dir", dir, "--save", "")); err != nil {
		return c, err
	}
	return c, r.await(ctx, "redis", func(ctx context.Context) error {
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", c.leader)
		if err != nil {
			return err
		}
		return conn.Close()
	})
}
