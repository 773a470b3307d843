package transact

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/protocol/txn"
)

// otherCluster is another cluster as a participant in one piece of work. Like the
// work's own, its attempts keep their age.
type otherCluster struct {
	work
	name string
	home *attempt // the current one
}

// Cluster is the same attempt in the default store of c's cluster.
func (tx *Tx) Cluster(c *Client, name string) *Tx {
	a := tx.attempt.whole()
	if c == a.Client || a.usable() != nil {
		return &Tx{attempt: a, store: txn.DefaultStore}
	}
	other := a.others[c]
	if other == nil {
		other = &otherCluster{work: work{Client: c, Options: Options{MaxIdle: a.MaxIdle}, ctx: a.ctx, contested: map[location]bool{}}, name: name}
		if a.others == nil {
			a.others = map[*Client]*otherCluster{}
		}
		a.others[c] = other
	}
	other.home = a
	b, err := tx.Enlist(other)
	if err != nil {
		failed := &Tx{attempt: a, store: txn.DefaultStore}
		failed.Fail(err)
		return failed
	}
	return &Tx{attempt: &b.(*clusterBranch).attempt, store: txn.DefaultStore}
}

func (o *otherCluster) Begin(ctx context.Context) (Branch, error) {
	sites, err := o.knownSites(ctx, sitesLife)
	if err != nil {
		return nil, err
	}
	o.slot, o.serial, o.failures = o.takeSlot(), o.count.Add(1), o.home.failures
	return &clusterBranch{
		attempt: attempt{work: &o.work, id: o.base + o.count.Add(1), home: o.home},
		site:    Site{ID: api.ClusterSite(sites.GetEra().GetCluster()), Name: o.name},
	}, nil
}

// Conflict leaves it to the branch, whose error is the attempt's whatever fn makes of it.
func (*otherCluster) Conflict(error) bool { return false }

// clusterBranch is an ordinary attempt that can end by being prepared.
type clusterBranch struct {
	attempt
	site Site
}

func (b *clusterBranch) Site() Site { return b.site }

func (b *clusterBranch) Nest(context.Context) error {
	b.buffer(&api.Operation{Verb: api.Verb_VERB_NEST})
	return b.err
}

func (b *clusterBranch) Unnest(_ context.Context, keep bool) error {
	verb := api.Verb_VERB_ABORT_NESTED
	if keep {
		verb = api.Verb_VERB_COMMIT_NESTED
	}
	b.buffer(&api.Operation{Verb: verb})
	return b.err
}

// ReadOnly is false even if it has only read. Were its reads let go before an optimistic
// store elsewhere had admitted the writes, two transactions could each miss the other's.
func (b *clusterBranch) ReadOnly(context.Context) (bool, error) { return !b.flush(), b.err }

func (b *clusterBranch) checkReads() error {
	if b.err == nil {
		b.finish(false)
	}
	return b.err
}

func (b *clusterBranch) Commit(ctx context.Context) error {
	if b.err == nil && b.used() {
		b.send(ctx, &api.TxnRequest{Finish: api.Finish_FINISH_COMMIT})
	}
	return b.err
}

func (b *clusterBranch) Prepare(ctx context.Context, name string) error {
	b.send(ctx, &api.TxnRequest{Finish: api.Finish_FINISH_COMMIT, Prepare: name})
	return b.err
}

func (b *clusterBranch) Finish(ctx context.Context, name string, commit bool) error {
	request := &api.FinishBranchRequest{Site: b.site.ID, Name: name, Commit: commit}
	reply, err := b.ask(ctx, &api.Request{Kind: &api.Request_FinishBranch{FinishBranch: request}})
	b.Observe(reply.GetFinishBranch().GetPosition())
	return err
}

func (b *clusterBranch) Close(context.Context) {
	b.abort()
	b.freeSlot(b.slot)
	for _, written := range b.written {
		b.contested[written] = true
	}
}

// used reports whether the attempt has done anything in its cluster.
func (a *attempt) used() bool { return a.open || len(a.written) > 0 || len(a.fences) > 0 }

// flush has a used attempt take its locks, so that nothing is prepared while it waits.
func (a *attempt) flush() (used bool) {
	if a.used() && len(a.pending) > 0 && a.err == nil {
		a.exchange(api.Finish_FINISH_NOT_YET)
	}
	return a.used()
}

// crossWait is about how long a transaction that spans clusters first waits for a lock.
// Neither cluster can see a deadlock that runs through the other.
const crossWait = 2 * time.Second

var errCrossWait = grant.Errorf(grant.ErrConflict, "a transaction that spans clusters waited so long that it may be in a deadlock")

// exchange sends what is buffered. It returns nil if the attempt has failed.
func (a *attempt) exchange(finish api.Finish) *api.TxnReply {
	request, whole := &api.TxnRequest{Finish: finish}, a.whole()
	if len(whole.others) == 0 || finish == api.Finish_FINISH_COMMIT {
		return a.send(a.ctx, request)
	}
	// Unequal waits let one side win. They grow, so that a cluster that is down shows as that.
	ctx, cancel := context.WithTimeout(a.ctx, (crossWait-rand.N(crossWait/2))<<min(whole.timeouts, 4))
	defer cancel()
	reply := a.send(ctx, request)
	if errors.Is(a.err, context.DeadlineExceeded) && a.ctx.Err() == nil {
		a.err = errCrossWait
		whole.timeouts++
	}
	return reply
}
