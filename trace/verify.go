package trace

import (
	"cmp"
	"maps"
	"slices"
	"strings"
)

// verifier checks a draft's clocks against the rules, and finds its messages on
// the way. Until the end, events are numbered in the order in which they were read.
type verifier struct {
	Execution // without Events
	records   []*record
	hostOf    map[string]int
	past      []int // the sum of each event's clock

	// For the event in hand, by host: its clock, and how much of that its causes explain.
	have, explained []int32
}

func (r *reader) finish(d *draft) (*Execution, *Error) {
	v := &verifier{records: d.records, hostOf: map[string]int{}}
	v.Name = d.name
	if r.format.Partial {
		if warning := r.forgetMissing(d); warning != "" {
			r.warnings = append(r.warnings, warning)
		}
	}
	if err := v.nameHosts(r.names, d.hosts); err != nil {
		return nil, err
	}
	if err := v.lineUp(); err != nil {
		return nil, err
	}
	if err := v.link(); err != nil {
		return nil, err
	}
	if warning := readTimes(d.records, r.format.TimeLayout); warning != "" && !r.warnedOfTimes {
		r.warnings, r.warnedOfTimes = append(r.warnings, warning), true
	}
	x := v.sorted()
	if r.format.Message != "" {
		if warning := x.nameMessages(r.format.Message); warning != "" {
			r.warnings = append(r.warnings, warning)
		}
	}
	return x, nil
}

// nameHosts numbers the hosts in the order of their names.
func (v *verifier) nameHosts(names []string, present map[int]bool) *Error {
	ids := slices.SortedFunc(maps.Keys(present), func(a, b int) int { return compareNames(names[a], names[b]) })
	renamed := make(map[int32]int32, len(ids))
	for host, id := range ids {
		v.Hosts = append(v.Hosts, names[id])
		renamed[int32(id)], v.hostOf[names[id]] = int32(host), host
	}
	for _, rec := range v.records {
		rec.Host = int(renamed[int32(rec.Host)])
		for i, e := range rec.clock {
			host, ok := renamed[e.host]
			if !ok {
				return rec.broke(RuleExists, "it counts %d of %q, which has none; read that host's log together with this one", e.count, names[e.host])
			}
			rec.clock[i].host = host
		}
		rec.clock.sort()
	}
	return nil
}

// compareNames puts node9 before node10.
func compareNames(a, b string) int {
	const digits = "0123456789"
	return cmp.Or(
		strings.Compare(strings.TrimRight(a, digits), strings.TrimRight(b, digits)),
		cmp.Compare(len(a), len(b)),
		strings.Compare(a, b))
}

// lineUp puts each host's events in their own order.
func (v *verifier) lineUp() *Error {
	v.byHost = make([][]int, len(v.Hosts))
	for i, rec := range v.records {
		v.byHost[rec.Host] = append(v.byHost[rec.Host], i)
	}
	for host, line := range v.byHost {
		slices.SortFunc(line, func(a, b int) int { return cmp.Or(v.records[a].Seq-v.records[b].Seq, a-b) })
		for before, i := range line {
			switch rec := v.records[i]; {
			case rec.Seq == before:
				twin := v.records[line[before-1]]
				return rec.broke(RuleSequence, "%q has an event %d at %s:%d already; separate runs need a delimiter, and a restarted process a new name",
					v.Hosts[host], rec.Seq, twin.File, twin.Line)
			case rec.Seq > before+1:
				return rec.broke(RuleSequence, "this is event %d of %q, and its event %d is missing", rec.Seq, v.Hosts[host], before+1)
			}
		}
	}
	v.past = make([]int, len(v.records))
	for i, rec := range v.records {
		for _, e := range rec.clock {
			if n := len(v.byHost[e.host]); int(e.count) > n {
				return rec.broke(RuleExists, "it counts %d of %q, whose log ends at %d", e.count, v.Hosts[e.host], n)
			}
		}
		v.past[i] = rec.clock.past()
	}
	return nil
}

// link finds the immediate causes of every event: the one before it on its
// host, the sending that it names, and the fewest others that explain the rest
// of its clock. Comparing it with those alone is enough, since they are checked
// against theirs; and that keeps the work for an event in step with its clock's size.
func (v *verifier) link() *Error {
	v.have, v.explained = make([]int32, len(v.Hosts)), make([]int32, len(v.Hosts))
	for i, rec := range v.records {
		for _, e := range rec.clock {
			v.have[e.host] = e.count
		}
		v.explained[rec.Host] = int32(rec.Seq)
		if rec.Seq > 1 {
			if err := v.follow(rec, v.byHost[rec.Host][rec.Seq-2]); err != nil {
				return err
			}
		}
		send, err := v.namedSender(rec)
		if err != nil {
			return err
		}
		for named := send != None; ; named = false {
			if !named {
				if send = v.latestUnexplained(rec); send == None {
					break
				}
			}
			if err := v.follow(rec, send); err != nil {
				return err
			}
			sender := v.records[send]
			v.Messages = append(v.Messages, Message{
				From: sender.Host, To: rec.Host, Send: send, Receive: i,
				Label: labelOf(sender.Text, rec.Text), Inferred: !named,
			})
		}
		for _, e := range rec.clock {
			v.have[e.host], v.explained[e.host] = 0, 0
		}
	}
	return nil
}

func (v *verifier) namedSender(rec *record) (int, *Error) {
	if rec.from == "" {
		return None, nil
	}
	name, seq, _ := splitID(rec.from)
	host, ok := v.hostOf[name]
	if !ok || seq == 0 || seq > int(v.have[host]) || host == rec.Host && seq == rec.Seq {
		return None, rec.broke(RuleSender, "the clock does not have %q in its past", rec.from)
	}
	return v.byHost[host][seq-1], nil
}

// latestUnexplained returns the event with the largest past among those that
// the clock counts and no cause found so far knew of.
func (v *verifier) latestUnexplained(rec *record) int {
	latest := None
	for _, e := range rec.clock {
		if e.count > v.explained[e.host] {
			if i := v.byHost[e.host][e.count-1]; latest == None || v.past[i] > v.past[latest] {
				latest = i
			}
		}
	}
	return latest
}

// follow checks that rec's clock is ahead of that of one of its causes.
func (v *verifier) follow(rec *record, event int) *Error {
	cause := v.records[event]
	for _, e := range cause.clock {
		name, have := v.Hosts[e.host], v.have[e.host]
		switch {
		case int(e.host) == rec.Host && e.count >= have:
			return rec.broke(RuleAcyclic, "it knows of event %d of %q (%s:%d), which knows of it", cause.Seq, v.Hosts[cause.Host], cause.File, cause.Line)
		case e.count > have && cause.Host == rec.Host:
			return rec.broke(RuleMonotonic, "%q falls from %d (%s:%d) to %d", name, e.count, cause.File, cause.Line, have)
		case e.count > have:
			return rec.broke(RuleTransitive, "it knows of event %d of %q (%s:%d), which has %q at %d, yet has only %d",
				cause.Seq, v.Hosts[cause.Host], cause.File, cause.Line, name, e.count, have)
		}
		v.explained[e.host] = max(v.explained[e.host], e.count)
	}
	return nil
}

// sorted returns the execution with its events in the order of their Lamport
// times, which depends neither on the order of files nor on that of lines.
func (v *verifier) sorted() *Execution {
	order := slices.Concat(v.byHost...)
	firstArrival := make([]int, len(order)+1) // link adds messages in the order of their receipts
	for _, m := range v.Messages {
		firstArrival[m.Receive+1]++
	}
	runningSum(firstArrival)
	depth := make([]int, len(order))             // the length of the longest chain that leads to each event
	for _, i := range sortByKey(order, v.past) { // a cause has a smaller past
		if rec := v.records[i]; rec.Seq > 1 {
			depth[i] = depth[v.byHost[rec.Host][rec.Seq-2]] + 1
		}
		for _, m := range v.Messages[firstArrival[i]:firstArrival[i+1]] {
			depth[i] = max(depth[i], depth[m.Send]+1)
		}
	}
	order = sortByKey(order, depth)

	x := &Execution{Name: v.Name, Hosts: v.Hosts, byHost: v.byHost, Events: make([]Event, len(order)), Messages: make([]Message, 0, len(v.Messages))}
	place := make([]int, len(order))
	for n, i := range order {
		e := &v.records[i].Event
		place[i], x.Events[n], x.byHost[e.Host][e.Seq-1] = n, *e, n
		for _, m := range v.Messages[firstArrival[i]:firstArrival[i+1]] {
			m.Send, m.Receive = place[m.Send], n
			x.Messages = append(x.Messages, m)
		}
	}
	return x
}

// sortByKey is a stable counting sort. No key exceeds the number of items.
func sortByKey(items, key []int) []int {
	next := make([]int, len(items)+2)
	for _, i := range items {
		next[key[i]+1]++
	}
	runningSum(next)
	sorted := make([]int, len(items))
	for _, i := range items {
		sorted[next[key[i]]] = i
		next[key[i]]++
	}
	return sorted
}

func runningSum(counts []int) {
	for i := 1; i < len(counts); i++ {
		counts[i] += counts[i-1]
	}
}
