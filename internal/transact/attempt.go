package transact

import (
	"context"
	"errors"
	"fmt"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/session"
)

// flushBytes of buffered writes are sent without waiting for a read or the commit.
const flushBytes = 1 << 20

// attempt is one run of the function.
type attempt struct {
	*work
	id   uint64
	step uint32

	pending      []*api.Operation
	pendingBytes int
	written      []location
	fences       []uint64

	open     bool  // whether the coordinator may have it
	err      error // why it has failed; every later call returns this
	finished bool
	outcome  Outcome

	guests []guest
	depth  int      // of nesting
	home   *attempt // whose guest this one is, if it is
}

var (
	errOver     = grant.Errorf(grant.ErrInvalid, "the transaction is over; a Tx is of use only until its function returns")
	errReplayed = errors.New("another call with the same identity has committed")
)

func (a *attempt) usable() error {
	if a.err == nil && a.finished {
		return errOver
	}
	return a.err
}

// check fails the attempt if err, which is about its arguments, is not nil.
func (a *attempt) check(err error) bool {
	if err != nil && a.usable() == nil {
		a.err = grant.Errorf(grant.ErrInvalid, "%v", err)
	}
	return a.usable() == nil
}

func (a *attempt) buffer(op *api.Operation) {
	if a.usable() != nil {
		return
	}
	a.pending = append(a.pending, op)
	if a.pendingBytes += op.SizeVT() + 4; a.pendingBytes >= flushBytes {
		a.exchange(api.Finish_FINISH_NOT_YET)
	}
}

// read sends op with all that is buffered. It returns nil if the attempt has failed.
func (a *attempt) read(op *api.Operation, finish api.Finish) *api.TxnReply {
	a.pending = append(a.pending, op)
	return a.exchange(finish)
}

// finish commits, or else ends an attempt whose function has returned an error. That
// error may rest on what it read, so it too stands only if the reads were serializable.
func (a *attempt) finish(commit bool) {
	switch {
	case commit && (a.open || len(a.pending) > 0 || len(a.fences) > 0):
		a.exchange(api.Finish_FINISH_COMMIT)
	case a.open:
		a.pending = nil
		a.exchange(api.Finish_FINISH_ROLLBACK)
	}
}

// send completes a request with what is buffered, and takes in the reply.
func (a *attempt) send(ctx context.Context, request *api.TxnRequest) *api.TxnReply {
	finish := request.Finish
	request.Txn, request.Step, request.Operations = a.id, a.step, a.pending
	if a.step == 0 {
		request.Age, request.Failures, request.Explain, request.MaxIdleNs = a.age, a.failures, a.Explain != nil, int64(a.MaxIdle)
	}
	writes := finish == api.Finish_FINISH_COMMIT && len(a.written) > 0 && request.Prepare == ""
	if writes || a.Identity != 0 {
		request.Receipt = &api.Receipt{Slot: a.slot, Serial: a.serial, Txn: a.id}
	}
	if finish == api.Finish_FINISH_COMMIT {
		request.Fences = a.fences
	}
	a.step, a.pending, a.pendingBytes, a.open = a.step+1, nil, 0, true

	answer, sent, err := a.link.Exchange(ctx, &api.Request{Kind: &api.Request_Txn{Txn: request}})
	switch {
	case err != nil && sent && (writes || request.Proposal != nil):
		a.err = fmt.Errorf("%w: %v", grant.ErrUnknown, err)
	case errors.Is(err, grant.ErrExpired):
		a.err = grant.Errorf(grant.ErrConflict, "the transaction was interrupted, as its client's lease ended")
	case err != nil:
		a.err = err
	case answer.GetFailure() != nil: // it was turned away before it reached the attempt
		a.err = session.ErrorOf(answer.GetFailure())
	default:
		a.settle(answer.GetTxn(), finish)
	}
	if a.err != nil {
		return nil
	}
	return answer.GetTxn()
}

func (a *attempt) settle(reply *api.TxnReply, finish api.Finish) {
	if a.Explain != nil {
		for _, note := range reply.Notes {
			a.Explain(note)
		}
	}
	a.age = reply.Age
	switch {
	case reply.Failure != nil:
		a.open, a.err = false, session.ErrorOf(reply.Failure)
	case reply.Replayed || finish != api.Finish_FINISH_NOT_YET && !reply.More:
		a.open, a.finished, a.outcome = false, true, Outcome{reply.Position, reply.Replayed}
		if a.Observe(reply.Position); reply.Replayed {
			a.err = errReplayed
		}
	}
}

func (a *attempt) abort() {
	if a.open {
		a.link.Tell(a.ctx, &api.Request{Kind: &api.Request_Txn{Txn: &api.TxnRequest{Txn: a.id, Finish: api.Finish_FINISH_ABORT}}})
	}
	a.open, a.finished = false, true
}
