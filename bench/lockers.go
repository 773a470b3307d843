package main

import (
	"context"
	"hash/maphash"
	"net/url"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-zookeeper/zk"
	"go.etcd.io/etcd/client/v3/concurrency"
	recipe "go.etcd.io/etcd/client/v3/experimental/recipes"

	"github.com/takt/takt"
)

// lockSystem is one system's locks, through its usual client.
type lockSystem struct {
	name string
	dial func(ctx context.Context, r *rig) (lockConn, error)
}

// lockConn is a connection. It makes a locker for each worker that uses it.
type lockConn func() (locker, error)

// locker waits for a lock on behalf of one worker.
type locker func(ctx context.Context, name string, limit limit) (grant, error)

// limit is how many may hold a lock together.
type limit int

const (
	exclusive limit = 1
	shared    limit = 1 << 30
)

type grant struct {
	token  uint64 // 0 if the system gives none
	unlock func() error
}

// anyWorker is a connection whose workers need nothing of their own.
func anyWorker(lock locker) lockConn { return func() (locker, error) { return lock, nil } }

// etcdLocks gives each worker a session, since a mutex does not exclude its own.
var etcdLocks = lockSystem{"etcd", func(ctx context.Context, r *rig) (lockConn, error) {
	return etcdSessions(ctx, r, func(ctx context.Context, s *concurrency.Session, name string, _ limit) (grant, error) {
		m := concurrency.NewMutex(s, name)
		return grant{unlock: func() error { return m.Unlock(ctx) }}, m.Lock(ctx)
	})
}}

var etcdSharedLocks = lockSystem{"etcd", func(ctx context.Context, r *rig) (lockConn, error) {
	return etcdSessions(ctx, r, func(_ context.Context, s *concurrency.Session, name string, limit limit) (grant, error) {
		m := recipe.NewRWMutex(s, name)
		if limit == shared {
			return grant{unlock: m.RUnlock}, m.RLock()
		}
		return grant{unlock: m.Unlock}, m.Lock()
	})
}}

func etcdSessions(ctx context.Context, r *rig, lock func(context.Context, *concurrency.Session, string, limit) (grant, error)) (lockConn, error) {
	client, err := r.etcdClient(ctx)
	return func() (locker, error) {
		session, err := concurrency.NewSession(client)
		if err != nil {
			return nil, err
		}
		r.closeAfterRow(session)
		return func(ctx context.Context, name string, limit limit) (grant, error) {
			return lock(ctx, session, name, limit)
		}, nil
	}, err
}

// zookeeperLocks escapes slashes, which would each cost ZooKeeper a parent node.
var zookeeperLocks = lockSystem{"zookeeper", func(ctx context.Context, r *rig) (lockConn, error) {
	conn, err := r.zookeeperClient(ctx)
	acl := zk.WorldACL(zk.PermAll)
	return anyWorker(func(_ context.Context, name string, _ limit) (grant, error) {
		l := zk.NewLock(conn, "/"+url.PathEscape(name), acl)
		return grant{unlock: l.Unlock}, l.Lock()
	}), err
}}

// redisLocks has no queue, so a waiter polls.
var redisLocks = lockSystem{"redis", func(ctx context.Context, r *rig) (lockConn, error) {
	client, err := r.redisClient(ctx)
	locks := redislock.New(client)
	options := &redislock.Options{RetryStrategy: redislock.LinearBackoff(100 * time.Microsecond)}
	return anyWorker(func(ctx context.Context, name string, _ limit) (grant, error) {
		l, err := locks.Obtain(ctx, name, time.Minute, options)
		return grant{unlock: func() error { return l.Release(ctx) }}, err
	}), err
}}

// postgresLocks are advisory locks. They belong to a connection, so workers cannot share one.
var postgresLocks = lockSystem{"postgres", func(ctx context.Context, r *rig) (lockConn, error) {
	conn, err := r.postgresClient(ctx)
	return anyWorker(func(ctx context.Context, name string, limit limit) (grant, error) {
		lock, unlock := "select pg_advisory_lock($1)", "select pg_advisory_unlock($1)"
		if limit == shared {
			lock, unlock = "select pg_advisory_lock_shared($1)", "select pg_advisory_unlock_shared($1)"
		}
		key := int64(maphash.String(advisorySeed, name))
		_, err := conn.Exec(ctx, lock, key)
		return grant{unlock: func() error {
			_, err := conn.Exec(ctx, unlock, key)
			return err
		}}, err
	}), err
}}

var advisorySeed = maphash.MakeSeed()

var taktLocks = lockSystem{"takt", func(ctx context.Context, r *rig) (lockConn, error) {
	client, err := r.taktClient(ctx)
	return anyWorker(func(ctx context.Context, name string, limit limit) (grant, error) {
		l, err := client.Lock(ctx, name, limit.taktOptions()...)
		if err != nil {
			return grant{}, err
		}
		return grant{token: l.Token(), unlock: l.Unlock}, nil
	}), err
}}

func (l limit) taktOptions() []takt.LockOption {
	switch l {
	case exclusive:
		return nil
	case shared:
		return []takt.LockOption{takt.Shared()}
	}
	return []takt.LockOption{takt.Limit(int(l))}
}
