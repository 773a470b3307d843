package scenario

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"

	"github.com/takt/takt/internal/scenario/graylamport"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/txn/twophase"
	"github.com/takt/takt/sim/lab"
	"github.com/takt/takt/sim/search"
	"github.com/takt/takt/trace/draw"
)

var commits = []Scenario{
	{
		Name: "two-phase-commit", About: "prepare, decide, finish: all databases commit or none does",
		Nodes:    Size{"databases", 3, 3, 2, 50},
		Variants: Variants{"veto": "the last database votes no"},
		Tolerant: "the coordinator is replicated, and finishes what a dead client left prepared",
		build:    twoPhaseCommit,
	},
	{
		Name: "gray-lamport", About: "Gray and Lamport's abstract model of two-phase commit, for --explore",
		Nodes: Size{"participants", 3, 3, 1, graylamport.MaxParticipants},
		build: func(s Settings) lab.Model { return abstractCommit{graylamport.Model(s.Nodes)} },
	},
}

// party is the client, the coordinator or a database.
type party struct {
	client      *twophase.Client // nil once it has its outcome, or has crashed
	outcome     twophase.Outcome
	coordinator *twophase.Coordinator
	recovery    twophase.Recovery
	database    *twophase.Database
	branch      twophase.Branch
}

type commitEnv = protocol.Env[twophase.Message]

func (p *party) state() twophase.State { return p.database.Branches[p.branch] }

func (p *party) Receive(env commitEnv, from protocol.ID, m twophase.Message) {
	switch {
	case p.database != nil:
		before := p.state()
		p.database.Receive(env, from, m)
		if now := p.state(); now == twophase.Prepared && before != now {
			lab.Mark(env, draw.Waiting, "in doubt")
		} else if now == twophase.Installed && before != now {
			lab.Mark(env, "", "committed")
		} else if before != now {
			lab.Mark(env, "", "rolled back")
		}
	case p.coordinator != nil:
		p.coordinator.Receive(env, from, m)
		for range p.coordinator.Records.Drain { // the ledger stands for the journal
		}
	case p.client != nil:
		p.client.Receive(env, from, m)
		for outcome := range p.client.Result.Drain {
			p.client, p.outcome = nil, outcome
			lab.Note(env, "the outcome is %v", outcome)
		}
	}
}

func (p *party) Recover(env commitEnv) {
	switch p.client = nil; {
	case p.database != nil:
		p.database.Restart()
	case p.coordinator != nil:
		p.coordinator = twophase.Coordinate(env, p.coordinator.Ledger(), p.recovery)
	}
}

func (p *party) awaits() string {
	switch {
	case p.client != nil:
		return "answers"
	case p.database != nil && p.state() == twophase.Prepared:
		return "the decision, and keeps its locks"
	}
	return ""
}

func twoPhaseCommit(s Settings) lab.Model {
	const client, coordinator, firstDatabase = 0, 1, 2
	names := append([]string{"client", "coordinator"}, lab.Numbered("db", s.Nodes)...)
	plan := twophase.Plan{Coordinator: coordinator, Retry: 5 * s.Links.Longest() / 2, Patience: 2, Linger: 2}
	recovery := twophase.Recovery{Every: 2 * plan.Retry, Grace: 1}
	for _, id := range lab.IDs(len(names))[firstDatabase:] {
		plan.Participants = append(plan.Participants, twophase.Participant{ID: id, Site: twophase.Site(names[id])})
	}
	system := &lab.System[twophase.Message, *party]{Names: names, Links: s.datagrams(), Window: 2 * plan.Retry}
	if s.Tolerant {
		recovery.Sites, system.Replicated = lab.IDs(len(names))[firstDatabase:], []protocol.ID{coordinator}
	}
	system.Boot = func(env commitEnv) *party {
		switch env.Self() {
		case client:
			return &party{client: twophase.Commit(env, plan)}
		case coordinator:
			return &party{coordinator: twophase.Coordinate(env, &twophase.Ledger{}, recovery), recovery: recovery}
		}
		i := int(env.Self()) - firstDatabase
		p := &party{database: twophase.NewDatabase(plan.Participants[i].Site), branch: twophase.Branch{Index: i}}
		if !s.with("veto") || i < s.Nodes-1 {
			p.database.Branches[p.branch] = twophase.Writing
		}
		return p
	}
	nobodyWaits := allDone[*party]("")
	system.Properties = []lab.Property[*party]{
		lab.Always("all commit or none does, as the client was told", func(s *lab.State[*party]) error {
			told := s.Processes[client].outcome
			committed := told == twophase.Committed
			for _, p := range s.Processes[firstDatabase:] {
				committed = committed || p.state() == twophase.Installed
			}
			for i, p := range s.Processes[firstDatabase:] {
				if committed && (p.state() < twophase.Prepared || told == twophase.Aborted) {
					return s.Blamef(protocol.ID(firstDatabase+i), "has its branch %v in a commit, and the client was told %q", p.state(), told)
				}
			}
			return nil
		}),
		lab.Eventually("no database stays in doubt", func(s *lab.State[*party]) error {
			if err := nobodyWaits.Check(s); err != nil || s.Quiet {
				return err
			}
			return errors.New("messages are still on their way")
		}),
	}
	system.Measure = func(s *lab.State[*party]) []lab.Figure {
		return []lab.Figure{words("the client was told", "%v", s.Processes[client].outcome)}
	}
	return system
}

// abstractCommit has no processes and no messages. A run is a random walk.
type abstractCommit struct {
	model search.Model[graylamport.State]
}

func abstractReport(verdict search.Verdict, err error) lab.Report {
	r := lab.Report{Verdict: verdict, Properties: []lab.Outcome{{Kind: lab.Safety, Claim: "no participant commits while another aborts", Verdict: verdict}}}
	if verdict == search.Violated {
		r.Properties[0].Detail = err.Error()
	} else if err != nil {
		r.Reason = err.Error()
	}
	return r
}

func (a abstractCommit) Explore(ctx context.Context, b lab.Budget) lab.Report {
	result := search.Run(ctx, a.model, b.Options)
	r := abstractReport(result.Verdict, result.Err)
	r.Search, r.Digest, r.Schedule.Searched = &result.Count, r.Digest.With(uint64(result.States)).With(uint64(result.Transitions)), true
	return r
}

func (a abstractCommit) Run(seed uint64, _ lab.Hazards) lab.Report {
	const steps = 200
	chance, state := rand.New(rand.NewPCG(seed, 0)), a.model.Initial
	r := abstractReport(search.Holds, nil)
	for range steps {
		next := a.model.Next(state, nil)
		state = next[chance.IntN(len(next))]
		if err := a.model.Invariant(state); err != nil {
			r = abstractReport(search.Violated, err)
			break
		}
		r.Steps, r.Digest = r.Steps+1, r.Digest.With(uint64(state))
	}
	r.Schedule.Seed = seed
	return r
}

func (a abstractCommit) Replay(s lab.Schedule) (lab.Report, error) {
	return a.Run(s.Seed, lab.Hazards{}), nil
}

func (abstractCommit) Draw(lab.Schedule) (*draw.Diagram, error) {
	return nil, fmt.Errorf("an abstract model has no processes to draw; two-phase-commit has")
}
