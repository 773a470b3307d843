package txn

import (
	"fmt"
	"slices"
	"strings"

	"github.com/takt/takt/protocol/locks"
)

// locking is two-phase locking, strict or not. Locks on keys are in the lock table;
// locks on ranges are in ranges.go, and early release is in release.go.
type locking struct {
	space    uint32
	scanners []*part // those that hold or await a range
	tickets  uint64
}

// lockState is what a part has under locking.
type lockState struct {
	held    map[string]*request // the strongest request for each key, granted or awaited
	scanner bool
	claim   claim
}

func (l *locking) read(p *part, keys []string, forUpdate bool) error {
	mode := locks.Shared
	if forUpdate {
		mode = locks.Exclusive
	}
	if err := l.lock(p, keys, mode); err != nil {
		return err
	}
	for _, key := range keys {
		if d, ok := p.store.dirty.Get(key); ok {
			if err := p.txn.depend(d); err != nil {
				return err
			}
		}
	}
	return nil
}

func (l *locking) write(p *part, key string) error { return l.read(p, []string{key}, true) }

// A transaction that holds all its locks has nothing left to check.
func (l *locking) validate(*part) error { return nil }

func (l *locking) end(p *part, _ bool, _ []Write) {
	if p.scanner {
		l.scanners = without(l.scanners, p)
	}
}

func (l *locking) lock(p *part, keys []string, mode locks.Mode) error {
	var missing []string
	for _, key := range keys {
		r := p.held[key]
		if r != nil && r.Mode <= mode || mode == locks.Shared && p.spans.contains(key) {
			continue
		}
		missing = append(missing, key)
	}
	if len(missing) == 0 {
		return nil
	}
	if p.txn.shrinking {
		return errTwoPhase(fmt.Sprintf("the key %q", missing[0]))
	}
	slices.Sort(missing)
	missing = slices.Compact(missing)
	if mode == locks.Exclusive {
		if err := l.passRanges(p, missing); err != nil {
			return err
		}
	}

	// One request for all the keys cannot deadlock with another such. But an upgrade
	// needs a request of its own, and so does a lock that may be released alone.
	var together []string
	for _, key := range missing {
		if p.held[key] == nil && p.store.config.Scheduler == Strict2PL {
			together = append(together, key)
		} else if err := l.request(p, []string{key}, mode); err != nil {
			return err
		}
	}
	if len(together) == 0 {
		return nil
	}
	return l.request(p, together, mode)
}

func (l *locking) request(p *part, keys []string, mode locks.Mode) error {
	t := p.txn
	r := &request{Owner: t, Keeper: &t.keeper, Mode: mode, Upgrades: p.held[keys[0]], Keys: make([]locks.Key, len(keys))}
	if p.held == nil {
		p.held = map[string]*request{}
	}
	for i, key := range keys {
		r.Keys[i] = locks.Key{Space: l.space, Name: key}
		p.held[key] = r
	}
	t.m.table.Add(r)
	if t.explain {
		l.explain(p, r)
	}
	t.requests = append(t.requests, r)
	if !r.Held() {
		return t.wait(r)
	}
	t.m.wake()
	return nil
}

func (l *locking) explain(p *part, r *request) {
	var keys, blockers []string
	for _, key := range r.Keys {
		keys = append(keys, brief(key.Name))
		for holder := range p.txn.m.table.Holders(key) {
			if name := holder.Owner.String(); holder.Owner != p.txn && !slices.Contains(blockers, name) {
				blockers = append(blockers, name)
			}
		}
	}
	lock := "exclusive lock on " + strings.Join(keys, ", ")
	if r.Mode == locks.Shared {
		lock = "shared lock on " + strings.Join(keys, ", ")
	}
	switch {
	case r.Held():
		p.notef("%s", lock)
	case len(blockers) == 0:
		p.notef("wait for the %s, behind others", lock)
	default:
		p.notef("wait for the %s, held by %s", lock, strings.Join(blockers, ", "))
	}
}
