package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log"
	"path"
	"slices"
	"strings"
)

// suite is one table of the report.
type suite struct {
	name  string
	note  string // printed under the table: what is counted, and what differs between the systems
	rows  []row
	table *table // nil for rates and their ratios
}

// row is one workload.
type row struct {
	name      string // unique among all suites
	about     string
	must, aim float64     // targets for the ratio, or 0
	subject   contender   // takt
	peers     []contender // the ratio is to the fastest of these
	others    []contender // shown for reference only
	conditions
}

// contender is one way of running a row's workload.
type contender struct {
	// system is its name in the report. Contenders whose names start with the same
	// word run one after another on the same servers, and -systems takes that word.
	system  string
	measure func(ctx context.Context, r *rig) (result, error)
}

func (c contender) family() string {
	word, _, _ := strings.Cut(c.system, " ")
	return word
}

func (r row) contenders() []contender {
	return slices.Concat([]contender{r.subject}, r.peers, r.others)
}

// families lists the systems of some suites, in order of appearance.
func families(suites []suite) []string {
	var names []string
	for _, s := range suites {
		for _, row := range s.rows {
			for _, c := range row.contenders() {
				if !slices.Contains(names, c.family()) {
					names = append(names, c.family())
				}
			}
		}
	}
	return names
}

// patterns is a flag that takes names with wildcards. Empty, it matches all.
type patterns []string

func (p *patterns) String() string { return strings.Join(*p, ",") }

func (p *patterns) Set(list string) error {
	for pattern := range strings.SplitSeq(list, ",") {
		*p = append(*p, strings.TrimSpace(pattern))
	}
	return nil
}

func (p patterns) match(names ...string) bool {
	for _, pattern := range p {
		for _, name := range names {
			if ok, _ := path.Match(pattern, name); ok { // choose reports a malformed pattern as unmatched
				return true
			}
		}
	}
	return len(p) == 0
}

// choose keeps the rows asked for, and refuses a pattern that matches nothing.
func choose(all []suite, rows, systems patterns) ([]suite, error) {
	var chosen []suite
	var names []string
	for _, s := range all {
		for _, r := range s.rows {
			names = append(names, s.name, r.name)
		}
		s.rows = slices.DeleteFunc(slices.Clone(s.rows), func(r row) bool { return !rows.match(s.name, r.name) })
		if len(s.rows) > 0 {
			chosen = append(chosen, s)
		}
	}
	for _, pattern := range rows {
		if !(patterns{pattern}).match(names...) {
			return nil, fmt.Errorf("no row or suite is called %q: -list names them", pattern)
		}
	}
	for _, pattern := range systems {
		if known := families(chosen); !(patterns{pattern}).match(known...) {
			return nil, fmt.Errorf("no system is called %q: these rows have %s", pattern, strings.Join(known, ", "))
		}
	}
	return chosen, nil
}

// cell names one measurement.
type cell struct{ row, system string }

// notInstalled is the error of a contender that is left out. It names the Debian package.
type notInstalled string

func (n notInstalled) Error() string { return string(n) + " is not installed" }

// measureAll gives each cell's median round. A machine's speed drifts in the minutes between one
// system's turn and the next, so the rows that have an aim are measured in several.
func measureAll(ctx context.Context, s settings, suites []suite) (results map[cell]result, absent []notInstalled, err error) {
	var rows []row
	for _, suite := range suites {
		rows = append(rows, suite.rows...)
	}
	rounds := map[cell][]result{}
	for range s.rounds {
		missing, failure := measureRound(ctx, s, families(suites), rows, rounds)
		absent, err = append(absent, missing...), errors.Join(err, failure)
		rows = slices.DeleteFunc(rows, func(r row) bool { return r.aim == 0 })
	}
	results = map[cell]result{}
	for c, all := range rounds {
		slices.SortFunc(all, func(a, b result) int { return cmp.Compare(a.rate, b.rate) })
		results[c] = all[len(all)/2]
	}
	slices.Sort(absent)
	return results, slices.Compact(absent), err
}

// measureRound carries on past a failure, so that one bad row does not cost a long run.
func measureRound(ctx context.Context, s settings, families []string, rows []row, results map[cell][]result) (absent []notInstalled, err error) {
	for _, family := range families {
		if !s.systems.match(family) {
			continue
		}
		r := &rig{settings: s}
		for _, row := range rows {
			for _, c := range row.contenders() {
				if c.family() != family || ctx.Err() != nil {
					continue
				}
				if row.servers != r.servers { // idle clusters would take time from this one
					err = errors.Join(err, r.close())
					r = &rig{settings: r.settings}
				}
				r.conditions = row.conditions
				res, failure := c.measure(ctx, r)
				r.endRow()
				if missing, ok := errors.AsType[notInstalled](failure); ok {
					absent = append(absent, missing)
				} else if failure != nil {
					log.Printf("%s, %s: failed", row.name, c.system)
					err = errors.Join(err, fmt.Errorf("%s, %s: %w", row.name, c.system, failure))
				} else {
					log.Printf("%s, %s: %s a second, median %s", row.name, c.system, formatRate(res.rate), formatLatency(res.p50))
					key := cell{row.name, c.system}
					results[key] = append(results[key], res)
				}
			}
		}
		err = errors.Join(err, r.close())
	}
	return absent, err
}
