package script

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/takt/takt/internal/grant"
	"github.com/takt/takt/internal/transact"
	"github.com/takt/takt/protocol/txn"
)

// Result is what a get or a scan found, or why a nested transaction aborted.
type Result struct {
	Line    int
	Rows    []transact.Row // a get has one, whose value is nil if the key is missing
	Records [][]*string    // of SQL; NULL is nil
	Aborted string
}

// Abort is a script's own "no": a false require, or a value that is not a number.
type Abort struct {
	Line   int
	Reason string
	// whole says that it ends the outermost transaction, and not just the innermost.
	whole bool
}

// AbortWhole is an Abort that no nested transaction contains.
func AbortWhole(line int, reason string) *Abort { return &Abort{line, reason, true} }

func (a *Abort) Error() string { return fmt.Sprintf("line %d: %s", a.Line, a.Reason) }

// Runner runs scripts.
type Runner struct {
	// SQL runs a statement of that verb. If it is nil, they are refused.
	SQL func(tx *transact.Tx, s Statement) error
	// MaxResultBytes, if set, fails a script whose results are larger.
	MaxResultBytes int
	// Results are those of the last Run.
	Results []Result

	resultBytes int
}

// Run performs a script in tx, as the function of one attempt.
func (r *Runner) Run(tx *transact.Tx, script []Statement) error {
	r.Results, r.resultBytes = nil, 0
	return r.block(tx, script)
}

func (r *Runner) block(home *transact.Tx, body []Statement) error {
	for _, s := range body {
		if err := r.perform(home, s); err != nil {
			return err
		}
	}
	return nil
}

func (r *Runner) perform(home *transact.Tx, s Statement) error {
	tx := home
	if s.Store != "" {
		tx = home.Store(s.Store)
	}
	switch s.Verb {
	case Get:
		values, err := tx.Get(false, s.Key)
		if err != nil {
			return err
		}
		return r.found(s, []transact.Row{{Key: s.Key, Value: values[0]}})
	case Scan:
		rows, err := tx.Scan(txn.Prefix(s.Key), 0)
		return cmp.Or(err, r.found(s, rows))
	case Put:
		tx.Put(s.Key, []byte(s.Value))
	case Del:
		tx.Delete(s.Key)
	case Add:
		return add(tx, s)
	case Require:
		return require(tx, s)
	case Release:
		if s.Key == "" {
			return tx.Release()
		}
		return tx.Release(s.Key)
	case SQL:
		if r.SQL == nil {
			return grant.Errorf(grant.ErrInvalid, "line %d: sql needs a database, which `takt txn --postgres` gives", s.Line)
		}
		return r.SQL(tx, s)
	case Begin:
		return r.nest(home, s)
	}
	return tx.Err()
}

func (r *Runner) found(s Statement, rows []transact.Row) error {
	r.Results = append(r.Results, Result{Line: s.Line, Rows: rows})
	for _, row := range rows {
		r.resultBytes += txn.Cost(row.Key, "") + len(row.Value)
	}
	if r.MaxResultBytes > 0 && r.resultBytes > r.MaxResultBytes {
		return grant.Errorf(grant.ErrInvalid, "line %d: the results pass the limit of %d MiB; scan a page at a time", s.Line, r.MaxResultBytes>>20)
	}
	return nil
}

func (r *Runner) nest(home *transact.Tx, s Statement) error {
	err := home.Nest(func(home *transact.Tx) error {
		if err := r.block(home, s.Body); err != nil || s.AbortLine == 0 {
			return err
		}
		return &Abort{Line: s.AbortLine, Reason: "abort"}
	})
	if a, ok := errors.AsType[*Abort](err); ok && !a.whole {
		r.Results = append(r.Results, Result{Line: a.Line, Aborted: a.Reason})
		return home.Err()
	}
	return err
}

// numberAt reads a whole number. A missing key counts as 0.
func numberAt(tx *transact.Tx, s Statement) (int64, error) {
	values, err := tx.Get(s.Verb == Add, s.Key)
	if err != nil || values[0] == nil {
		return 0, err
	}
	n, err := strconv.ParseInt(strings.TrimSpace(string(values[0])), 10, 64)
	if err != nil {
		return 0, &Abort{s.Line, fmt.Sprintf("%q holds %.40q, which is not a whole number of up to 64 bits", s.Key, values[0]), true}
	}
	return n, nil
}

func add(tx *transact.Tx, s Statement) error {
	n, err := numberAt(tx, s)
	if err != nil {
		return err
	}
	sum := n + s.Number
	if (sum > n) != (s.Number > 0) {
		return &Abort{s.Line, fmt.Sprintf("%q holds %d, and adding %d would pass 64 bits", s.Key, n, s.Number), true}
	}
	tx.Put(s.Key, strconv.AppendInt(nil, sum, 10))
	return tx.Err()
}

func require(tx *transact.Tx, s Statement) error {
	var order int
	var got, want string
	if s.Numeric {
		n, err := numberAt(tx, s)
		if err != nil {
			return err
		}
		order, got, want = cmp.Compare(n, s.Number), fmt.Sprint(n), fmt.Sprint(s.Number)
	} else {
		values, err := tx.Get(false, s.Key)
		if err != nil {
			return err
		}
		order, got, want = cmp.Compare(string(values[0]), s.Value), fmt.Sprintf("%.40q", values[0]), fmt.Sprintf("%.40q", s.Value)
	}
	if holds(s.Comparison, order) {
		return nil
	}
	return &Abort{Line: s.Line, Reason: fmt.Sprintf("%q is %s, and is required to be %s %s", s.Key, got, s.Comparison, want)}
}

func holds(comparison string, order int) bool {
	switch comparison {
	case "==":
		return order == 0
	case "!=":
		return order != 0
	case "<":
		return order < 0
	case "<=":
		return order <= 0
	case ">":
		return order > 0
	}
	return order >= 0
}
