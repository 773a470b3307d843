package main

var lockSuite = suite{
	name: "locks",
	note: `An operation is one lock and its unlock; the hot rows count only those that change hands. Each worker has its own
connection, except in the rows that end in -oneconn. takt, etcd and ZooKeeper have three durable members each. Redis and
PostgreSQL are single servers that write nothing for a lock, and are there for reference. takt's Unlock does not wait for
a reply, and a name that its client has claimed is locked with no write.`,
	rows: []row{
		lockRow("solo", "1 worker locks and unlocks one name", 15, 25, lockLoad{workers: 1, name: oneName}),
		lockRow("spread", "64 workers, a name each", 10, 15, lockLoad{workers: 64, name: nameEach}),
		lockRow("spread-oneconn", sameOnOneConn, 30, 75, lockLoad{workers: 64, conns: 1, name: nameEach}),
		lockRow("hot", "16 workers, one name, counting hand-offs", 12, 20, lockLoad{workers: 16, name: oneName, handOffs: true}),
		lockRow("hot-oneconn", sameOnOneConn, 12, 20, lockLoad{workers: 16, conns: 1, name: oneName, handOffs: true}),
		lockRow("fresh-solo", "1 worker, numbered names, none used twice", 2, 3, lockLoad{workers: 1, name: freshName}),
		lockRow("fresh", "64 workers, numbered names, none used twice", 5, 10, lockLoad{workers: 64, name: freshName}),
		lockRow("fresh-oneconn", sameOnOneConn, 5, 10, lockLoad{workers: 64, conns: 1, name: freshName}),
		lockRow("fresh-solo-unrelated", "1 worker, names of random letters", 2, 3, lockLoad{workers: 1, name: unrelatedName}),
		lockRow("fresh-unrelated", "64 workers, names of random letters", 5, 10, lockLoad{workers: 64, name: unrelatedName}),
		lockRow("fresh-unrelated-oneconn", sameOnOneConn, 5, 10, lockLoad{workers: 64, conns: 1, name: unrelatedName}),
	},
}

const sameOnOneConn = "the same, on one connection"

func lockRow(name, about string, must, aim float64, load lockLoad) row {
	r := row{name: name, about: about, must: must, aim: aim, subject: load.on(taktLocks)[0], peers: load.on(etcdLocks, zookeeperLocks)}
	if load.conns == 0 {
		r.others = load.on(redisLocks, postgresLocks)
	}
	return r
}
