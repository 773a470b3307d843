package txntest

import (
	"errors"
	"testing"
)

func TestCheck(t *testing.T) {
	put := func(key string) Step { return Step{Kind: Put, Keys: []string{key}, Value: "1"} }
	get := func(key string, saw ...string) Step { return Step{Kind: Get, Keys: []string{key}, Saw: saw} }
	first := func(outcome Outcome, steps ...Step) Record { return Record{steps, outcome, 1, 2} }
	then := func(steps ...Step) Record { return Record{steps, Committed, 3, 4} }
	for name, c := range map[string]struct {
		history []Record
		ok      bool
	}{
		"a read of a commit":           {[]Record{first(Committed, put("x")), then(get("x", "x=1"))}, true},
		"a stale read":                 {[]Record{first(Committed, put("x")), then(get("x"))}, false},
		"an unknown commit that was":   {[]Record{first(Unknown, put("x")), then(get("x", "x=1"))}, true},
		"an unknown one that was not":  {[]Record{first(Unknown, put("x")), then(get("x"))}, true},
		"half of an unknown one":       {[]Record{first(Unknown, put("x"), put("y")), then(get("x", "x=1"), get("y"))}, false},
		"a read of a rollback":         {[]Record{first(RolledBack, put("x")), then(get("x", "x=1"))}, false},
		"a read of an aborted child's": {[]Record{first(Committed, Step{Kind: Nest}, put("x"), Step{Kind: Undo}), then(get("x", "x=1"))}, false},
		"write skew":                   {[]Record{first(Committed, get("x"), put("y")), first(Committed, get("y"), put("x"))}, false},
	} {
		if err := Check(c.history); errors.Is(err, ErrNotSerializable) == c.ok {
			t.Errorf("%s: %v", name, err)
		}
	}
}
