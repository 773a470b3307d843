package txn

import (
	"iter"
	"slices"

	"github.com/tidwall/btree"
)

// draft is a store as one transaction has changed it.
type draft interface {
	get(key string) Value
	rows(Span) iter.Seq2[string, string]
	set(key string, v Value)
	// changes yields the last value that was set for each key, in order of key.
	changes() iter.Seq2[string, Value]

	// save marks a point to which restore can return. Marks form a stack.
	save()
	forget()
	restore()
	// close ends the draft. If its changes have not been installed, it undoes them.
	close(installed bool)
}

// workspace is a private index of the changed keys. All else stays shared, and so
// does what a nested transaction leaves alone, since the index is copied on write.
type workspace struct {
	*part
	index btree.Map[string, Value]
	saved []*btree.Map[string, Value]
}

func (w *workspace) get(key string) Value {
	if v, ok := w.index.Get(key); ok {
		return v
	}
	return w.store.current(key)
}

func (w *workspace) rows(span Span) iter.Seq2[string, string] {
	return overlaid(&w.store.data, &w.index, func(v Value) Value { return v }, span)
}

func (w *workspace) set(key string, v Value) {
	w.index.Set(key, v)
	if w.txn.explain {
		w.notef("workspace %s=%v", brief(key), v)
	}
}

func (w *workspace) changes() iter.Seq2[string, Value] { return w.index.Scan }

func (w *workspace) save()   { w.saved = append(w.saved, w.index.Copy()) }
func (w *workspace) forget() { w.saved = w.saved[:len(w.saved)-1] }

func (w *workspace) restore() {
	w.index = *w.saved[len(w.saved)-1]
	w.forget()
	if w.txn.explain {
		w.notef("return to the parent's workspace")
	}
}

func (w *workspace) close(installed bool) {
	if w.txn.explain && w.index.Len() > 0 {
		if installed {
			w.notef("install the workspace")
		} else {
			w.notef("discard the workspace")
		}
	}
}

// dirtyKey is a key that running transactions have changed in place.
type dirtyKey struct {
	committed Value
	// writers is in order of writing. There are several only after an early release,
	// and then they commit in this order and abort in the opposite one.
	writers []*Txn
}

// undoLog changes the store in place, and can take the changes back.
type undoLog struct {
	*part
	records []record
	saved   []int
	dirtied []string
}

type record struct {
	key      string
	old, new Value
}

func (l *undoLog) get(key string) Value { return l.store.current(key) }

func (l *undoLog) rows(span Span) iter.Seq2[string, string] { return within(&l.store.data, span) }

func (l *undoLog) set(key string, v Value) {
	old := l.store.current(key)
	l.records = append(l.records, record{key, old, v})
	if l.txn.explain {
		l.notef("log [%s=%v/%v]", brief(key), old, v)
	}
	d, ok := l.store.dirty.Get(key)
	if !ok {
		d = &dirtyKey{committed: old}
		l.store.dirty.Set(key, d)
	}
	if !slices.Contains(d.writers, l.txn) {
		d.writers = append(d.writers, l.txn)
		l.dirtied = append(l.dirtied, key)
	}
	l.store.change(key, v)
}

func (l *undoLog) changes() iter.Seq2[string, Value] {
	var last btree.Map[string, Value]
	for _, r := range l.records {
		last.Set(r.key, r.new)
	}
	return last.Scan
}

func (l *undoLog) save()   { l.saved = append(l.saved, len(l.records)) }
func (l *undoLog) forget() { l.saved = l.saved[:len(l.saved)-1] }

func (l *undoLog) restore() {
	l.undoTo(l.saved[len(l.saved)-1])
	l.forget()
}

func (l *undoLog) undoTo(mark int) {
	for _, r := range slices.Backward(l.records[mark:]) {
		l.store.change(r.key, r.old)
		if l.txn.explain {
			l.notef("undo [%s=%v/%v]", brief(r.key), r.old, r.new)
		}
	}
	l.records = l.records[:mark]
}

func (l *undoLog) close(installed bool) {
	if !installed {
		l.undoTo(0)
	}
	for _, key := range l.dirtied {
		d, _ := l.store.dirty.Get(key)
		if d.writers = without(d.writers, l.txn); len(d.writers) == 0 {
			l.store.dirty.Delete(key)
		}
	}
}

func without[T comparable](list []T, item T) []T {
	if i := slices.Index(list, item); i >= 0 {
		return slices.Delete(list, i, i+1)
	}
	return list
}
