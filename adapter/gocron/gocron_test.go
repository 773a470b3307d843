package taktgocron

import (
	"errors"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-co-op/gocron/v2"
	"github.com/google/uuid"

	"github.com/takt/takt"
	"github.com/takt/takt/internal/servetest"
)

func TestMain(m *testing.M) { servetest.Main(m, "../..") }

// replica is a real scheduler whose one job ticks when a test says so.
type replica struct {
	job  gocron.Job
	runs atomic.Int64
	over atomic.Int64 // ticks that were run or skipped
}

func (r *replica) IncrementJob(uuid.UUID, string, []string, gocron.JobStatus)        { r.over.Add(1) }
func (r *replica) RecordJobTiming(time.Time, time.Time, uuid.UUID, string, []string) {}

func newReplica(t *testing.T, option gocron.SchedulerOption) *replica {
	r := &replica{}
	s, err := gocron.NewScheduler(option, gocron.WithMonitor(r))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = s.Shutdown() })
	if r.job, err = s.NewJob(gocron.DurationJob(24*time.Hour), gocron.NewTask(func() { r.runs.Add(1) }), gocron.WithName("job")); err != nil {
		t.Fatal(err)
	}
	s.Start()
	return r
}

// tick reports whether the job ran.
func (r *replica) tick(t *testing.T) bool {
	t.Helper()
	runs, over := r.runs.Load(), r.over.Load()
	if err := r.job.RunNow(); err != nil {
		t.Fatal(err)
	}
	servetest.Await(t, "the tick is over", func() bool { return r.over.Load() > over })
	return r.runs.Load() > runs
}

func locker(t *testing.T, interval time.Duration) *Locker {
	l, err := NewLocker(servetest.Connect(t), t.Name(), interval)
	if err != nil {
		t.Fatal(err)
	}
	return l
}

func TestAShortJobRunsOnceATickNotOnceAReplica(t *testing.T) {
	for i := range 5 {
		// Each replica's timer fires after the job has returned on the one before.
		if ran := newReplica(t, gocron.WithDistributedLocker(locker(t, time.Hour))).tick(t); ran != (i == 0) {
			t.Errorf("on replica %d, ran is %v", i, ran)
		}
	}
}

func TestTheNextTickRunsToo(t *testing.T) {
	const interval = 500 * time.Millisecond
	a, b := newReplica(t, gocron.WithDistributedLocker(locker(t, interval))), newReplica(t, gocron.WithDistributedLocker(locker(t, interval)))
	start := time.Now()
	for _, r := range []*replica{a, b, a} {
		servetest.Await(t, "the job runs", func() bool { return r.tick(t) })
	}
	if took := time.Since(start); took < 2*interval*9/10 {
		t.Errorf("three runs in %v", took)
	}
}

func TestALongJobKeepsItsLock(t *testing.T) {
	l, other := locker(t, 200*time.Millisecond), locker(t, time.Hour)
	var running gocron.Lock
	servetest.Await(t, "it is locked", func() bool { running, _ = l.Lock(t.Context(), "job"); return running != nil })
	time.Sleep(l.interval)
	if _, err := other.Lock(t.Context(), "job"); !errors.Is(err, takt.ErrBusy) {
		t.Errorf("got %v", err)
	}
	if err := running.Unlock(t.Context()); err != nil {
		t.Error(err)
	}
	servetest.Await(t, "it is free", func() bool { _, err := other.Lock(t.Context(), "job"); return err == nil })
}

func TestAnIntervalWithNoUnitIsRefused(t *testing.T) {
	if _, err := NewLocker(nil, "jobs", 60); !errors.Is(err, takt.ErrInvalid) {
		t.Errorf("got %v", err)
	}
}

func TestOneReplicaLeadsUntilItStops(t *testing.T) {
	for how, stop := range map[string]func(*testing.T, *Elector){
		"resigned": func(_ *testing.T, e *Elector) { e.Resign() },
		"closed":   func(_ *testing.T, e *Elector) { _ = e.client.Close() },
		"evicted":  func(t *testing.T, e *Elector) { _, _ = e.client.Evict(t.Context(), e.name) },
	} {
		t.Run(how, func(t *testing.T) {
			first := NewElector(servetest.Connect(t), t.Name())
			a, b := newReplica(t, gocron.WithDistributedElector(first)), newReplica(t, gocron.WithDistributedElector(NewElector(servetest.Connect(t), t.Name())))
			for range 3 {
				if !a.tick(t) || b.tick(t) {
					t.Fatal("the first to tick should lead, and no other")
				}
			}
			stop(t, first)
			servetest.Await(t, "the other leads", func() bool { return b.tick(t) })
			if a.tick(t) {
				t.Error("the old leader ran the job")
			}
		})
	}
}
