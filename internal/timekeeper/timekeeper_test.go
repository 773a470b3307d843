package timekeeper

import (
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/host"
	"github.com/takt/takt/protocol/timesync"
)

// fake is a source that shows this machine's time plus an offset.
type fake struct {
	offset atomic.Int64
	error  time.Duration
	down   atomic.Bool
}

func (s *fake) follow(t *testing.T, c timesync.Config) *Follower {
	c.Window = time.Second
	f := Follow(c, []Source{{"fake", func(context.Context) (Answer, error) {
		if s.down.Load() {
			return Answer{}, errors.New("it is down")
		}
		asked := host.Now()
		now := time.Duration(time.Now().UnixNano() + s.offset.Load())
		return Answer{timesync.Exchange{Asked: asked, Time: now, Error: s.error}, host.Now()}, nil
	}}}, nil)
	t.Cleanup(f.Close)
	return f
}

func now(t *testing.T, f *Follower) Time {
	t.Helper()
	now, err := f.Now()
	if err != nil {
		t.Error(err)
	}
	return now
}

func TestNoGoroutineSeesTimeGoBack(t *testing.T) {
	var s fake
	f := s.follow(t, timesync.Config{Period: 100 * time.Microsecond, Slew: 500_000})
	var last atomic.Int64
	var readers sync.WaitGroup
	for range 4 {
		readers.Go(func() {
			for i := range 100_000 {
				s.offset.Store(int64(i/1000%2) * int64(100*time.Millisecond))
				before := last.Load()
				read := now(t, f).Time().UnixNano()
				if read < before {
					t.Errorf("it went back by %d ns", before-read)
					return
				}
				last.Store(read)
			}
		})
	}
	readers.Wait()
}

func TestAnOlderCopyOfTheClockCannotTurnItBack(t *testing.T) {
	var behind, ahead fake
	ahead.offset.Store(int64(time.Hour))
	f, other := ahead.follow(t, timesync.Config{}), behind.follow(t, timesync.Config{})
	first := now(t, f)
	now(t, other)
	f.Show(*other.clock.Load())
	if second := now(t, f); second.Time().Before(first.Time()) {
		t.Errorf("it showed %v and then %v", first.Time(), second.Time())
	}
}

func TestReadingAllocatesNothing(t *testing.T) {
	f := new(fake).follow(t, timesync.Config{})
	if n := testing.AllocsPerRun(1000, func() { _, _ = f.Now() }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}

func TestWaitUntilWaitsOutTheBound(t *testing.T) {
	s := fake{error: 50 * time.Millisecond}
	f := s.follow(t, timesync.Config{})
	target := time.Now().Add(10 * time.Millisecond)
	if err := f.WaitUntil(t.Context(), target); err != nil || time.Since(target) < s.error {
		t.Errorf("it returned %v after the time: %v", time.Since(target), err)
	}
	if err := f.WaitUntil(t.Context(), time.Time{}); err != nil {
		t.Error(err)
	}
	never := time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)
	ctx, cancel := context.WithTimeout(t.Context(), time.Millisecond)
	defer cancel()
	if err := f.WaitUntil(ctx, never); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("got %v", err)
	}
	time.AfterFunc(time.Millisecond, f.Close)
	if err := f.WaitUntil(t.Context(), never); !errors.Is(err, grant.ErrClosed) {
		t.Errorf("got %v", err)
	}
	if _, err := f.Now(); !errors.Is(err, grant.ErrClosed) {
		t.Errorf("got %v", err)
	}
}

func TestASourceThatComesAndGoes(t *testing.T) {
	var s fake
	s.down.Store(true)
	f := s.follow(t, timesync.Config{Period: 5 * time.Millisecond})
	for !strings.Contains(f.Trouble().Error(), "fake: it is down") {
		time.Sleep(time.Millisecond)
	}
	if _, ok := f.Read(); ok {
		t.Fatal("with no source it shows a time")
	}
	for _, down := range []bool{false, true, false} {
		s.down.Store(down)
		for now(t, f).Stale() != down {
			time.Sleep(time.Millisecond)
		}
	}
}

func TestQuickNowNoticesASuspend(t *testing.T) {
	// An hour's suspend: the wall clock and local time have run on, and Go's monotonic clock has not.
	a := readClocks()
	a.wall, a.local = a.wall-time.Hour, a.local-time.Hour
	anchor.Store(&a)
	for range 1000 {
		before, quick, after := host.Now(), quickNow(), host.Now()
		if quick < before-Resolution || quick > after+Resolution {
			t.Fatalf("between %v and %v it read %v", before, after, quick)
		}
	}
}

func TestOffsetsAreFromTheWallClockEvenAt1970(t *testing.T) {
	const year = 365 * 24 * time.Hour
	sample := timesync.Sample{Offset: 57 * year, Interval: timesync.Interval{Earliest: 57 * year, Latest: 57 * year}}
	s := describe(timesync.Round{Agreed: true, Sample: sample}, nil, instant{wall: 3 * time.Second, local: 10 * time.Second})
	if s.Offset != 57*year+7*time.Second {
		t.Errorf("got %v", s.Offset)
	}
}

func BenchmarkNow(b *testing.B) {
	f := Follow(timesync.Config{Window: time.Second}, []Source{{"local", func(context.Context) (Answer, error) {
		return Answer{timesync.Exchange{Asked: host.Now(), Time: time.Duration(time.Now().UnixNano())}, host.Now()}, nil
	}}}, nil)
	defer f.Close()
	b.ReportAllocs()
	for b.Loop() {
		_, _ = f.Now()
	}
}
