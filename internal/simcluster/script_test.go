package simcluster

import (
	"testing"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
)

const (
	ms     = time.Millisecond
	second = time.Second
)

// script is a cluster whose faults are chosen by hand. The judge fails it all the same.
type script struct {
	*Cluster
	t          *testing.T
	s1, s2, s3 *Server
}

// begin returns three servers, of which the first coordinates.
func begin(t *testing.T, configs ...Config) *script {
	c := New(1, append(configs, Config{})[0])
	s := &script{c, t, c.Servers[0], c.Servers[1], c.Servers[2]}
	s.takeOver(s.s1)
	return s
}

func (s *script) run(d time.Duration) {
	s.t.Helper()
	if err := s.Run(d); err != nil {
		s.t.Fatal(err)
	}
}

func (s *script) await(what string, limit time.Duration, done func() bool) {
	s.t.Helper()
	if !s.RunUntil(limit, done) {
		s.run(0)
		s.t.Fatalf("not within %v: %s", limit, what)
	}
}

func (s *script) expect(ok bool, what string) {
	s.t.Helper()
	if !ok {
		s.t.Fatalf("at %v, not true: %s", s.Now(), what)
	}
}

func (s *script) takeOver(server *Server) {
	s.t.Helper()
	s.Nominate(server, true)
	s.await("a takeover", 5*second, func() bool { return s.Coordinator() == server })
}

// failOver crashes the coordinator.
func (s *script) failOver(next *Server) {
	s.t.Helper()
	s.Crash(s.Coordinator().ID)
	s.takeOver(next)
}

// client returns a client whose lease has been confirmed.
func (s *script) client(name string, ttl time.Duration) *Client {
	s.t.Helper()
	c := s.AddClient(name, ttl)
	s.await("a lease", second, func() bool { return c.term.deadline != 0 })
	return c
}

func (s *script) hold(h *Hold) *Hold {
	s.t.Helper()
	s.await("a grant", time.Minute, h.Held)
	return h
}

// claim leaves c with a claim on name, which it does not hold.
func (s *script) claim(c *Client, name string) {
	s.t.Helper()
	s.hold(c.Lock(name)).Release()
	s.run(10 * ms)
}

// isolate cuts a client off from some servers.
func (s *script) isolate(c *Client, servers ...*Server) {
	for _, server := range servers {
		s.Separate(c.ID, server.ID)
	}
}

// slowWrites makes the engine take d over each write that has an entry of the wanted kind.
func (s *script) slowWrites(d time.Duration, wanted func(*api.Entry) bool) (begun func() bool) {
	seen := false
	s.Engine.Delay = func(op *journal.Op) time.Duration {
		for _, e := range op.Record.GetEntries() {
			if wanted(e) {
				seen = true
				return d
			}
		}
		return 0
	}
	return func() bool { return seen }
}

// call is one unary call to one server; the result is nil until it is answered.
func (s *script) call(server *Server, request *api.Request) func() *api.Reply {
	var reply *api.Reply
	s.AddCaller("curl").CallOnce(server, request, time.Minute, func(r *api.Reply, _ time.Duration) { reply = r })
	return func() *api.Reply { return reply }
}

func (s *script) answer(request *api.Request) *api.Reply {
	s.t.Helper()
	reply := s.call(s.Coordinator(), request)
	s.await("an answer", time.Minute, func() bool { return reply() != nil })
	return reply()
}

func (s *script) usage() *api.Usage {
	return s.answer(&api.Request{Kind: &api.Request_Status{Status: &api.StatusRequest{}}}).GetStatus().Usage
}

func (s *script) plainHold(name string, ttl time.Duration) *PlainHold {
	s.t.Helper()
	h := s.AddCaller("curl").Lock(stake(name), ttl, time.Minute, nil)
	s.await("a grant", time.Minute, h.Held)
	return h
}

func stake(names ...string) *api.Stake { return &api.Stake{Names: names} }

func try(name string) *api.Stake { return &api.Stake{Names: []string{name}, Try: true} }

func evict(name string) *api.Request {
	return &api.Request{Kind: &api.Request_Evict{Evict: &api.EvictRequest{Name: name}}}
}
