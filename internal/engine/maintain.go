package engine

import (
	"context"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
)

// maintain keeps etcd from filling. Checkpoints delete old records, but etcd keeps
// them as history until it is compacted, and their pages until it is defragmented.
func (e *Embedded) maintain(ctx context.Context) {
	const (
		compactRevisions = 5000
		compactBytes     = 32 << 20
		compactRounds    = 5
		defragBytes      = 256 << 20
	)
	server := e.etcd.Server
	ticker := time.NewTicker(time.Second)
	defer ticker.Stop()
	var compactedAt, leanSize int64
	for round := 1; ; round++ {
		select {
		case <-ticker.C:
		case <-ctx.Done():
			return
		}
		if e.leading() {
			e.tendMembers(ctx)
		}
		revision, size, used := server.KV().Rev(), server.Backend().Size(), server.Backend().SizeInUse()
		leanSize = min(leanSize, used)
		due := revision-compactedAt >= compactRevisions || used-leanSize >= compactBytes || round%compactRounds == 0
		if due && revision > compactedAt && e.leading() {
			// The journal reads no history. If this fails, the next one makes up for it.
			_, _ = e.client.Compact(ctx, revision)
			compactedAt, leanSize = revision, used
		}
		// Defragmenting stops the member while it copies what is in use, so it waits until that is little.
		if size >= defragBytes && size >= 8*used {
			if err := server.Defragment(); err != nil {
				e.log.Warn("the database could not be defragmented", "error", err)
			}
		}
		if len(server.Alarms()) > 0 && e.leading() && size < quotaBytes/2 {
			_, _ = e.client.AlarmDisarm(ctx, &clientv3.AlarmMember{}) // a member that is still full raises it again
		}
	}
}
