package main

import "fmt"

var familySuite = suite{
	name: "family",
	note: `etcd's shared lock is its RWMutex recipe. No peer's Go client has a semaphore. The queue rows count hand-offs among
workers that share four connections; their latency is mostly the wait. The longest queue is beyond the peers, whose grants
cost more the more wait, so its ratio is to takt's own rate with 100 waiters.`,
	rows: []row{
		sharedRow("shared", "16 workers share one name", always(shared)),
		sharedRow("read-mostly", "the same, but one lock in ten is exclusive", func(worker, n int) limit {
			if (worker+n)%10 == 0 {
				return exclusive
			}
			return shared
		}),
		{
			name: "semaphore", about: "16 workers, one name with a limit of 4",
			subject: lockLoad{workers: 16, name: oneName, limit: always(4)}.on(taktLocks)[0],
		},
		queueRow(100, queueOf(100).on(etcdLocks, zookeeperLocks)...),
		queueRow(1000, queueOf(1000).on(etcdLocks, zookeeperLocks)...),
		queueRow(10000, queueOf(100).on(lockSystem{"takt (100 waiters)", taktLocks.dial})...),
	},
}

func always(l limit) func(_, _ int) limit { return func(_, _ int) limit { return l } }

func sharedRow(name, about string, limit func(worker, n int) limit) row {
	load := lockLoad{workers: 16, name: oneName, limit: limit}
	return row{name: name, about: about, subject: load.on(taktLocks)[0], peers: load.on(etcdSharedLocks), others: load.on(postgresLocks)}
}

func queueOf(waiters int) lockLoad {
	return lockLoad{workers: waiters, conns: 4, name: oneName, handOffs: true}
}

func queueRow(waiters int, peers ...contender) row {
	return row{
		name: fmt.Sprint("queue-", waiters), about: fmt.Sprint(waiters, " workers wait for one name"),
		subject: queueOf(waiters).on(taktLocks)[0], peers: peers,
	}
}
