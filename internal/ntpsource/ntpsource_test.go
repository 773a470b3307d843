package ntpsource

import (
	"errors"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt/internal/ntpsource/ntptest"
	"github.com/takt/takt/internal/timekeeper"
	"github.com/takt/takt/protocol/timesync"
)

func sources(t *testing.T, addresses ...string) []timekeeper.Source {
	t.Helper()
	s, err := Parse(addresses)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func survey(t *testing.T, addresses ...string) timekeeper.Survey {
	t.Helper()
	s, err := timekeeper.Once(t.Context(), Polite, sources(t, addresses...))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func wantOffset(t *testing.T, s timekeeper.Survey, truth time.Duration) {
	t.Helper()
	if !s.Agreed || (s.Offset-truth).Abs() > s.Bound {
		t.Fatalf("the true offset is %v; got %+v", truth, s)
	}
}

// wantTime checks a clock against this machine's, plus offset.
func wantTime(t *testing.T, f *timekeeper.Follower, offset time.Duration) {
	t.Helper()
	before := time.Now().Add(offset)
	now, err := f.Now()
	if after := time.Now().Add(offset); err != nil || now.Stale() || now.Latest().Before(before) || now.Earliest().After(after) {
		t.Fatalf("between %v and %v the clock showed %+v, %v", before, after, now, err)
	}
}

func TestChronyd(t *testing.T) {
	addr := ntptest.Chrony(t)
	// Every round must hold the truth. On a busy machine not every one is quick.
	best := time.Hour
	for range 50 {
		s := survey(t, addr)
		wantOffset(t, s, 0)
		best = min(best, s.Bound)
	}
	if t.Log("the least bound is", best); best >= time.Millisecond {
		t.Error("it should be under 1 ms")
	}
	f := timekeeper.Follow(Polite, sources(t, addr), nil)
	defer f.Close()
	for range 1000 {
		wantTime(t, f, 0)
	}
}

// NTP's seconds wrap in 2036.
func TestAServerIn2045(t *testing.T) {
	offset := time.Until(time.Date(2045, 6, 1, 0, 0, 0, 0, time.UTC))
	wantOffset(t, survey(t, ntptest.Start(t, ntptest.Ahead(offset)).Addr), offset)
}

func TestALocalClockAt1970(t *testing.T) {
	for _, year := range []int{2027, 2045} {
		offset := time.Until(time.Date(year, 6, 1, 0, 0, 0, 0, time.UTC))
		c := Polite
		c.Start, c.InUse = time.Second, true
		f := timekeeper.Follow(c, sources(t, ntptest.Start(t, ntptest.Ahead(offset)).Addr), nil)
		defer f.Close()
		wantTime(t, f, offset)
		if now, _ := f.Now(); now.Time().Year() != year {
			t.Errorf("it is %d, and the clock shows %v", year, now.Time())
		}
	}
}

func TestALiarIsNamedAndCannotVoteTwice(t *testing.T) {
	honest := func() string { return ntptest.Start(t, ntptest.Ahead(time.Second)).Addr }
	liar := ntptest.Start(t, ntptest.Ahead(-time.Hour)).Addr
	s := survey(t, honest(), liar, honest())
	wantOffset(t, s, time.Second)
	if f := s.Sources[1]; f.Name != liar || f.Verdict != timesync.Liar || s.Sources[0].Verdict != timesync.Agrees {
		t.Errorf("got %+v", s.Sources)
	}
	if s := survey(t, honest(), liar, " "+liar); s.Agreed || len(s.Sources) != 2 {
		t.Errorf("got %+v", s)
	}
}

func TestUselessAnswersCountAsSilence(t *testing.T) {
	edited := func(edit func(reply []byte) []byte) func([]byte) []byte {
		return func(request []byte) []byte { return edit(ntptest.Reply(request, time.Now())) }
	}
	for why, answer := range map[string]func([]byte) []byte{
		"no answer in":     ntptest.Silence,
		"invalid time":     func([]byte) []byte { return []byte("hello") },
		"invalid mode":     func(request []byte) []byte { return request },
		"didn't match":     edited(func(r []byte) []byte { r[24]++; return r }),
		"not synchronised": edited(func(r []byte) []byte { r[0] |= 3 << 6; return r }),
		"invalid stratum":  edited(func(r []byte) []byte { r[1] = 16; return r }),
		"cannot be right":  edited(func(r []byte) []byte { clear(r[33:40]); r[32]--; return r }), // held for months
		"DENY":             ntptest.Kiss("DENY"),
	} {
		t.Run(why, func(t *testing.T) {
			t.Parallel()
			s := survey(t, ntptest.Start(t, answer).Addr, ntptest.Start(t, ntptest.Ahead(0)).Addr, ntptest.Start(t, ntptest.Ahead(0)).Addr)
			wantOffset(t, s, 0)
			if f := s.Sources[0]; f.Verdict != timesync.Silent || !strings.Contains(f.Err.Error(), why) {
				t.Errorf("got %+v", f)
			}
		})
	}
}

func TestOneGarbledServerOfThreeCannotMoveTheTime(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	garbled := ntptest.Start(t, func(request []byte) []byte {
		reply := ntptest.Reply(request, time.Now())
		for range 1 + random.IntN(4) {
			reply[random.IntN(len(reply))] = byte(random.Uint32())
		}
		return reply
	})
	a, b := ntptest.Start(t, ntptest.Ahead(0)), ntptest.Start(t, ntptest.Ahead(0))
	for range 500 {
		wantOffset(t, survey(t, garbled.Addr, a.Addr, b.Addr), 0)
	}
}

func TestKissesOfDeathAreObeyed(t *testing.T) {
	deny, restrict, rate := ntptest.Start(t, ntptest.Kiss("DENY")), ntptest.Start(t, ntptest.Kiss("RSTR")), ntptest.Start(t, ntptest.Kiss("RATE"))
	clock := ntptest.Start(t, ntptest.Ahead(0)) // so that no round has to wait for its window
	const rounds = 60
	surveys := make(chan timekeeper.Survey, 1000)
	f := timekeeper.Follow(timesync.Config{Period: time.Millisecond, Window: time.Minute},
		sources(t, deny.Addr, restrict.Addr, rate.Addr, clock.Addr), func(s timekeeper.Survey) {
			if len(surveys) < rounds {
				surveys <- s
			}
		})
	for len(surveys) < rounds {
		time.Sleep(time.Millisecond)
	}
	f.Close()
	if deny.Asked.Load() != 1 || restrict.Asked.Load() != 1 || 1<<rate.Asked.Load() > 2*clock.Asked.Load() {
		t.Errorf("in %d rounds: DENY asked %d times, RSTR %d, RATE %d", clock.Asked.Load(), deny.Asked.Load(), restrict.Asked.Load(), rate.Asked.Load())
	}
	if s := <-surveys; !errors.Is(s.Sources[0].Err, timekeeper.ErrDenied) || !errors.Is(s.Sources[2].Err, timekeeper.ErrTooOften) {
		t.Errorf("got %+v", s)
	}
}

func TestAddresses(t *testing.T) {
	for text, want := range map[string]string{
		"ntp.example": "ntp.example:123", " NTP.example:0123 ": "ntp.example:123", "127.0.0.1:5": "127.0.0.1:5",
		"::1": "[::1]:123", "[::1]": "[::1]:123", "[::1]:5": "[::1]:5",
		"": "", ":123": "", "a:": "", "a:0": "", "a:70000": "", "a:b:c": "", "ntp://a": "", "a b": "", "a[b": "",
	} {
		s, err := Parse([]string{text})
		if (err != nil) != (want == "") || err == nil && s[0].Name != want {
			t.Errorf("%q: got %v, %v; want %q", text, s, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, text := range []string{"a", "a:1", "[::1]:1", "fe80::1%eth0"} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := Parse([]string{text}); err == nil {
			if again, err := Parse([]string{s[0].Name}); err != nil || again[0].Name != s[0].Name {
				t.Errorf("%q became %q, and then %v, %v", text, s[0].Name, again, err)
			}
		}
	})
}
