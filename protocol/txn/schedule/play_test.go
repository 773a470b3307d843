package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/takt/takt/protocol/txn"
)

func TestPlay(t *testing.T) {
	const lostUpdate, dirtyRead = "r1(x) r2(x) w1(x) w2(x) c1 c2", "w1(x) r2(x) c2 a1"
	for _, c := range []struct {
		config     txn.Config
		text, want string // of the steps that were not simply done
	}{
		{txn.Config{}, lostUpdate, "w1(x) waits, w2(x) aborted, c2 skipped"},
		{txn.Config{Scheduler: txn.Timestamp}, lostUpdate, "w1(x) aborted, c1 skipped"},
		{txn.Config{Scheduler: txn.Optimistic}, lostUpdate, "c2 aborted"},
		{txn.Config{}, dirtyRead, "r2(x) waits, c2 queued"},
		{txn.Config{Scheduler: txn.Basic2PL}, dirtyRead, "c2 waits, a2 aborted"},
		{txn.Config{}, "r1(x) w2(x) c2 c1", "w2(x) waits, c2 queued"},
		{txn.Config{Scheduler: txn.Basic2PL}, "r1(x) w2(x) c2 c1", ""},
		{txn.Config{Scheduler: txn.Timestamp}, "r1(y) w2(x) w1(x)", "w1(x) aborted, c1 skipped"},
		{txn.Config{Scheduler: txn.Timestamp, Thomas: true}, "r1(y) w2(x) w1(x)", ""},
	} {
		p, err := Play(mustParse(t, c.text), c.config)
		if err != nil {
			t.Fatal(err)
		}
		var got []string
		for _, step := range p.Steps {
			if step.Status != Done {
				got = append(got, fmt.Sprint(step.Op, " ", step.Status))
			}
		}
		if strings.Join(got, ", ") != c.want || p.Accepted != (c.want == "") {
			t.Errorf("%+v, %s: %q, want %q", c.config, c.text, got, c.want)
		}
	}
}

// Whatever is submitted, every transaction ends, and those that commit have read
// what they would have in some serial order.
func TestPlayIsSerializable(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 1))
		var s Schedule
		for range 10 {
			s = append(s, Op{Kind("rw"[random.IntN(2)]), Txn(random.IntN(4)), string("xyz"[random.IntN(3)])})
		}
		scheduler := txn.Schedulers()[seed%4]
		p, err := Play(s, txn.Config{Scheduler: scheduler})
		if err != nil {
			t.Fatal(err)
		}
		var committed []Txn
		for _, id := range s.Txns() {
			if p.Outcomes[id] == Committed {
				committed = append(committed, id)
			} else if p.Outcomes[id] != Aborted {
				t.Fatalf("%s, %v: %v ends as %q", scheduler, s, id, p.Outcomes[id])
			}
		}
		explained := false
		permute(committed, 0, func() {
			state := map[string]string{}
			explained = explained || !slices.ContainsFunc(committed, func(id Txn) bool {
				return slices.ContainsFunc(p.Steps, func(step Step) bool {
					if step.Op.Txn != id || step.Status != Done {
						return false
					} else if step.Op.Kind == Write {
						state[step.Op.Item] = id.String()
					}
					return step.Op.Kind == Read && step.Value != state[step.Op.Item]
				})
			})
		})
		if !explained {
			t.Fatalf("%s, %v: no serial order explains %v", scheduler, s, p.Steps)
		}
	}
}
