package timekeeper

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/timesync"
)

// Source is a clock that can be asked the time. Sources with one name are one source.
type Source struct {
	Name string
	Ask  func(context.Context) (Answer, error)
}

// Answer is an exchange with a source. Its local times are readings of [host.Now].
type Answer struct {
	timesync.Exchange
	Arrived time.Duration
}

// With these errors a source asks to be left alone.
var (
	ErrTooOften = errors.New("it asks to be polled less often")
	ErrDenied   = errors.New("it refuses to serve this machine")
)

var (
	errNoAnswer   = errors.New("no answer in time")
	errImpossible = errors.New("its answer cannot be right")
)

// Follower runs a [timesync.Follower] of real sources.
type Follower struct {
	*Face
	host    *host.Host[timesync.Message]
	machine *timesync.Follower
	window  time.Duration
	report  func(Survey)
	ctx     context.Context
	cancel  context.CancelFunc

	sources []source // by protocol.ID; used only during steps
}

type source struct {
	Source
	err error // why its last answer was no use
}

// self is not an index of sources.
const self protocol.ID = -1

// Follow polls sources until Close. c must have a Window. report, unless it is
// nil, is given each round's result, and must neither block nor call the Follower.
func Follow(c timesync.Config, sources []Source, report func(Survey)) *Follower {
	f := &Follower{Face: NewFace(), window: c.Window, report: report}
	f.ctx, f.cancel = context.WithCancel(context.Background())
	f.host = host.New(self, (*hosted)(f), (*hosted)(f))
	f.host.Do(func(env timesync.Env) { f.machine = timesync.NewFollower(env, c, f.register(sources)...) })
	return f
}

// SetSources changes the sources, from the next round on.
func (f *Follower) SetSources(sources []Source) {
	f.host.Do(func(env timesync.Env) { f.machine.SetSources(env, f.register(sources)) })
}

func (f *Follower) register(sources []Source) (ids []protocol.ID) {
	for _, s := range sources {
		i := slices.IndexFunc(f.sources, func(known source) bool { return known.Name == s.Name })
		if i < 0 {
			i, f.sources = len(f.sources), append(f.sources, source{err: errNoAnswer})
		}
		f.sources[i].Source = s
		ids = append(ids, protocol.ID(i))
	}
	return ids
}

// Close stops the polling.
func (f *Follower) Close() {
	f.host.Stop()
	f.cancel()
	f.Face.Close()
}

// hosted is a Follower as its host sees it.
type hosted Follower

func (f *hosted) Receive(env timesync.Env, from protocol.ID, m timesync.Message) {
	f.machine.Receive(env, from, m)
}

func (f *hosted) Send(to protocol.ID, m timesync.Message) {
	f.sources[to].err = errNoAnswer
	go f.ask(to, f.sources[to].Source, m.(timesync.Ask).Round)
}

func (f *hosted) ask(id protocol.ID, s Source, round uint64) {
	ctx, cancel := context.WithTimeout(f.ctx, f.window)
	defer cancel()
	a, err := s.Ask(ctx)
	if err != nil && ctx.Err() != nil {
		return // the round is over
	}
	f.host.Do(func(env timesync.Env) {
		if err == nil {
			f.sources[id].err = errImpossible // shown only if the machine finds it so
			f.machine.Hear(env, id, timesync.Answer{Round: round, Exchange: a.Exchange}, a.Arrived)
			return
		}
		f.sources[id].err = err
		refusal := timesync.Refusal{Round: round}
		if errors.Is(err, ErrTooOften) {
			refusal.Reason = timesync.TooOften
		} else if errors.Is(err, ErrDenied) {
			refusal.Reason = timesync.Denied
		}
		f.machine.Receive(env, id, refusal)
	})
}

func (f *hosted) AfterStep(timesync.Env) {
	for round := range f.machine.Rounds.Drain {
		s := describe(round, f.sources, readClocks())
		f.Show(f.machine.Clock)
		if err := s.Err(); err != nil {
			f.Explain(err)
		}
		if f.report != nil {
			f.report(s)
		}
	}
}
