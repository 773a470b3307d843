package main

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/takt/takt/group"
	"github.com/takt/takt/internal/testenv"
)

var groupSuite = suite{
	name: "groups",
	note: `An operation is one lock and its unlock; group-hot counts only those that change hands. The three members are in
this process, like the peers' clients, and talk over TCP; no server is on their path. They are on a fixed list, except in
the leased row. A member keeps its permissions, so locking again sends nothing. Redis and PostgreSQL are single servers
that write nothing for a lock.`,
	rows: []row{
		groupRow("group-solo", "1 of 3 members relocks one name", 50, 100, soloLoad),
		{
			name: "group-solo-leased", about: "the same with views from the service, so that each lock has a lease to check",
			subject: soloLoad.inGroup(3, group.RicartAgrawala, true), peers: soloLoad.on(postgresLocks, redisLocks),
		},
		groupRow("group-hot", "3 members, one name, counting hand-offs", 2, 3, lockLoad{workers: 3, name: oneName, handOffs: true}),
	},
}

var soloLoad = lockLoad{workers: 1, name: oneName}

func groupRow(name, about string, must, aim float64, load lockLoad) row {
	return row{name: name, about: about, must: must, aim: aim, subject: load.inGroup(3, group.RicartAgrawala, false), peers: load.on(postgresLocks, redisLocks)}
}

var lockAlgorithms = []group.LockAlgorithm{group.RicartAgrawala, group.Centralized, group.TokenRing}

var algorithmSuite = suite{
	name: "algorithms",
	note: `Every member wants one name all the time. A cell has the hand-offs a second, and the messages that the whole group
sent for each. The coordinator is a member, and its own entries cost no message.`,
	rows: []row{algorithmRow(3), algorithmRow(8), algorithmRow(16)},
	table: &table{
		[]string{"workload", "ricart-agrawala", "messages", "central", "messages", "token-ring", "messages"},
		func(r row, results map[cell]result) []string {
			cells := []string{r.name}
			for _, c := range r.contenders() {
				res := results[cell{r.name, c.system}]
				cells = append(cells, formatRate(res.rate), formatFigure(res.messages, ""))
			}
			return cells
		},
	},
}

func algorithmRow(size int) row {
	load := lockLoad{workers: size, name: oneName, handOffs: true}
	r := row{name: fmt.Sprint("members-", size), about: fmt.Sprintf("%d members, one name, by each algorithm", size)}
	r.subject = load.inGroup(size, lockAlgorithms[0], false)
	for _, algorithm := range lockAlgorithms[1:] {
		c := load.inGroup(size, algorithm, false)
		c.system += " " + string(algorithm)
		r.others = append(r.others, c)
	}
	return r
}

// inGroup runs the workload with one worker in each of the first members of a group.
func (l lockLoad) inGroup(size int, algorithm group.LockAlgorithm, leased bool) contender {
	return contender{"takt", func(ctx context.Context, r *rig) (result, error) {
		addrs, err := testenv.FreeAddrs(size)
		if err != nil {
			return result{}, err
		}
		var (
			members        []*group.Group
			lockers        []locker
			last, handOffs atomic.Int64
		)
		for i, addr := range addrs {
			config := group.Config{Name: "bench", Listen: addr, Peers: addrs, Locks: algorithm}
			if leased {
				config.Peers = nil
				if config.Client, err = r.taktClient(ctx); err != nil {
					return result{}, err
				}
			}
			g, err := group.Join(ctx, config)
			if err != nil {
				return result{}, err
			}
			r.closeAfterRow(g)
			members = append(members, g)
			lockers = append(lockers, func(ctx context.Context, name string, _ limit) (grant, error) {
				held, err := g.Lock(ctx, name)
				if err != nil {
					return grant{}, err
				}
				if last.Load() != int64(i) {
					last.Store(int64(i))
					handOffs.Add(1)
				}
				return grant{token: held.Token(), unlock: held.Unlock}, nil
			})
		}
		var sent uint64
		for _, g := range members {
			if err := g.Wait(ctx, size); err != nil {
				return result{}, err
			}
			sent -= g.Sent()
		}
		res, err := l.run(ctx, r.timing, lockers[:l.workers])
		for _, g := range members {
			sent += g.Sent()
		}
		res.messages = float64(sent) / float64(max(1, handOffs.Load()))
		return res, err
	}}
}
