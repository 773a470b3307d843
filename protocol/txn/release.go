package txn

import (
	"slices"

	"github.com/takt/takt/protocol/locks"
)

// Release gives back the locks on keys before the transaction ends; with no keys,
// all its locks in the store. This is its lock point: from now on it can use only
// what it still has locked. Whoever uses one of its writes commits after it, and
// is aborted if it aborts.
//
// Release does nothing where that would not be safe: unless the store's scheduler
// is [Basic2PL] and the transaction's other stores lock too, in a nested
// transaction, and for a write that is hidden in a [Workspace].
func (t *Txn) Release(store string, keys ...string) error {
	p, err := t.part(store)
	if err != nil {
		return err
	}
	if p.store.config.Scheduler != Basic2PL || t.depth > 0 || t.distributed || slices.ContainsFunc(t.parts, (*part).lockless) {
		if t.explain {
			p.notef("keep the locks until the end")
		}
		return nil
	}
	t.shrinking = true
	if len(keys) == 0 {
		keys = append(p.reads.Keys(), p.writes.Keys()...)
		p.spans = spanSet{}
	}
	for _, key := range keys {
		r := p.held[key]
		if r == nil || r.Mode == locks.Exclusive && p.store.config.Recovery == Workspace {
			continue
		}
		for ; r != nil; r = r.Upgrades {
			t.m.table.Remove(r)
		}
		delete(p.held, key)
		p.writes.Delete(key)
		if t.explain {
			p.notef("release the lock on %s", brief(key))
		}
	}
	t.wakeWaiters()
	return nil
}

func (p *part) lockless() bool {
	_, locks := p.site.scheduler.(*locking)
	return !locks
}

func errTwoPhase(what string) error {
	return refuse(ErrInvalid, "the transaction has released a lock, so it cannot take one for %s; release later", what)
}

// depend is called as t uses a key that has been changed in place. If others did
// that, they have released it, and t's fate is now tied to theirs.
func (t *Txn) depend(d *dirtyKey) error {
	for _, writer := range d.writers {
		switch {
		case writer == t:
			return nil // those after it depend on it
		case slices.Contains(t.sources, writer):
		case t.senior:
			return t.await(writer, "so as not to be aborted with it")
		default:
			t.sources = append(t.sources, writer)
			writer.dependents = append(writer.dependents, t)
			if t.explain {
				t.notef("use an uncommitted write of %v, and so commit only after it", writer)
			}
		}
	}
	return nil
}
