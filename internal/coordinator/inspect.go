package coordinator

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/locks"
)

const (
	defaultPage, maxPage = 1000, 10_000
	maxParties           = 1000 // in each list of a page, or maxPage if one name was asked for
	pageBytes            = 1 << 20
)

// holders is up to n holders of key. One that has been upgraded appears as its upgrade.
func (t *term) holders(key locks.Key, n int) (holders []*request) {
	for holder := range t.table.Holders(key) {
		if r := holder.Owner; r.upgrade == nil || !r.upgrade.Held() {
			if holders = append(holders, r); len(holders) == n {
				break
			}
		}
	}
	return holders
}

func (t *term) list(request *api.LocksRequest) *api.LocksReply {
	const spaces = int(api.Space_SPACE_GROUP) + 1
	size, parties := int(min(cmp.Or(request.PageSize, defaultPage), maxPage)), maxParties
	var keys []locks.Key
	if request.Name != "" {
		parties = maxPage
		for space := range uint32(spaces) {
			keys = append(keys, locks.Key{Space: space, Name: request.Name})
		}
	} else {
		query := locks.Query{After: request.After, Prefix: request.Prefix, Contended: request.Contended}
		keys = t.table.Keys(size+spaces, query, func(key locks.Key) bool { return t.listed(key, request) })
	}
	if request.Parties != 0 {
		parties = int(min(request.Parties, uint32(parties)))
	}
	reply, bytes := &api.LocksReply{}, 0
	for i, key := range keys {
		// A page ends between names, since the next one starts after a name.
		if (i >= size || bytes > pageBytes) && key.Name != keys[i-1].Name {
			reply.Next = keys[i-1].Name
			break
		}
		if t.listed(key, request) {
			info := t.describe(key, parties)
			reply.Locks, bytes = append(reply.Locks, info), bytes+info.SizeVT()
		}
	}
	return reply
}

// listed may run for every key, so it looks in the table last.
func (t *term) listed(key locks.Key, request *api.LocksRequest) bool {
	if len(request.Spaces) > 0 && !slices.Contains(request.Spaces, api.Space(key.Space)) || !strings.Contains(key.Name, request.Contains) {
		return false
	}
	holders, waiters := t.table.Count(key)
	return waiters > 0 || holders > 0 && !request.Contended
}

func (t *term) describe(key locks.Key, parties int) *api.LockInfo {
	holders, waiters := t.table.Count(key)
	info := &api.LockInfo{Name: key.Name, Space: api.Space(key.Space), HolderCount: uint32(holders), WaiterCount: uint32(waiters)}
	for _, r := range t.holders(key, parties) {
		info.Holders = append(info.Holders, t.party(r))
	}
	if len(info.Holders) < parties {
		info.HolderCount = uint32(len(info.Holders))
	}
	for waiter := range t.table.Waiters(key) {
		if info.Waiters = append(info.Waiters, t.party(waiter.Owner)); len(info.Waiters) == parties {
			break
		}
	}
	return info
}

func (t *term) party(r *request) *api.Party {
	base := r.base()
	p := &api.Party{
		Host: r.lease.Host, Pid: r.lease.Pid, Note: base.stake.Note, Value: base.stake.Value,
		Token: r.token, Since: timestamppb.New(time.UnixMicro(r.since)), Age: durationpb.New(t.age(r)),
		Shared: r.Mode == locks.Shared, Priority: r.stake.Priority, Evicted: base.revocation() != nil, Inside: r.stake.Inside,
	}
	if r.Mode.Semaphore() {
		p.Limit = uint32(r.Mode)
	}
	return p
}

func (t *term) age(r *request) time.Duration {
	return time.Duration(max(t.config.Wall()-r.since, 0)) * time.Microsecond
}

func (t *term) status() *api.StatusReply {
	return &api.StatusReply{Coordinator: t.config.Address, Epoch: t.log.Epoch, Usage: t.usage(), Sites: t.inDoubt()}
}

// Survey is what this server holds as the coordinator, or nil. No epoch check backs it.
func (m *Machine) Survey() (*api.StatusReply, *api.StoresReply) {
	if m.term == nil {
		return nil, nil
	}
	return m.term.status(), m.term.stores().GetStores()
}

func (t *term) usage() *api.Usage {
	observers := 0
	for _, a := range t.audiences {
		observers += len(a.observers)
	}
	var quarantine *durationpb.Duration
	if end := t.recovery.quarantine; end != nil {
		quarantine = durationpb.New(max(end.at-t.now(), 1))
	}
	var commits, aborts uint64
	for _, s := range t.log.Ledger.Data.Stores() {
		tally := t.txns.manager.Tally(s.Name())
		commits, aborts = commits+tally.Commits, aborts+tally.Aborts
	}
	return &api.Usage{
		Quarantine: quarantine,
		Leases:     uint32(len(t.leases)), Holders: uint32(len(t.held)), Waiters: uint32(t.requests - len(t.held) - observers),
		Unreported: uint32(t.recovery.unreported), Grants: t.grants, Journal: t.log.Ledger.Number,
		Activity: proto.CloneOf(t.activity), Commits: commits, Aborts: aborts,
	}
}

// busy says who is in r's way.
func (t *term) busy(r *request) *api.Failure {
	for _, key := range r.Keys {
		for holder := range t.table.Holders(key) {
			if holder != r.Upgrades {
				return api.Fail(api.Reason_REASON_BUSY, "%q is busy: held by %s", key.Name, holder.Owner.who())
			}
		}
	}
	return api.Fail(api.Reason_REASON_BUSY, "%s is busy", r.names())
}

// who names a request's client for a message. Its text is the client's own, so it is quoted.
func (r *request) who() string {
	who := fmt.Sprintf("%q", r.lease.Host)
	if r.lease.Pid != 0 {
		who = fmt.Sprintf("pid %d on %s", r.lease.Pid, who)
	}
	if note := r.base().stake.Note; note != "" {
		who += fmt.Sprintf(" (%.100q)", note)
	}
	return who
}

func (r *request) names() string {
	const mostShown = 4
	var names []string
	for _, key := range r.Keys {
		names = append(names, key.Name)
	}
	switch {
	case len(names) == 1:
		return fmt.Sprintf("%q", names[0])
	case len(names) > mostShown:
		return fmt.Sprintf("%q and %d more", names[:mostShown], len(names)-mostShown)
	}
	return fmt.Sprintf("%q", names)
}

func describeMode(mode locks.Mode) string {
	switch mode {
	case locks.Exclusive:
		return "exclusively"
	case locks.Shared:
		return "shared"
	}
	return fmt.Sprintf("with a limit of %d", mode)
}
