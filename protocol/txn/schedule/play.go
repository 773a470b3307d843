package schedule

import (
	"errors"
	"slices"

	"github.com/takt/takt/protocol/txn"
)

// Status is what has become of an operation, or of a transaction.
type Status string

// The statuses. An operation ends as any but Committed and Open.
const (
	Done      Status = "done"
	Waiting   Status = "waits"
	Queued    Status = "queued"  // an earlier operation of its transaction waits
	Skipped   Status = "skipped" // its transaction has been aborted
	Aborted   Status = "aborted"
	Committed Status = "committed"
	Open      Status = "open"
)

// Step is one try at an operation, or a scheduler's abort of a bystander.
type Step struct {
	Op     Op
	Status Status
	Value  string   // that a read returned: its writer's name, or "" for the initial value
	Notes  []string // the scheduler's locks, stamps and reasons
}

// Playback is what a scheduler made of a schedule.
type Playback struct {
	Steps    []Step
	Outcomes map[Txn]Status // Committed, Aborted, Waiting or Open
	// Accepted says that no operation was delayed or refused.
	Accepted bool
}

// Play submits a schedule, an operation at a time, to a store of the service's own
// transaction manager. An aborted transaction is not run again. If the schedule has
// no commit or abort, each transaction commits after its last operation. Under
// [txn.Basic2PL], each releases its locks as early as it can.
func Play(s Schedule, config txn.Config) (*Playback, error) {
	db := txn.NewDatabase()
	if err := db.Create(store, config); err != nil {
		return nil, err
	}
	p := &player{
		Playback: Playback{Outcomes: map[Txn]Status{}, Accepted: true},
		manager:  txn.NewManager(db), byTxn: map[*txn.Txn]*actor{}, early: config.Scheduler == txn.Basic2PL,
	}
	s = s.withCommits()
	actors := map[Txn]*actor{}
	for _, op := range s {
		if actors[op.Txn] == nil {
			t := p.manager.Begin(txn.Options{Name: op.Txn.String(), Explain: true})
			actors[op.Txn] = &actor{t: t, id: op.Txn}
			p.byTxn[t], p.Outcomes[op.Txn] = actors[op.Txn], Open
		}
		actors[op.Txn].ops = append(actors[op.Txn].ops, op)
	}
	for _, op := range s {
		a := actors[op.Txn]
		switch a.submitted++; p.Outcomes[op.Txn] {
		case Aborted:
			p.Steps = append(p.Steps, Step{Op: op, Status: Skipped})
		case Waiting:
			p.Steps = append(p.Steps, Step{Op: op, Status: Queued})
		default:
			p.advance(a)
		}
		p.settle()
	}
	return &p.Playback, nil
}

const store = "schedule"

func (s Schedule) withCommits() Schedule {
	if slices.ContainsFunc(s, func(op Op) bool { return op.Item == "" }) {
		return s
	}
	last := map[Txn]int{}
	for i, op := range s {
		last[op.Txn] = i
	}
	var complete Schedule
	for i, op := range s {
		if complete = append(complete, op); last[op.Txn] == i {
			complete = append(complete, Op{Kind: Commit, Txn: op.Txn})
		}
	}
	return complete
}

type player struct {
	Playback
	manager *txn.Manager
	byTxn   map[*txn.Txn]*actor
	early   bool
}

type actor struct {
	t               *txn.Txn
	id              Txn
	ops             []Op
	submitted, done int
	releases        map[int][]string
}

// settle resumes those who can go on. It tells of an abort before what that has freed.
func (p *player) settle() {
	for woken := []*actor{}; ; woken = woken[1:] {
		for t := range p.manager.Ready.Drain {
			if a := p.byTxn[t]; t.Err() == nil {
				woken = append(woken, a)
			} else if status := p.Outcomes[a.id]; status == Open || status == Waiting {
				p.note(a, Step{Op: Op{Kind: Abort, Txn: a.id}}, t.Err())
			}
		}
		if len(woken) == 0 {
			return
		}
		if a := woken[0]; p.Outcomes[a.id] == Waiting && !a.t.Waiting() {
			p.Outcomes[a.id] = Open
			p.advance(a)
		}
	}
}

func (p *player) advance(a *actor) {
	for a.done < a.submitted && p.Outcomes[a.id] == Open {
		step := Step{Op: a.ops[a.done]}
		var err error
		switch op := step.Op; op.Kind {
		case Read:
			var values []txn.Value
			if values, err = a.t.Get(store, op.Item); err == nil {
				step.Value = values[0].Data
			}
		case Write:
			err = a.t.Put(store, op.Item, op.Txn.String())
		case Commit:
			_, err = a.t.Commit()
			p.Outcomes[a.id] = Committed
		case Abort:
			a.t.Abort(nil)
			p.Outcomes[a.id] = Aborted
		}
		if err == nil && p.early {
			if a.releases == nil {
				a.releases = releases(a.ops)
			}
			if items := a.releases[a.done]; len(items) > 0 {
				err = a.t.Release(store, items...)
			}
		}
		p.note(a, step, err)
	}
}

func (p *player) note(a *actor, step Step, err error) {
	switch {
	case err == nil:
		step.Status = Done
		a.done++
	case errors.Is(err, txn.ErrWait) && a.t.Err() == nil: // a wait that closes a cycle may be its own victim
		step.Status, p.Outcomes[a.id], p.Accepted = Waiting, Waiting, false
	default:
		step.Status, p.Outcomes[a.id], p.Accepted = Aborted, Aborted, false
	}
	step.Notes = slices.Collect(a.t.Notes.Drain)
	p.Steps = append(p.Steps, step)
}

// releases says which items one transaction can unlock after each of its operations:
// those that it has finished with, once it needs no further lock.
func releases(ops []Op) map[int][]string {
	lockPoint, lastUse, strongest := 0, map[string]int{}, map[string]Kind{}
	for i, op := range ops {
		if op.Item != "" {
			if lastUse[op.Item] = i; op.Kind > strongest[op.Item] { // Write > Read > none
				lockPoint, strongest[op.Item] = i, op.Kind
			}
		}
	}
	after := map[int][]string{}
	for i, op := range ops {
		if op.Item != "" && lastUse[op.Item] == i {
			after[max(i, lockPoint)] = append(after[max(i, lockPoint)], op.Item)
		}
	}
	return after
}
