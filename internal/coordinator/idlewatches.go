package coordinator

import (
	"cmp"
	"math"
	"strings"

	"github.com/tidwall/btree"

	"github.com/takt/takt/internal/journal"
)

// idleWatches are those that have seen every commit, in order of store and prefix, so
// that a commit costs nothing for the watches that it does not concern.
type idleWatches struct {
	*btree.BTreeG[*poll]
	added uint64
	probe poll // saves an allocation for each write
}

func newIdleWatches() *idleWatches {
	less := func(a, b *poll) bool {
		return cmp.Or(strings.Compare(a.store, b.store), strings.Compare(a.prefix, b.prefix), cmp.Compare(a.serial, b.serial)) < 0
	}
	return &idleWatches{BTreeG: btree.NewBTreeGOptions(less, btree.Options{NoLocks: true})}
}

func (w *idleWatches) add(p *poll) {
	w.added++
	p.serial = w.added
	w.Set(p)
}

// take removes and returns the wanted watches.
func (w *idleWatches) take(wanted func(*poll) bool) (taken []*poll) {
	w.Scan(func(p *poll) bool {
		if wanted(p) {
			taken = append(taken, p)
		}
		return true
	})
	for _, p := range taken {
		w.Delete(p)
	}
	return taken
}

// takeConcerned takes those that the commits after one position, up to another, may
// answer. In doubt that is all of them.
func (w *idleWatches) takeConcerned(data *journal.Data, after, upTo uint64) (taken []*poll) {
	if w.Len() == 0 {
		return nil
	}
	all := func(*poll) bool { return true }
	if upTo < after {
		return w.take(all) // and data may be nil
	}
	parts, kept := data.Commits(after, upTo)
	if !kept {
		return w.take(all)
	}
	for part := range parts {
		if part.Drops != "" {
			return append(taken, w.take(all)...)
		}
		for _, write := range part.Writes {
			for p := w.watcherOf(write.Store, write.Key); p != nil; p = w.watcherOf(write.Store, p.prefix) {
				w.Delete(p)
				taken = append(taken, p)
			}
		}
	}
	return taken
}

// watcherOf is a watch with the longest prefix of key that any has, or nil.
func (w *idleWatches) watcherOf(store, key string) *poll {
	for {
		var p *poll
		w.probe.store, w.probe.prefix, w.probe.serial = store, key, math.MaxUint64
		w.Descend(&w.probe, func(before *poll) bool { p = before; return false })
		if p == nil || p.store != store {
			return nil
		}
		if strings.HasPrefix(key, p.prefix) {
			return p
		}
		// A prefix of key that sorts before p's is also a prefix of p's.
		common := 0
		for key[common] == p.prefix[common] {
			common++
		}
		key = key[:common]
	}
}
