package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/txn"
	"github.com/takt/takt/protocol/txn/schedule"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/trace/draw"
)

// The transaction manager has no messages of its own. Here it gets a process, to
// which clients send one call at a time.

// call is one operation of an attempt at a client's job. It comes back as the answer.
type call struct {
	verb         string
	key          string // "STORE/KEY", or a key of the default store
	value        int
	job, attempt int
	index        int
	answer       string
}

func (c call) String() string {
	switch {
	case c.answer != "":
		return c.answer
	case c.verb == "WRITE":
		return fmt.Sprintf("WRITE %s=%d", c.key, c.value)
	}
	return strings.TrimSpace(c.verb + " " + c.key)
}

const (
	conflict = "CONFLICT"
	ended    = "DONE"
)

func place(key string) (store, name string) {
	if store, name, ok := strings.Cut(key, "/"); ok {
		return store, name
	}
	return txn.DefaultStore, key
}

// script is a transaction, written as plain code. It is run again from the top for
// each call, and is given the answers so far.
type script struct {
	answers []int
	calls   []call
}

func (s *script) do(verb, key string, value int) (answer int) {
	if len(s.calls) < len(s.answers) {
		answer = s.answers[len(s.calls)]
	}
	s.calls = append(s.calls, call{verb: verb, key: key, value: value, index: len(s.calls)})
	return answer
}

func (s *script) read(key string) int         { return s.do("READ", key, 0) }
func (s *script) write(key string, value int) { s.do("WRITE", key, value) }
func (s *script) add(key string, n int)       { s.write(key, s.read(key)+n) }
func (s *script) abort()                      { s.do("ABORT", "", 0) }

// nest runs a nested transaction, which commits if body returns true.
func (s *script) nest(body func() bool) bool {
	s.do("BEGIN NESTED", "", 0)
	if body() {
		s.do("COMMIT NESTED", "", 0)
		return true
	}
	s.do("ABORT NESTED", "", 0)
	return false
}

type program func(t *script, client, job int)

type client struct {
	program      program
	server       protocol.ID
	pause        time.Duration
	jobs         int
	job, attempt int
	answers      []int
	last         []int // the answers of the last job that ended
}

// Recover runs the job in hand again.
func (c *client) Recover(env protocol.Env[call]) {
	if c.attempt, c.answers = c.attempt+1, nil; c.job < c.jobs {
		lab.Sometime(env, c.pause, call{verb: "begins", attempt: c.attempt})
	}
}

func (c *client) Receive(env protocol.Env[call], from protocol.ID, m call) {
	switch {
	case m.attempt != c.attempt || m.index != len(c.answers):
		return
	case from == env.Self():
		lab.Mark(env, draw.Critical, "begin")
	case m.answer == conflict:
		lab.Mark(env, "", "try again")
		c.Recover(env)
		return
	case m.answer == ended:
		lab.Mark(env, "", "end")
		c.job, c.last = c.job+1, c.answers
		c.Recover(env)
		return
	default:
		c.answers = append(c.answers, m.value)
	}
	s := script{answers: c.answers}
	c.program(&s, int(env.Self()), c.job)
	s.do("COMMIT", "", 0)
	next := s.calls[len(c.answers)]
	next.job, next.attempt = c.job, c.attempt
	env.Send(c.server, next)
}

type server struct {
	data     *txn.Database
	manager  *txn.Manager
	sessions []session
	// With unscheduled set, each call is a transaction of its own. turns, if any,
	// says whose read or write comes next.
	unscheduled bool
	turns       []protocol.ID

	history                schedule.Schedule // reads and writes as they reach the data, and commits
	begun                  schedule.Txn
	commits, aborts, waits int
	log, written           []string
}

type session struct {
	txn                *txn.Txn
	number             schedule.Txn
	job, attempt, next int
	failures           int
	waiting            *call
	private            []string // keys written in a workspace
}

func (s *server) Receive(env protocol.Env[call], from protocol.ID, c call) {
	ss := &s.sessions[from]
	switch {
	case c.job < ss.job: // its client crashed before it heard
		c.answer = ended
		env.Send(from, c)
		return
	case c.attempt > ss.attempt:
		s.begin(from, c.attempt)
	}
	if c.attempt == ss.attempt && c.index == ss.next {
		ss.next, ss.waiting = ss.next+1, &c
		s.serve(env, from)
	}
	for ready := range s.manager.Ready.Drain {
		if id := slices.IndexFunc(s.sessions, func(ss session) bool { return ss.txn == ready }); id >= 0 {
			s.serve(env, protocol.ID(id))
		}
	}
	for len(s.turns) > 0 && s.sessions[s.turns[0]].waiting != nil {
		s.serve(env, s.turns[0])
	}
}

func (s *server) begin(id protocol.ID, attempt int) {
	ss := &s.sessions[id]
	options := txn.Options{Name: fmt.Sprint("T", id+1), Explain: true, Failures: ss.failures}
	if ss.txn != nil {
		ss.txn.Abort(nil)
		options.Age = ss.txn.Age()
	}
	if s.begun++; s.unscheduled {
		s.begun = schedule.Txn(id + 1)
	}
	*ss = session{txn: s.manager.Begin(options), number: s.begun, job: ss.job, attempt: attempt, failures: ss.failures}
}

func (s *server) serve(env protocol.Env[call], id protocol.ID) {
	ss := &s.sessions[id]
	if ss.waiting == nil {
		return
	}
	c, t := *ss.waiting, ss.txn
	if len(s.turns) > 0 && c.key != "" {
		if s.turns[0] != id {
			return
		}
		s.turns = s.turns[1:]
	}
	if s.unscheduled {
		t = s.manager.Begin(txn.Options{})
	}
	err := s.perform(ss, t, &c)
	if s.unscheduled && t.Err() == nil {
		_, err = t.Commit()
	}
	for note := range t.Notes.Drain {
		if lab.Note(env, "T%d: %s", id+1, note); strings.Contains(note, "[") {
			s.log = append(s.log, note)
		}
	}
	switch {
	case errors.Is(err, txn.ErrWait):
		s.waits++
		return
	case errors.Is(err, txn.ErrConflict):
		c.answer, s.aborts, ss.failures = conflict, s.aborts+1, ss.failures+1
	case err != nil:
		panic(err)
	case c.answer == ended:
		*ss = session{job: ss.job + 1, attempt: ss.attempt}
	}
	ss.waiting = nil
	env.Send(id, c)
}

func (s *server) perform(ss *session, t *txn.Txn, c *call) (err error) {
	store, key := place(c.key)
	record := func(kind schedule.Kind, item string) {
		s.history = append(s.history, schedule.Op{Kind: kind, Txn: ss.number, Item: item})
	}
	switch c.answer = "OK"; c.verb {
	case "READ":
		values, err := t.Get(store, key)
		if err != nil {
			return err
		}
		c.value, _ = strconv.Atoi(values[0].Data) // a missing key reads as 0
		if c.answer = fmt.Sprintf("%s=%d", c.key, c.value); !slices.Contains(ss.private, c.key) {
			record(schedule.Read, c.key)
		}
	case "WRITE":
		if err := t.Put(store, key, strconv.Itoa(c.value)); err != nil {
			return err
		}
		if s.unscheduled || s.data.Store(store).Config().Recovery == txn.Log {
			record(schedule.Write, c.key)
		} else {
			ss.private = append(ss.private, c.key)
		}
	case "UNLOCK":
		return t.Release(store, key)
	case "BEGIN NESTED":
		return t.Nest()
	case "COMMIT NESTED", "ABORT NESTED":
		return t.Unnest(c.verb == "COMMIT NESTED")
	case "ABORT":
		c.answer = ended
		return t.Rollback()
	case "COMMIT":
		writes, err := t.Commit()
		if err != nil {
			return err
		}
		for _, w := range writes {
			s.written = append(s.written, w.Key)
		}
		for _, item := range ss.private {
			record(schedule.Write, item)
		}
		record(schedule.Commit, "")
		c.answer, s.commits = ended, s.commits+1
	}
	return nil
}

// committed is the history of the transactions that have committed.
func (s *server) committed() schedule.Schedule {
	done := map[schedule.Txn]bool{}
	for _, op := range s.history {
		done[op.Txn] = done[op.Txn] || op.Kind == schedule.Commit
	}
	return slices.DeleteFunc(slices.Clone(s.history), func(op schedule.Op) bool { return !done[op.Txn] })
}

// value is the committed value of a key.
func (s *server) value(key string) int {
	store, name := place(key)
	n, _ := strconv.Atoi(s.data.Store(store).Get(name).Data)
	return n
}

// show words the committed values of some keys.
func (s *server) show(keys []string) string {
	pairs := make([]string, len(keys))
	for i, key := range keys {
		pairs[i] = fmt.Sprintf("%s=%d", key, s.value(key))
	}
	return strings.Join(pairs, " ")
}
