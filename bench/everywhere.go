package main

import (
	"bytes"
	"context"
	"strings"
	"time"

	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/txn"
)

var everywhereSuite = suite{
	name: "everywhere",
	note: `The workloads of the other suites, through other interfaces and under other conditions, each against etcd's equivalent under
the same. In the external rows takt's three servers keep their journal in three etcd members, and the peer is those members alone.
The delay is 1 ms each way, for clients and between members. A unary transfer is one script for takt, and a read and a
conditional write for etcd.`,
	rows: []row{
		hot.against(taktLeaders, etcdLeaders).as("leader", "16 candidates lead and resign, counting changes of leader", conditions{}),

		solo.against(taktUnaryLocks, etcdUnaryLocks).as("grpc-solo", "solo, by unary gRPC", conditions{}),
		hot.against(taktUnaryLeaders, etcdUnaryLeaders).as("grpc-leader", "leader, by unary gRPC", conditions{}),
		bankSolo.against(taktUnaryBank).as("grpc-bank-solo", "bank-solo, by unary gRPC", conditions{}),
		dataLoad(reads).against(taktUnaryKeyValues).as("grpc-get", "64 workers read one key each time, by unary gRPC", conditions{}),
		dataLoad(reads).against(taktUnaryKeyValues).as("json-get", "the same, with JSON", overJSON),
		bankWide.against(taktUnaryBank).as("json-bank", "bank-wide, with JSON", overJSON),
		command{line: "get x"}.against(command{line: "get x"}).as("command-get", "takt get, against etcdctl get", conditions{}),
		command{line: "put x 1"}.against(command{line: "put x 1"}).as("command-put", "takt put, against etcdctl put", conditions{}),
		command{"txn", "require x == 1\nput y 2\n"}.against(command{"txn", "value(\"x\") = \"1\"\n\nput y 2\n\n\n"}).
			as("command-txn", "a conditional write by takt txn, against etcdctl txn", conditions{}),

		lockLoad{workers: 64, name: longName}.against(taktLocks, etcdLocks).as("long-names", "fresh-unrelated, with names of 1 KiB", conditions{}),
		lockLoad{workers: 16, name: oneName, handOffs: true, hold: time.Millisecond}.against(taktLocks, etcdLocks).
			as("hold-1ms", "hot, with each lock held for 1 ms", conditions{}),
		lockLoad{workers: 640, name: nameEach}.against(taktLocks, etcdLocks).as("spread-640", "spread, with 640 clients", conditions{}),
		bankLoad{workers: 640, accounts: 2000}.against(goBank).as("bank-640", "bank-wide, with 640 clients", conditions{}),
		dataLoad(putsAmongWatches).against(goKeyValues).as("idle-watches", "64 workers put, while 10,000 watches wait for other keys", conditions{}),
		dataLoad(largePuts).against(goKeyValues).as("large-values", "64 workers put values of 256 KiB", conditions{}),

		hot.against(taktLocks, etcdLocks).as("tls-hot", "hot, with TLS", overTLS),
		bankWide.against(goBank).as("tls-bank", "bank-wide, with TLS", overTLS),
		solo.against(taktUnaryLocks, etcdUnaryLocks).as("tls-json", "json-solo, with TLS", conditions{overTLS.servers, true}),
		lockCommands.as("tls-command", "command, with TLS", overTLS),

		lockLoad{workers: 1, name: unrelatedName}.against(taktLocks, etcdLocks).as("external-fresh", "fresh-solo-unrelated, on an external etcd", onExternalEtcd),
		solo.against(taktUnaryLocks, etcdUnaryLocks).as("external-grpc", "grpc-solo, on an external etcd", onExternalEtcd),
		bankSolo.against(goBank).as("external-bank-solo", "bank-solo, on an external etcd", onExternalEtcd),
		bankWide.against(goBank).as("external-bank", "bank-wide, on an external etcd", onExternalEtcd),

		hot.against(taktLocks, etcdLocks).as("delay-hot", "hot, with network delay", delayed),
		solo.against(taktUnaryLocks, etcdUnaryLocks).as("delay-grpc", "grpc-solo, with network delay", delayed),
		bankSolo.against(goBank).as("delay-bank-solo", "bank-solo, with network delay", delayed),
	},
}

var (
	overJSON       = conditions{json: true}
	overTLS        = conditions{servers: servers{secure: true}}
	onExternalEtcd = conditions{servers: servers{external: true}}
	delayed        = conditions{servers: servers{delay: time.Millisecond}}

	solo     = lockLoad{workers: 1, name: oneName}
	hot      = lockLoad{workers: 16, name: oneName, handOffs: true}
	bankSolo = bankLoad{workers: 1, accounts: 20} // few, since the audit reads them one by one
	bankWide = bankLoad{workers: 64, accounts: 2000}

	goBank      = taktBank(takt.Strict2PL)
	goKeyValues = taktKeyValues(takt.Strict2PL)
)

func (l bankLoad) against(dial func(context.Context, *rig) (bank, error)) row {
	return row{subject: l.on("takt", dial), peers: []contender{l.on("etcd", etcdBank)}}
}

func (load dataLoad) against(open func(context.Context, *rig, []string) (keyValues, error)) row {
	return row{subject: load.on("takt", open), peers: []contender{load.on("etcd", etcdKeyValues)}}
}

// longName leaves room for the row's prefix.
func longName(worker, n int) string {
	return strings.Repeat("n", api.MaxNameBytes-20) + unrelatedName(worker, n)
}

func putsOf(value []byte, kv keyValues) operation {
	return func(ctx context.Context, worker int) error { return kv.put(ctx, kv.keys[worker], value) }
}

func largePuts(_ context.Context, kv keyValues) operation {
	return putsOf(bytes.Repeat([]byte("v"), txn.MaxValueBytes), kv)
}

func putsAmongWatches(ctx context.Context, kv keyValues) operation {
	for _, key := range numbered("idle/", 10_000) {
		kv.watch(ctx, key)
	}
	return putsOf(hundredBytes, kv)
}

var taktLeaders = lockSystem{"takt", func(ctx context.Context, r *rig) (lockConn, error) {
	client, err := r.taktClient(ctx)
	return anyWorker(func(ctx context.Context, name string, _ limit) (grant, error) {
		l, err := client.Campaign(ctx, name)
		if err != nil {
			return grant{}, err
		}
		return grant{token: l.Token(), unlock: l.Unlock}, nil
	}), err
}}

var etcdLeaders = lockSystem{"etcd", func(ctx context.Context, r *rig) (lockConn, error) {
	return etcdSessions(ctx, r, func(ctx context.Context, s *concurrency.Session, name string, _ limit) (grant, error) {
		e := concurrency.NewElection(s, name)
		return grant{unlock: func() error { return e.Resign(ctx) }}, e.Campaign(ctx, "")
	})
}}
