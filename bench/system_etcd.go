package main

import (
	"context"
	"errors"
	"os"
	"os/exec"

	"go.etcd.io/etcd/api/v3/etcdserverpb"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
)

// etcd is three members with default durability.
func (r *rig) etcd(ctx context.Context) (cluster, error) {
	return r.cluster("etcd", func() (cluster, error) { return r.startEtcd(ctx) })
}

func (r *rig) startEtcd(ctx context.Context) (cluster, error) {
	binary, err := etcdProgram.build(ctx)
	if err != nil {
		return cluster{}, err
	}
	private, addrs, err := r.prepareServers()
	if err != nil {
		return cluster{}, err
	}
	c, peers := cluster{addrs: addrs[:members]}, addrs[members:]
	for i, addr := range c.addrs {
		dir, err := r.tempDir("etcd")
		if err != nil {
			return c, err
		}
		cmd := exec.Command(binary, "--name", memberName(i), "--data-dir", dir, "--log-level", "error",
			"--listen-client-urls", r.scheme()+private[i], "--advertise-client-urls", r.scheme()+addr,
			"--listen-peer-urls", r.scheme()+private[members+i], "--initial-advertise-peer-urls", r.scheme()+peers[i],
			"--initial-cluster", memberList(r.scheme(), peers))
		if r.secure {
			for _, port := range []string{"--", "--peer-"} {
				cmd.Args = append(cmd.Args, port+"client-cert-auth")
				cmd.Args = append(cmd.Args, tlsFlags(r.serverDir, port+"trusted-ca-file", port+"cert-file", port+"key-file")...)
			}
		}
		cmd.Env = append(os.Environ(), "GOGC=400") // so that takt wins nothing by its collector's setting
		p, err := r.start(cmd)
		if err != nil {
			return c, err
		}
		c.processes = append(c.processes, p)
	}
	c.leader, err = r.etcdLeader(ctx, c.addrs)
	return c, err
}

// etcdLeader waits until every member answers.
func (r *rig) etcdLeader(ctx context.Context, addrs []string) (leader string, err error) {
	client, err := r.dialEtcd(addrs[0])
	if err != nil {
		return "", err
	}
	err = r.await(ctx, "etcd", func(ctx context.Context) error {
		for _, addr := range addrs {
			status, err := client.Status(ctx, addr)
			if err != nil {
				return err
			}
			if status.Leader == status.Header.MemberId {
				leader = addr
			}
		}
		if leader == "" {
			return errors.New("no member is the leader")
		}
		return nil
	})
	return leader, err
}

// etcdClient is a new connection to etcd's leader, for the current row.
func (r *rig) etcdClient(ctx context.Context) (*clientv3.Client, error) {
	c, err := r.etcd(ctx)
	if err != nil {
		return nil, err
	}
	client, err := r.dialEtcd(c.leader)
	if err == nil && r.json {
		client.KV = clientv3.NewKVFromKVClient(etcdserverpb.NewKVClient(r.jsonConn(c, etcdPaths)), client)
	}
	return client, err
}

func (r *rig) dialEtcd(addrs ...string) (*clientv3.Client, error) {
	client, err := clientv3.New(clientv3.Config{Endpoints: addrs, TLS: r.clientTLS, Logger: zap.NewNop()})
	if err == nil {
		r.closeAfterRow(client)
	}
	return client, err
}
