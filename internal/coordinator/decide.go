package coordinator

import (
	"cmp"
	"slices"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/txn"
	"github.com/takt/takt/protocol/txn/twophase"
)

// A client proposes "commit" by committing this cluster's own part of the transaction,
// which may be empty. Both are journalled in one record, or neither.

const maxDecisions = 200_000

func proposed(p *api.Proposal) twophase.Txn {
	return twophase.Txn{Era: p.GetEra().GetNumber(), Client: p.Client(), Serial: p.GetSerial()}
}

// foregone is the reply to a request of two-phase commit whose fate is sealed, or nil.
func (t *term) foregone(identity string, request *api.TxnRequest) *api.TxnReply {
	if b := t.prepared[request.GetPrepare()]; b != nil && b.identity != identity {
		return &api.TxnReply{Failure: anothersBranch, Age: request.GetAge()}
	} else if b != nil {
		return &api.TxnReply{}
	}
	p, ledger := request.GetProposal(), t.decider.Ledger()
	if p == nil {
		return nil
	}
	var why *api.Failure
	switch name := proposed(p); {
	case request.Finish != api.Finish_FINISH_COMMIT:
		why = api.Invalid("a proposal goes with a commit")
	case p.GetEra().GetCluster() != t.cluster() || name.Era > ledger.Era():
		why = api.Fail(api.Reason_REASON_UNKNOWN, "the transaction was prepared for another cluster, or for this one before it was restored")
	case ledger.Outcome(name) == twophase.Committed:
		return &api.TxnReply{Position: t.log.Ledger.Data.Position}
	case ledger.Outcome(name) == twophase.Aborted:
		why = api.Fail(api.Reason_REASON_OVERTAKEN, "the transaction was aborted, since it stayed prepared for more than %v; if preparing is that slow, raise `takt serve --recover-after`", cmp.Or(t.config.RecoverAfter, DefaultRecoverAfter))
	case !ledger.Open(name):
		why = api.Fail(api.Reason_REASON_UNKNOWN, "the transaction began to commit so long ago that its outcome is forgotten")
	default:
		return nil
	}
	return &api.TxnReply{Failure: why, Age: request.GetAge()}
}

// mayDecide is asked in the step that commits a, after foregone.
func (t *term) mayDecide(a *attempt) error {
	sites := a.request.Proposal.Sites
	switch {
	case len(sites) > api.MaxParticipants || slices.ContainsFunc(sites, func(id string) bool { return len(id) > api.MaxBranchBytes }):
		return failure{api.Invalid("a transaction may have at most %d participants, with ids of up to %d bytes", api.MaxParticipants, api.MaxBranchBytes)}
	case t.decider.Ledger().Len() >= maxDecisions:
		return failure{api.Fail(api.Reason_REASON_OVER_LIMIT, "the service remembers its limit of %d unfinished transactions; see whether `takt status` reaches every database", maxDecisions)}
	}
	return a.Distribute()
}

// decide must come straight after the commit's entries.
func (t *term) decide(a *attempt) {
	p := a.request.Proposal
	if p == nil {
		return
	}
	for _, earlier := range p.Finished {
		if name := proposed(earlier); t.decider.Ledger().Outcome(name) == twophase.Committed {
			t.decider.Receive(deciderEnv{t}, 0, twophase.Done{Txn: name})
		}
	}
	t.decider.Decide(decisionOf(&api.Decision{Txn: txnProto(proposed(p)), Commit: true, Sites: p.Sites}))
	t.journalDecisions()
}

func (t *term) commitAttempt(a *attempt) ([]txn.Write, error) {
	if a.request.Proposal != nil {
		if err := t.mayDecide(a); err != nil {
			return nil, err
		}
	}
	return a.Commit()
}
