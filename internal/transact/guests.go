package transact

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
)

// guest is a participant in an attempt.
type guest struct {
	Branch
	participant Participant
}

// whole is the attempt at the entire transaction: a itself, unless it is a branch.
func (a *attempt) whole() *attempt { return cmp.Or(a.home, a) }

// Enlist returns p's branch, which it begins on first use.
func (tx *Tx) Enlist(p Participant) (Branch, error) {
	a := tx.attempt.whole()
	if err := a.usable(); err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(a.guests, func(g guest) bool { return g.participant == p }); i >= 0 {
		return a.guests[i].Branch, nil
	}
	if len(a.guests) == api.MaxParticipants {
		a.err = grant.Errorf(grant.ErrInvalid, "a transaction may have at most %d participants", api.MaxParticipants)
		return nil, a.err
	}
	b, err := p.Begin(a.ctx)
	if err != nil {
		if p.Conflict(err) {
			a.err = conflict(err)
		}
		return nil, err // the function may do without this participant
	}
	g := guest{b, p}
	a.guests = append(a.guests, g)
	for i := 0; i < a.depth && a.err == nil; i++ {
		a.blame(g, b.Nest(a.ctx))
	}
	return b, a.err
}

func conflict(cause error) error { return fmt.Errorf("%w: %w", grant.ErrConflict, cause) }

func (g guest) describe(err error) error {
	if g.participant.Conflict(err) && !errors.Is(err, grant.ErrUnknown) {
		err = conflict(err)
	}
	return fmt.Errorf("%s: %w", g.Site().Name, err)
}

// blame fails the attempt if err, which is g's, is not nil.
func (a *attempt) blame(g guest, err error) {
	if err != nil && a.err == nil {
		a.err = cmp.Or(a.ctx.Err(), g.describe(err))
	}
}

// noticeConflict fails the attempt if what a function has returned is a participant's
// conflict, so that no parent takes it for an answer.
func (a *attempt) noticeConflict(err error) {
	if err != nil && a.err == nil && slices.ContainsFunc(a.guests, func(g guest) bool { return g.participant.Conflict(err) }) {
		a.err = conflict(err)
	}
}

func (a *attempt) nestGuests() {
	a.depth++
	for _, g := range a.guests {
		if a.usable() == nil {
			a.blame(g, g.Nest(a.ctx))
		}
	}
}

func (a *attempt) unnestGuests(keep bool) {
	a.depth--
	for _, g := range a.guests {
		if a.usable() == nil {
			a.blame(g, g.Unnest(a.ctx, keep))
		}
	}
}

// conclude ends an attempt whose function has returned err.
func (a *attempt) conclude(err error) {
	if a.noticeConflict(err); a.err != nil {
		return
	}
	if err == nil && len(a.guests) > 0 {
		a.commitTogether()
		return
	}
	for _, g := range a.guests {
		if b, ok := g.Branch.(*clusterBranch); ok && a.err == nil {
			a.blame(g, b.checkReads())
		}
	}
	if a.err == nil {
		a.finish(err == nil)
	}
}

const closeTimeout = 3 * time.Second

func (a *attempt) dismissGuests() {
	if len(a.guests) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(a.ctx), closeTimeout)
	defer cancel()
	for _, g := range a.guests {
		g.Close(ctx)
	}
	a.guests = nil
}
