package coordinator

import (
	"strings"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol/txn"
)

// Limits on watches and causal reads.
const (
	MaxPollWait = time.Minute
	maxPolls    = 20_000
)

// polls are the watches and causal reads that wait for commits. They need only the
// ledger, so a standby serves them too. A watch is a series of them, each from where
// the last one ended, so that the servers keep nothing for it that a failover could lose.
type polls struct {
	waiting  []*poll // that are tried after every commit
	idle     *idleWatches
	position uint64 // that they have all been tried at
	// Reading the journal through the quorum shows all that was durable when the read
	// began. These count such reads: that a poll has asked for, that have begun, that
	// have been answered, and that have been followed to the journal's end.
	wanted, begun, answered, finished uint64
}

type poll struct {
	asker
	deadline  time.Duration
	fresh     uint64 // the read after which a standby knows of every store that the asker does
	store     string
	cancelled bool

	// Of a watch:
	prefix string
	after  uint64 // the position up to which it wants nothing
	idle   bool   // whether only a write under its prefix, or its deadline, can answer it
	serial uint64

	// try answers if it can, and reports whether it has. With last it must.
	try func(data *journal.Data, position uint64, last bool) bool
}

// visible is this server's data, and the position up to which that is durable. It is
// nil while a standby has only a part.
func (m *Machine) visible() (*journal.Data, uint64) {
	switch {
	case m.term != nil:
		return m.term.log.Ledger.Data, m.term.txns.durable
	case m.follower.Whole():
		return m.follower.Ledger.Data, m.follower.Ledger.Data.Position
	}
	return nil, 0
}

func (m *Machine) park(p *poll, wait time.Duration) {
	p.deadline, p.fresh = m.env.Now()+min(max(wait, 0), MaxPollWait), m.polls.begun+1
	switch {
	case m.serve(p, wait <= 0):
	case len(m.polls.waiting)+m.polls.idle.Len() >= maxPolls:
		m.reply(p.asker, failed(0, api.Fail(api.Reason_REASON_OVER_LIMIT, "this server has its limit of %d watches and waiting reads", maxPolls)))
	default:
		put(&p.polls, p.request, p)
		m.polls.keep(p)
	}
}

func (s *polls) keep(p *poll) {
	if p.idle {
		s.idle.add(p)
	} else {
		s.waiting = append(s.waiting, p)
	}
}

func (m *Machine) unwanted(p *poll) bool { return p.cancelled || !m.present(p.client) }

// serve reports whether p is done with.
func (m *Machine) serve(p *poll, last bool) bool {
	data, position := m.visible()
	p.idle = false
	switch {
	case m.unwanted(p):
	case data != nil && data.Store(p.store) != nil:
		return p.try(data, position, last)
	case m.term != nil:
		m.term.log.WhenConfirmed(func() { m.reply(p.asker, noStore(p.store)) })
	case data != nil && m.polls.finished >= p.fresh:
		m.reply(p.asker, noStore(p.store))
	case m.env.Now() >= p.deadline+time.Second:
		m.hangUp(p.client)
	default:
		m.polls.wanted = max(m.polls.wanted, p.fresh)
		return false
	}
	return true
}

func noStore(name string) *api.Reply {
	return failed(0, api.Fail(api.Reason_REASON_NOT_FOUND, "there is no store %q; create it first", name))
}

func (m *Machine) servePolls() {
	if data, position := m.visible(); position != m.polls.position {
		m.retry(m.polls.idle.takeConcerned(data, m.polls.position, position))
		m.polls.position = position
	}
}

func (m *Machine) expirePolls() {
	now := m.env.Now()
	m.retry(m.polls.idle.take(func(p *poll) bool { return now >= p.deadline || m.unwanted(p) }))
}

// retry tries the waiting polls, and some watches that were idle.
func (m *Machine) retry(woken []*poll) {
	for _, p := range woken {
		p.after = max(p.after, m.polls.position)
	}
	tried := append(woken, m.polls.waiting...)
	m.polls.waiting = nil
	for _, p := range tried {
		if m.serve(p, m.env.Now() >= p.deadline) {
			delete(p.polls, p.request)
		} else {
			m.polls.keep(p)
		}
	}
}

func (c *client) cancelPoll(request uint64) {
	if p := c.polls[request]; p != nil {
		p.cancelled = true
	}
}

// hurried reports whether a standby is to read the journal without waiting for its tick.
func (m *Machine) hurried() bool { return m.term == nil && m.polls.wanted > m.polls.begun }

func (m *Machine) hurry(op journal.Op) journal.Op {
	if op.Kind != journal.Raise && m.hurried() {
		op.Kind = journal.Read
		m.polls.begun++
	}
	return op
}

func (s *polls) noteRead(op *journal.Op, result *journal.Result, caughtUp bool) {
	if op.Kind == journal.Read && result.Err == nil {
		s.answered = s.begun
	}
	if caughtUp {
		s.finished = s.answered
	}
}

func (m *Machine) causalRead(from asker, read *api.CausalRead) {
	op := read.Operation
	if verb := op.GetVerb(); verb != api.Verb_VERB_SCAN && (verb != api.Verb_VERB_GET || len(op.Keys) != 1) {
		m.reply(from, failed(0, api.Invalid("a causal read is a scan, or a get of one key")))
		return
	}
	p := &poll{asker: from, store: op.Store}
	p.try = func(data *journal.Data, position uint64, last bool) bool {
		if position < read.Position {
			if m.polls.wanted = max(m.polls.wanted, p.fresh); last {
				m.reply(from, failed(0, api.Fail(api.Reason_REASON_BEHIND, "this server is at position %d, and did not reach %d in time; is that a position of this cluster?", position, read.Position)))
			}
			return last
		}
		s, reply := data.Store(op.Store), &api.TxnReply{Position: data.Position}
		if op.Verb == api.Verb_VERB_GET {
			setValues(reply, []txn.Value{s.Get(op.Keys[0])})
		} else {
			rows, full := pageOf(op).Take(s.Rows(spanOf(op)))
			setRows(reply, op, rows, full)
		}
		if m.term == nil {
			m.reply(from, txnReply(reply))
		} else {
			m.term.log.WhenDurable(func() { m.reply(from, txnReply(reply)) }) // its data runs ahead of the journal
		}
		return true
	}
	m.park(p, time.Duration(read.WaitNs))
}

func (m *Machine) changes(from asker, request *api.ChangesRequest) {
	p := &poll{asker: from, store: request.GetStore(), prefix: request.GetPrefix(), after: request.GetAfter()}
	p.try = func(data *journal.Data, position uint64, last bool) bool {
		if request.After == nil {
			p.after, last = position, true
		}
		changes, why := collect(data, request, p.after, position)
		if why != nil {
			m.reply(from, failed(0, why))
			return true
		}
		if p.after = changes.Position; last || len(changes.Commits) > 0 {
			m.reply(from, &api.Reply{Kind: &api.Reply_Changes{Changes: changes}})
			return true
		}
		p.idle = true
		return false
	}
	m.park(p, time.Duration(request.GetWaitNs()))
}

// collect gathers the commits between two positions that a watch wants, as far as fit in a reply.
func collect(data *journal.Data, request *api.ChangesRequest, after, upTo uint64) (*api.Changes, *api.Failure) {
	parts, kept := data.Commits(after, upTo)
	if !kept {
		return nil, api.Fail(api.Reason_REASON_TOO_OLD, "the commits after position %d are no longer kept, and the latest is %d; scan, and watch from the scan's position", after, upTo)
	}
	changes, size := &api.Changes{Position: after}, 0
	var wanted []*api.Cell
	for part := range parts {
		if part.Drops == request.Store {
			if len(changes.Commits) > 0 {
				break
			}
			return nil, api.Fail(api.Reason_REASON_NOT_FOUND, "the store %q was deleted at position %d", request.Store, part.Position)
		}
		for _, w := range part.Writes {
			if w.Store == request.Store && strings.HasPrefix(w.Key, request.Prefix) {
				wanted, size = append(wanted, w), size+txn.Cost(w.Key, "")+len(w.Value)
			}
		}
		if part.More {
			continue
		}
		if changes.Position = part.Position; wanted != nil {
			changes.Commits, wanted = append(changes.Commits, &api.Commit{Position: part.Position, Writes: wanted}), nil
		}
		if size >= replyBytes {
			break
		}
	}
	return changes, nil
}
