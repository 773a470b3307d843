package check_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim/check"
	"github.com/takt/takt/sim/lab"
)

type env = protocol.Env[string]

// central asks process 2, which grants the lock in the order of arrival.
type central struct {
	bug   string
	held  bool
	queue []protocol.ID
}

func (c *central) Acquire(env env)        { env.Send(2, "REQUEST") }
func (c *central) Release(env env)        { c.held = false; env.Send(2, "RELEASE") }
func (c *central) Held() bool             { return c.held }
func (c *central) Awaited() []protocol.ID { return []protocol.ID{2} }

func (c *central) Receive(env env, from protocol.ID, m string) {
	switch m {
	case "OK":
		c.held = true
	case "REQUEST":
		if c.queue = append(c.queue, from); len(c.queue) == 1 || c.bug == "eager" {
			env.Send(from, "OK")
		}
	case "RELEASE":
		if c.queue = c.queue[1:]; len(c.queue) > 0 && c.bug != "forgetful" {
			env.Send(c.queue[0], "OK")
		}
	}
}

func centralized(w check.Workload, bug string) lab.Model {
	w.Processes, w.Servers = 2, []string{"server"}
	return check.Mutex(w, func(env) *central { return &central{bug: bug} })
}

func ExampleMutex() {
	report := centralized(check.Workload{}, "eager").Explore(context.Background(), lab.Budget{})
	fmt.Println(report.Failure().Detail)
	// Output: p0 and p1 both hold the lock
}

func TestMutexCatchesEachKindOfViolation(t *testing.T) {
	for _, c := range []struct {
		model lab.Model
		want  string
	}{
		{centralized(check.Workload{Entries: 2}, ""), "<nil>"},
		{centralized(check.Workload{}, "eager"), "both hold the lock"},
		{centralized(check.Workload{}, "forgetful"), "waits for entry 1, and for a message from server"},
		{centralized(check.Workload{Gossip: true}, ""), "whose request happened before its own"},
		{centralized(check.Workload{Gossip: true, Unfair: true}, ""), "<nil>"},
	} {
		for _, r := range []lab.Report{c.model.Explore(t.Context(), lab.Budget{}), lab.Sweep(t.Context(), c.model, 1, 200, lab.Hazards{}, nil).Shown} {
			if got := fmt.Sprint(r.Err()); !strings.Contains(got, c.want) {
				t.Errorf("got %s, want %s", got, c.want)
			}
		}
	}
}

func TestMutexMeasuresTheTextbookCosts(t *testing.T) {
	links := lab.Links{MinDelay: time.Millisecond}
	for name, c := range map[string]struct {
		workload check.Workload
		want     float64
	}{
		check.MessagesPerEntry: {check.Workload{Entries: 10, Links: links}, 3},
		check.EntryDelay:       {check.Workload{Entries: 10, Links: links, Think: time.Hour}, 2},
		check.HandOverDelay:    {check.Workload{Entries: 10, Links: links, Think: 1, Hold: time.Second}, 2},
	} {
		got := map[string]float64{}
		for _, f := range centralized(c.workload, "").Run(1, lab.Hazards{}).Figures {
			got[f.Name] = f.Value
		}
		if got[name] != c.want {
			t.Errorf("%s is %v, want %v", name, got[name], c.want)
		}
	}
}

// history is a process that has delivered some letters.
type history []byte

func (history) Receive(env, protocol.ID, string) {}

func TestPropertiesOfHistories(t *testing.T) {
	letters := func(h history) []byte { return h }
	same := check.SameOrder(letters)
	causal := check.CausalOrder(letters, func(b byte) (byte, []byte) { return b, map[byte][]byte{'b': {'a'}}[b] })
	agree := check.Agree("the length", func(h history) (int, bool) { return len(h), len(h) > 0 })
	for _, c := range []struct {
		property  lab.Property[history]
		histories []string
		holds     bool
	}{
		{same, []string{"a", "abc", "", "ab"}, true},
		{same, []string{"a", "abc", "ac"}, false},
		{causal, []string{"acb", "c"}, true},
		{causal, []string{"ab", "ba"}, false},
		{agree, []string{"", "ab", "cd"}, true},
		{agree, []string{"", "ab", "c"}, false},
	} {
		s := lab.System[string, history]{
			Names:      lab.Numbered("p", len(c.histories)),
			Boot:       func(env env) history { return history(c.histories[env.Self()]) },
			Properties: []lab.Property[history]{c.property},
		}
		if r := s.Run(1, lab.Hazards{}); (r.Err() == nil) != c.holds {
			t.Errorf("%s, of %q: %v", c.property.Claim, c.histories, r.Err())
		}
	}
}
