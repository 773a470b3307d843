package txn

import (
	"iter"
	"strconv"

	"github.com/tidwall/btree"
)

// DefaultStore is the store that every database begins with.
const DefaultStore = "default"

// Value is what a key holds. The zero Value is that of a missing key.
type Value struct {
	Data  string
	Found bool
}

// Some is the value of a key that holds data.
func Some(data string) Value { return Value{data, true} }

func (v Value) String() string {
	if !v.Found {
		return "-"
	}
	return brief(v.Data)
}

// brief shows text in a note: bare if that is unmistakable, and never at length.
func brief(text string) string {
	const most = 40
	if len(text) > most {
		return strconv.Quote(text[:most]) + "..."
	}
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || c == '"' {
			return strconv.Quote(text)
		}
	}
	if text == "" || text == "-" {
		return strconv.Quote(text)
	}
	return text
}

// Row is a key that exists.
type Row struct{ Key, Value string }

// Write gives a key of a store a value, or with the zero Value deletes it.
type Write struct {
	Store, Key string
	Value      Value
}

// Database is the data of some stores. By itself it is a replica, which is told
// of commits through [Store.Install]. A [Manager] runs transactions on it.
type Database struct {
	stores btree.Map[string, *Store]
	bytes  int
}

// NewDatabase returns a database that has only an empty DefaultStore.
func NewDatabase() *Database {
	db := &Database{}
	db.stores.Set(DefaultStore, &Store{db: db, name: DefaultStore, config: Config{Scheduler: Strict2PL, Recovery: Workspace}})
	return db
}

// Create adds an empty store. It does nothing if there is one just like it.
func (db *Database) Create(name string, config Config) error {
	if err := CheckStoreName(name); err != nil {
		return err
	}
	config, err := config.Complete()
	old := db.Store(name)
	switch {
	case err != nil:
		return err
	case old != nil && old.config != config:
		return refuse(ErrInvalid, "the store %q exists with other settings (scheduler %s, recovery %s); choose another name", name, old.config.Scheduler, old.config.Recovery)
	case old == nil && db.stores.Len() >= MaxStores:
		return refuse(ErrFull, "there are %d stores, which is the limit; delete one first", MaxStores)
	case old == nil:
		db.stores.Set(name, &Store{db: db, name: name, config: config})
	}
	return nil
}

// Drop removes a store and its data. Under a Manager, use [Manager.Drop].
func (db *Database) Drop(name string) {
	if s, ok := db.stores.Delete(name); ok {
		db.bytes -= s.bytes
	}
}

// Store is the store of that name, or nil.
func (db *Database) Store(name string) *Store {
	s, _ := db.stores.Get(name)
	return s
}

// Find is the store of that name, or an [ErrNoStore].
func (db *Database) Find(name string) (*Store, error) {
	if s := db.Store(name); s != nil {
		return s, nil
	}
	return nil, refuse(ErrNoStore, "there is no store %q; create it first", name)
}

// Stores lists the stores in order of name.
func (db *Database) Stores() []*Store { return db.stores.Values() }

// Bytes is the [Cost] of all that has been committed.
func (db *Database) Bytes() int { return db.bytes }

// Store is one ordered map. Its exported methods see only what is committed.
type Store struct {
	db     *Database
	name   string
	config Config

	data        btree.Map[string, string]    // includes what has been changed in place
	dirty       btree.Map[string, *dirtyKey] // the keys that have been
	keys, bytes int                          // of what is committed
}

// Name is the store's name.
func (s *Store) Name() string { return s.name }

// Config is how the store runs transactions, with the defaults filled in.
func (s *Store) Config() Config { return s.config }

// Size is the number of keys and their [Cost].
func (s *Store) Size() (keys, bytes int) { return s.keys, s.bytes }

// Get is the committed value of a key.
func (s *Store) Get(key string) Value {
	if d, ok := s.dirty.Get(key); ok {
		return d.committed
	}
	return s.current(key)
}

// Rows yields the committed rows of a span. The store must not change meanwhile.
func (s *Store) Rows(span Span) iter.Seq2[string, string] {
	return overlaid(&s.data, &s.dirty, func(d *dirtyKey) Value { return d.committed }, span)
}

// Install makes v the committed value of key.
func (s *Store) Install(key string, v Value) {
	var old Value
	if d, ok := s.dirty.Get(key); ok {
		old, d.committed = d.committed, v
	} else {
		old = s.change(key, v)
	}
	if v.Found {
		s.keys++
	}
	if old.Found {
		s.keys--
	}
	grown := cost(key, v) - cost(key, old)
	s.bytes += grown
	s.db.bytes += grown
}

func cost(key string, v Value) int {
	if !v.Found {
		return 0
	}
	return Cost(key, v.Data)
}

func (s *Store) current(key string) (v Value) {
	v.Data, v.Found = s.data.Get(key)
	return v
}

func (s *Store) change(key string, v Value) (old Value) {
	if !v.Found {
		old.Data, old.Found = s.data.Delete(key)
		return old
	}
	both := key + v.Data // one allocation for the collector to trace, not two
	old.Data, old.Found = s.data.Set(both[:len(key)], both[len(key):])
	if !old.Found && s.data.Len()%4096 == 0 {
		// A node that has split still points to the rows that it gave away, and would
		// keep their old values alive. After a copy, its next change rebuilds it.
		s.data = *s.data.Copy()
	}
	return old
}

// overlaid yields the rows of base in a span, as changed by the values in over.
func overlaid[V any](base *btree.Map[string, string], over *btree.Map[string, V], value func(V) Value, span Span) iter.Seq2[string, string] {
	return func(yield func(key, value string) bool) {
		changes := over.Iter()
		more := changes.Seek(span.From)
		next := func() bool {
			key, v := changes.Key(), value(changes.Value())
			more = changes.Next()
			return !v.Found || yield(key, v.Data)
		}
		for key, data := range within(base, span) {
			replaced := false
			for more && changes.Key() <= key {
				replaced = changes.Key() == key
				if !next() {
					return
				}
			}
			if !replaced && !yield(key, data) {
				return
			}
		}
		for more && span.reaches(changes.Key()) && next() {
		}
	}
}
