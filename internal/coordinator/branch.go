package coordinator

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/txn"
)

// branch is this cluster's prepared part in a transaction that another decides. It
// outlives its client, and the term.
type branch struct {
	*txn.Txn
	identity string
	bytes    int
	since    time.Duration
}

const maxBranches = 10_000

var anothersBranch = api.Fail(api.Reason_REASON_DENIED, "the branch belongs to another client")

func (t *term) restoreBranches() {
	t.prepared = map[string]*branch{}
	for _, p := range t.log.PreparedBranches() {
		restored, err := t.txns.manager.Restore(p.Footprint)
		if err != nil {
			t.err = fmt.Errorf("the journal has the prepared branch %q, which cannot be restored: %w", p.Name, err)
			return
		}
		t.prepared[p.Name] = &branch{Txn: restored, identity: p.Identity, since: t.now()}
	}
}

// prepare ends an attempt by making it a branch.
func (t *term) prepare(a *attempt) error {
	name := a.request.Prepare
	switch {
	case len(name) > api.MaxBranchBytes || len(a.request.Fences) > 0 || a.request.Proposal != nil:
		return failure{api.Invalid("a branch has a name of up to %d bytes, and neither fences nor a proposal", api.MaxBranchBytes)}
	case len(t.prepared) >= maxBranches:
		return failure{api.Fail(api.Reason_REASON_OVER_LIMIT, "the service has its limit of %d prepared branches; `takt status` lists them", maxBranches)}
	case t.log.Backlog() > maxBacklog:
		return failure{t.full()}
	}
	if err := a.Prepare(); err != nil {
		return err
	}
	t.log.AppendPrepared(name, a.identity, a.Footprint())
	t.prepared[name] = &branch{Txn: a.Txn, identity: a.identity, bytes: a.bytes, since: t.now()}
	a.prepared, a.bytes = true, 0
	t.answerTxn(a, t.log.WhenDurable)
	return nil
}

func (t *term) finishBranch(identity string, request *api.FinishBranchRequest) *api.Reply {
	switch b := t.prepared[request.GetName()]; {
	case request.GetSite() != "" && request.Site != api.ClusterSite(t.cluster()):
		return failed(0, api.Invalid("this is not the cluster in which %q was prepared", request.Name))
	case b == nil:
	case b.identity != identity && !request.Override:
		return failed(0, anothersBranch)
	default:
		if !request.Commit {
			b.Abort(nil)
		} else if writes, _ := b.Commit(); len(writes) > 0 { // once prepared, it cannot fail
			t.publishCommit(t.log.AppendCommit(writes, 0, nil))
		}
		t.log.Append(&api.Entry{Kind: &api.Entry_BranchEnd{BranchEnd: request.Name}})
		t.txns.bytes -= b.bytes
		delete(t.prepared, request.Name)
	}
	return &api.Reply{Kind: &api.Reply_FinishBranch{FinishBranch: &api.FinishBranchReply{Position: t.log.Ledger.Data.Position}}}
}

func (t *term) branches(prefix string) *api.SiteInfo {
	info := &api.SiteInfo{Name: "this cluster's stores", Id: api.ClusterSite(t.cluster())}
	for _, name := range slices.Sorted(maps.Keys(t.prepared)) {
		if strings.HasPrefix(name, prefix) {
			info.InDoubt = append(info.InDoubt, &api.InDoubt{Name: name, Age: durationpb.New(t.now() - t.prepared[name].since)})
		}
	}
	return info
}

// inDoubt is every prepared branch that this coordinator knows of.
func (t *term) inDoubt() []*api.SiteInfo {
	sites := t.siteInfos()
	if len(t.prepared) > 0 {
		own := t.branches("")
		own.InDoubt = own.InDoubt[:min(len(own.InDoubt), maxParties)]
		sites = append(sites, own)
	}
	return sites
}

// onTwoPhase answers a question of two-phase commit, from a stream or a call.
func (t *term) onTwoPhase(from asker, request *api.Request) {
	var reply *api.Reply
	switch kind := request.Kind.(type) {
	case *api.Request_Sites:
		era := &api.Era{Cluster: t.cluster(), Number: t.decider.Ledger().Era()}
		reply = &api.Reply{Kind: &api.Reply_Sites{Sites: &api.SitesReply{Era: era, Sites: t.siteInfos()}}}
	case *api.Request_Branches:
		reply = &api.Reply{Kind: &api.Reply_Branches{Branches: t.branches(kind.Branches.GetPrefix())}}
	case *api.Request_FinishBranch:
		reply = t.finishBranch(from.identity, kind.FinishBranch)
	}
	t.log.WhenConfirmed(func() { t.reply(from, reply) })
}
