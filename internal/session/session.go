// Package session runs the lease machine over gRPC. It is the inside of
// takt.Client, and of a group that has its views from the service.
package session

import (
	"context"
	crand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/internal/lease"
	"github.com/takt/takt/internal/timekeeper"
	"github.com/takt/takt/protocol"
)

// Config is what the options of takt.Connect set.
type Config struct {
	TTL      time.Duration
	ExactTTL bool // it was asked for, so it does not give way to a server's maximum
	TLS      TLS
	Foreseen *api.Stake // see lease.Config
	Err      error      // of an option
}

// servers reads a list of servers, unless an option has failed.
func (c Config) servers(list string) ([]string, error) {
	if c.Err != nil {
		return nil, c.Err
	}
	return ParseServers(list)
}

// Session is one client of the service. It is safe for concurrent use.
type Session struct {
	Servers []string
	config  Config
	host    *host.Host[lease.Message]
	// life ends when Close begins; finished is closed when the lease is over too.
	life     context.Context
	stop     context.CancelCauseFunc
	finished chan struct{}
	closed   chan struct{} // when the first Close returns
	readers  sync.WaitGroup

	clockOnce sync.Once
	clock     *timekeeper.Follower // idle, with no source, until Clock

	// The rest belongs to the host's steps.
	machine  *lease.Machine[listener]
	streams  map[uint64]*stream
	deadline *atomic.Int64 // of the current lease; each has its own
	current  *stream       // that leads to the coordinator
	changed  chan struct{} // closed and replaced when current changes
	opening  *opening      // nil once Connect has returned
}

// listener is the owner of a request or a subscription. It is called during a step.
type listener interface{ handle(lease.Event[listener]) }

// opening is what Connect waits for.
type opening struct {
	result   chan error
	failures []error // the last of each server
	greeted  bool
	maxTTL   time.Duration // the coordinator's
}

// Connect opens a lease with the servers in a comma-separated list.
func Connect(ctx context.Context, servers string, config Config) (*Session, error) {
	addrs, err := config.servers(servers)
	if err != nil {
		return nil, err
	}
	if config.TTL < api.MinTTL {
		return nil, grant.Errorf(grant.ErrInvalid, "a TTL of %v; the shortest is %v", config.TTL, api.MinTTL)
	}
	var seed [32]byte
	_, _ = crand.Read(seed[:]) // it never fails
	hostname, _ := os.Hostname()
	opening := &opening{result: make(chan error, 1), failures: make([]error, len(addrs))}
	s := &Session{
		Servers: addrs, config: config, finished: make(chan struct{}), closed: make(chan struct{}), opening: opening,
		streams: map[uint64]*stream{}, deadline: &atomic.Int64{}, changed: make(chan struct{}),
	}
	s.clock = timekeeper.Follow(clientPace, nil, nil)
	s.life, s.stop = context.WithCancelCause(context.Background())
	s.host = host.New(-1, (*effects)(s), (*effects)(s))
	s.host.Do(func(env lease.Env) {
		s.machine = lease.New[listener](env, lease.Config{
			Servers: len(addrs), TTL: config.TTL, Host: strings.ToValidUTF8(hostname, "?"), Pid: uint32(os.Getpid()), Rand: rand.New(rand.NewChaCha8(seed)),
			Foreseen: config.Foreseen,
		})
	})
	select {
	case err = <-opening.result:
	case <-ctx.Done():
		err = fmt.Errorf("%w at %s: %w", grant.ErrUnavailable, strings.Join(addrs, ", "), context.Cause(ctx))
	}
	if err != nil {
		s.abort()
		if !config.ExactTTL && opening.maxTTL > 0 && opening.maxTTL < config.TTL {
			config.TTL = opening.maxTTL
			return Connect(ctx, servers, config)
		}
		return nil, err
	}
	return s, nil
}

// ParseServers reads a comma-separated list of HOST:PORT.
func ParseServers(list string) ([]string, error) {
	var addrs []string
	for addr := range strings.SplitSeq(list, ",") {
		addr = strings.TrimSpace(addr)
		if addr == "" || slices.Contains(addrs, addr) {
			continue
		}
		_, port, err := net.SplitHostPort(addr)
		if err == nil {
			_, err = net.LookupPort("tcp", port)
		}
		if err != nil || port == "" {
			return nil, grant.Errorf(grant.ErrInvalid, "the server address %q is not HOST:PORT, as in 127.0.0.1:7411", addr)
		}
		addrs = append(addrs, addr)
	}
	if addrs == nil {
		return nil, grant.Errorf(grant.ErrInvalid, "no server address was given")
	}
	return addrs, nil
}

// TTL is the life of the session's leases.
func (s *Session) TTL() time.Duration { return s.config.TTL }

// Context ends, with the cause grant.ErrClosed, when the session begins to close.
func (s *Session) Context() context.Context { return s.life }

// closeWait bounds how long Close waits for a coordinator; it outlasts a failover.
const closeWait = 3 * time.Second

// Close ends every lock, lets beforeRelease see their holders stop, and frees them.
func (s *Session) Close(beforeRelease func()) error {
	first := false
	s.host.Do(func(env lease.Env) {
		if first = s.life.Err() == nil; first {
			s.stop(grant.ErrClosed)
			for r := range s.machine.Requests {
				h := r.Owner.(*hold)
				waiting := !h.decided
				if h.end(grant.ErrClosed); waiting {
					s.machine.Release(env, r) // or it could be granted, to nobody, while the holders stop
				}
			}
			s.machine.FailCalls(closed)
		}
	})
	if !first {
		<-s.closed
		return nil
	}
	defer close(s.closed)
	defer s.abort()
	beforeRelease()
	s.host.Do(s.machine.Close)
	select {
	case <-s.finished:
		return nil
	case <-time.After(closeWait):
		return grant.Errorf(grant.ErrUnavailable, "no coordinator confirmed the close; any locks pass on within %v", s.config.TTL)
	}
}

func (s *Session) abort() {
	s.stop(grant.ErrClosed)
	s.clock.Close()
	s.host.Stop()
	for _, st := range s.streams {
		st.cancel()
	}
	s.readers.Wait()
}

// effects is the Session as its host sees it.
type effects Session

func (e *effects) Receive(env lease.Env, from protocol.ID, m lease.Message) {
	e.machine.Receive(env, from, m)
}

func (e *effects) Send(to protocol.ID, m lease.Message) {
	s := (*Session)(e)
	switch {
	case m.Dial:
		s.streams[m.Stream] = s.open(to, m)
	case m.Hangup:
		s.streams[m.Stream].cancel()
	default:
		s.streams[m.Stream].outbox.Put(m.Request)
	}
}

func (e *effects) AfterStep(lease.Env) {
	s := (*Session)(e)
	for event := range s.machine.Events.Drain {
		switch event.Kind {
		case lease.Renewed:
			s.deadline.Store(int64(s.machine.Deadline()))
			s.opened(nil)
		case lease.Ended:
			s.deadline = &atomic.Int64{}
			s.opened(s.errorOf(event.Why))
		default:
			event.Owner.handle(event)
		}
	}
	if s.current.id() != s.machine.Coordinator() {
		s.current = s.streams[s.machine.Coordinator()]
		close(s.changed)
		s.changed = make(chan struct{})
	}
	if s.machine.Done() {
		select {
		case <-s.finished:
		default:
			close(s.finished)
		}
	}
}

func (s *Session) opened(err error) {
	if s.opening != nil {
		s.opening.result <- err
		s.opening = nil
	}
}

// noteFailure makes Connect fail as soon as every server has.
func (s *Session) noteFailure(server protocol.ID, err error) {
	o := s.opening
	if o == nil || o.greeted {
		return
	}
	if o.failures[server] = err; !slices.Contains(o.failures, nil) {
		s.opened(Unreachable(s.Servers, o.failures))
	}
}

// errorOf is a Failure as an error of package takt.
func (s *Session) errorOf(why *api.Failure) error {
	if why.Reason == api.Reason_REASON_UNAVAILABLE {
		return fmt.Errorf("%w at %s: %s", grant.ErrUnavailable, strings.Join(s.Servers, ", "), why.Message)
	}
	return ErrorOf(why)
}

// ErrorOf is a Failure as an error of package takt.
func ErrorOf(why *api.Failure) error {
	kind, known := kinds[why.Reason]
	switch {
	case !known:
		return errors.New(why.Message)
	case errors.Is(kind, grant.ErrLost):
		return grant.Errorf(kind, "%v: %s", grant.ErrLost, why.Message)
	}
	return grant.Errorf(kind, "%s", why.Message)
}

var kinds = map[api.Reason]error{
	api.Reason_REASON_INVALID:     grant.ErrInvalid,
	api.Reason_REASON_BUSY:        grant.ErrBusy,
	api.Reason_REASON_DEADLOCK:    grant.ErrDeadlock,
	api.Reason_REASON_ALREADY_RAN: grant.ErrAlreadyRan,
	api.Reason_REASON_LEASE_ENDED: grant.ErrExpired,
	api.Reason_REASON_EVICTED:     grant.ErrEvicted,
	api.Reason_REASON_UNSEATED:    grant.ErrUnseated,
	api.Reason_REASON_NOT_FOUND:   grant.ErrNotFound,
	api.Reason_REASON_OVER_LIMIT:  grant.ErrOverLimit,
	api.Reason_REASON_CONFLICT:    grant.ErrConflict,
	api.Reason_REASON_IDLE:        grant.ErrIdle,
	api.Reason_REASON_FENCED:      grant.ErrLost,
	api.Reason_REASON_TOO_OLD:     grant.ErrTooOld,
	api.Reason_REASON_BEHIND:      grant.ErrBehind,
	api.Reason_REASON_OVERTAKEN:   grant.ErrOvertaken,
	api.Reason_REASON_UNKNOWN:     grant.ErrUnknown,
	api.Reason_REASON_DENIED:      grant.ErrDenied,
	api.Reason_REASON_UNAVAILABLE: grant.ErrUnavailable,

	api.Reason_REASON_UNAUTHENTICATED: grant.ErrDenied,
}
