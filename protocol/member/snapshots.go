package member

import (
	"slices"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/snapshot"
)

const (
	// MaxState bounds the bytes of a member's state, and of the messages in flight that
	// it records.
	MaxState = 64 << 20
	// MaxSnapshots is how many snapshots of one member's may be unfinished.
	MaxSnapshots = 16
)

// Snapshot is a consistent state of a View.
type Snapshot struct {
	View  View
	Parts map[protocol.ID]snapshot.Part[[]byte, []byte]
}

type snapshotMessage = snapshot.Message[[]byte, []byte]

// audit runs snapshots in the view that the application is reading. Those that a view
// change interrupts begin again in the next.
type audit struct {
	snapshots *snapshot.Machine[[]byte, []byte]
	due       []snapshot.ID
	wanted    []wantedSnapshot
	recorded  int // bytes observed since there was last no recording
}

type wantedSnapshot struct {
	ticket Ticket
	id     snapshot.ID // zero until it has been started
}

func (w wantedSnapshot) unstarted() bool { return w.id == snapshot.ID{} }

// Snapshot begins a snapshot, which Recorded announces. It advances only as the
// members' applications read. It reports false if there are MaxSnapshots already.
func (m *Machine) Snapshot(ticket Ticket) bool {
	if len(m.inbox.wanted) >= MaxSnapshots {
		return false
	}
	m.inbox.wanted = append(m.inbox.wanted, wantedSnapshot{ticket: ticket})
	return true
}

func (a *audit) pending() bool {
	return len(a.due) > 0 || a.snapshots != nil && slices.ContainsFunc(a.wanted, wantedSnapshot.unstarted)
}

func (a *audit) observe(from protocol.ID, data []byte) {
	if a.snapshots == nil || !a.snapshots.Recording() {
		a.recorded = 0
		return
	}
	const overhead = 32
	a.snapshots.Observe(from, data)
	if a.recorded += len(data) + overhead; a.recorded > MaxState {
		a.snapshots.Spoil()
		a.recorded = 0
	}
}

func (m *Machine) restartSnapshots() {
	in := &m.inbox
	in.snapshots = snapshot.New[[]byte, []byte](m.self(), in.reading.ids, true)
	for i := range in.wanted {
		in.wanted[i].id = snapshot.ID{}
	}
}

func (m *Machine) startSnapshots(env Env) {
	in := &m.inbox
	for i, w := range in.wanted {
		if w.unstarted() && in.snapshots != nil {
			in.wanted[i].id = in.snapshots.Start(markerEnv{env, m})
			m.takeSnapshots()
		}
	}
}

func (m *Machine) onSnapshot(env Env, from protocol.ID, msg snapshotMessage) {
	m.inbox.snapshots.Receive(markerEnv{env, m}, from, msg)
	m.takeSnapshots()
}

func (m *Machine) record(env Env, state []byte) {
	in := &m.inbox
	for _, id := range in.due {
		in.snapshots.Record(markerEnv{env, m}, id, state)
	}
	in.due = nil
}

func (m *Machine) takeSnapshots() {
	in := &m.inbox
	in.due = slices.AppendSeq(in.due, in.snapshots.Due.Drain)
	for s := range in.snapshots.Done.Drain {
		i := slices.IndexFunc(in.wanted, func(w wantedSnapshot) bool { return w.id == s.ID })
		m.Events.Emit(Event{Kind: Recorded, Ticket: in.wanted[i].ticket, Snapshot: &Snapshot{in.reading.View, s.Parts}})
		in.wanted = slices.Delete(in.wanted, i, i+1)
	}
}

// markerEnv sends a snapshot's messages on the application's own channels, unless
// their view is over.
type markerEnv struct {
	Env
	m *Machine
}

func (e markerEnv) Send(to protocol.ID, msg snapshotMessage) {
	if v := e.m.view; e.m.readsCurrentView() {
		v.cast.Send(v.castEnv(e.Env), to, Payload{Snapshot: &msg})
		e.m.takeDeliveries()
	}
}

func (markerEnv) After(time.Duration, snapshotMessage) { panic("member: a snapshot set a timer") }
