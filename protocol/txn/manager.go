package txn

import (
	"cmp"
	"slices"
	"strconv"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/locks"
)

// Manager runs transactions on a database.
type Manager struct {
	// Ready receives a transaction whose wait is over, or that has been aborted by
	// another's doing; perhaps twice, if both happen. Drain it after each call.
	Ready protocol.Output[*Txn]
	// Capacity bounds the [Cost] of all stores together.
	Capacity int

	db    *Database
	sites map[string]*site
	// table has every wait of every scheduler, so it finds deadlocks across stores.
	table  locks.Table[*Txn]
	spaces uint32
	begun  uint64
}

// NewManager takes charge of db, on which no transaction may be running.
func NewManager(db *Database) *Manager {
	return &Manager{Capacity: DefaultCapacity, db: db, sites: map[string]*site{}}
}

// Options say how to begin a transaction.
type Options struct {
	// Age and Failures tell of earlier attempts at the same work: the last one's
	// [Txn.Age], and how many there were.
	Age      uint64
	Failures int
	// Name is for notes and errors. It is T1, T2 and so on if empty.
	Name string
	// Explain asks for [Txn.Notes].
	Explain bool
}

// Begin starts a transaction.
func (m *Manager) Begin(o Options) *Txn {
	m.begun++
	return &Txn{
		m: m, number: m.begun, name: o.Name, explain: o.Explain,
		age:    min(cmp.Or(o.Age, m.begun), m.begun), // an earlier manager may have counted further
		senior: o.Failures >= Patience,
	}
}

// Drop removes a store, after aborting the transactions that use it.
func (m *Manager) Drop(name string) error {
	if name == DefaultStore {
		return refuse(ErrInvalid, "the store %q cannot be deleted", name)
	}
	s, err := m.site(name)
	if err != nil {
		return err
	}
	if len(s.prepared) > 0 {
		return refuse(ErrInvalid, "the store %q is part of a transaction that awaits another cluster's decision; try again later", name)
	}
	for len(s.parts) > 0 {
		s.parts[0].txn.kill(refuse(ErrNoStore, "the store %q has been deleted", name))
	}
	delete(m.sites, name)
	m.db.Drop(name)
	return nil
}

// Tally counts how the transactions that used a store have ended.
type Tally struct{ Commits, Aborts uint64 }

// Tally is that of a store, since the manager began.
func (m *Manager) Tally(store string) Tally {
	if s := m.sites[store]; s != nil {
		return s.tally
	}
	return Tally{}
}

// scheduler decides the order of one store's operations. A method that returns an
// error gives nil to let the operation through, or else ErrWait or a conflict.
type scheduler interface {
	// read admits reads of keys. With forUpdate it admits later writes as well.
	read(p *part, keys []string, forUpdate bool) error
	scan(p *part, span Span) error
	// write admits a write, or gives errObsolete if it is to be skipped.
	write(p *part, key string) error
	// validate says whether the transaction could commit in this very step.
	validate(p *part) error
	// end is told of the outcome. With valid, the transaction takes its place in
	// the serial order, and has written the keys of writes that are this store's.
	end(p *part, valid bool, writes []Write)
}

// site is a store with its scheduler and the transactions that are using it.
type site struct {
	*Store
	scheduler
	parts    []*part // in no particular order
	seniors  []*part // oldest first
	prepared []*part
	tally    Tally
}

// part is one transaction's use of one store.
type part struct {
	txn   *Txn
	site  *site
	store *Store
	index int // in site.parts
	draft draft

	// What the scheduler has admitted. An aborted nested transaction's share stays,
	// since its parent may act on what it saw.
	reads, writes keySet
	spans         spanSet

	lockState
	stamp   uint64 // under Timestamp and Optimistic
	skipped bool   // a write was obsolete at this stamp
}

func (m *Manager) site(name string) (*site, error) {
	if s := m.sites[name]; s != nil {
		return s, nil
	}
	store, err := m.db.Find(name)
	if err != nil {
		return nil, err
	}
	s := &site{Store: store}
	switch store.config.Scheduler {
	case Timestamp:
		s.scheduler = &timestamps{}
	case Optimistic:
		s.scheduler = &optimistic{}
	default:
		m.spaces++
		s.scheduler = &locking{space: m.spaces}
	}
	m.sites[name] = s
	return s, nil
}

func (s *site) join(t *Txn) *part {
	p := &part{txn: t, site: s, store: s.Store, index: len(s.parts)}
	if s.config.Recovery == Log {
		p.draft = &undoLog{part: p}
	} else {
		p.draft = &workspace{part: p}
	}
	for range t.depth {
		p.draft.save()
	}
	s.parts = append(s.parts, p)
	if t.senior {
		i, _ := slices.BinarySearchFunc(s.seniors, p, func(a, b *part) int { return byAge(a.txn, b.txn) })
		s.seniors = slices.Insert(s.seniors, i, p)
	}
	return p
}

func (s *site) leave(p *part) {
	last := len(s.parts) - 1
	s.parts[p.index], s.parts[last].index = s.parts[last], p.index
	s.parts[last] = nil
	s.parts = s.parts[:last]
	if p.txn.senior {
		s.seniors = without(s.seniors, p)
	}
	if p.txn.prepared {
		s.prepared = without(s.prepared, p)
	}
}

// elders yields the senior parts in p's store that are older than p. The youngest
// comes first: it will end last, so those who wait for it seldom wake in vain.
func (p *part) elders(yield func(*part) bool) {
	for _, other := range slices.Backward(p.site.seniors) {
		if byAge(other.txn, p.txn) < 0 && !yield(other) {
			return
		}
	}
}

func (p *part) hasRead(key string) bool { return p.reads.Contains(key) || p.spans.contains(key) }

func byAge(a, b *Txn) int { return cmp.Or(cmp.Compare(a.age, b.age), cmp.Compare(a.number, b.number)) }

func (t *Txn) String() string {
	if t.name != "" {
		return t.name
	}
	return "T" + strconv.FormatUint(t.number, 10)
}
