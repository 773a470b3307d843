package scenario

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/txn"
	"github.com/takt/takt/protocol/txn/schedule"
	"github.com/takt/takt/sim/lab"
)

var transactions = []Scenario{
	{Name: "master-tape", About: "a run that crashes half-way leaves the old inventory, and is repeated", build: masterTape},
	{
		Name: "trip", About: "WP-JFK, JFK-Nairobi, Nairobi-Malindi: if the last is full, no seat is taken",
		Variants: Variants{"last-seat": "the last flight has one seat, and two travellers want it"}, build: trip,
	},
	{Name: "nested", About: "a child aborts alone; a committed child is undone with its parent", build: nested},
	schedulerScenario("distributed", "one manager over three stores, each with a scheduler of its own", nil),
	{Name: "private-workspace", About: "edit block 0 and append block 3; a reader sees the old file or the new", build: privateWorkspace},
	{Name: "write-ahead-log", About: "x=x+1; y=y+2; x=y*y logs [x=0/1] [y=0/2] [x=1/4], and abort replays it backwards", build: writeAheadLog},
	{
		Name: "serializability", About: "T1, T2 and T3 each run x=0; x=x+i",
		Variants: Variants{
			"unscheduled": "no scheduler: operations run as they arrive",
			"schedule-1":  textbookSchedules[0] + ", with no scheduler",
			"schedule-2":  textbookSchedules[1] + ", with no scheduler",
			"schedule-3":  textbookSchedules[2] + ", with no scheduler",
		},
		build: serializability,
	},
	schedulerScenario("two-phase-locking", "no lock is taken after one is released", &txn.Config{Scheduler: txn.Basic2PL}),
	schedulerScenario("strict-2pl", "all locks are released together, at the end", &txn.Config{Scheduler: txn.Strict2PL}),
	schedulerScenario("timestamp-ordering", "a transaction that comes too late for its stamp aborts", &txn.Config{Scheduler: txn.Timestamp}),
	schedulerScenario("optimistic", "work in private, and check at commit that nothing read has changed", &txn.Config{Scheduler: txn.Optimistic}),
}

// workload is some clients and the stores that they use.
type workload struct {
	clients, jobs int
	program       program
	config        txn.Config // of each store that stores does not name
	stores        map[string]txn.Config
	initial       map[string]int
	unscheduled   bool
	turns         []protocol.ID

	claim   string
	check   func(st *site) bool // whether the claim is true
	figures func(st *site) []lab.Figure
}

// site is a workload's processes, between two steps.
type site struct {
	*server
	clients  []*client
	values   string // the committed values, as [server.show] words them
	finished bool
}

func (w workload) newServer() *server {
	s := &server{data: txn.NewDatabase(), sessions: make([]session, w.clients), unscheduled: w.unscheduled, turns: w.turns}
	s.data.Drop(txn.DefaultStore)
	for _, key := range slices.Sorted(maps.Keys(w.initial)) {
		store, name := place(key)
		if err := s.data.Create(store, cmp.Or(w.stores[store], w.config)); err != nil {
			panic(err)
		}
		s.data.Store(store).Install(name, txn.Some(strconv.Itoa(w.initial[key])))
	}
	s.manager = txn.NewManager(s.data)
	return s
}

func (w workload) system(s Settings) *lab.System[call, protocol.Machine[call]] {
	type (
		process = protocol.Machine[call]
		state   = lab.State[process]
	)
	database, keys := protocol.ID(w.clients), slices.Sorted(maps.Keys(w.initial))
	w.jobs = cmp.Or(w.jobs, 1)
	done := func(p process) bool { c, ok := p.(*client); return !ok || c.job == c.jobs }
	finished := func(s *state) bool {
		return !slices.ContainsFunc(s.Processes, func(p process) bool { return !done(p) })
	}
	view := func(s *state) *site {
		st := &site{server: s.Processes[database].(*server), finished: finished(s)}
		for _, p := range s.Processes[:database] {
			st.clients = append(st.clients, p.(*client))
		}
		st.values = st.show(keys)
		return st
	}
	return &lab.System[call, process]{
		Names: append(lab.Numbered("T", w.clients+1)[1:], "database"), Links: s.Links, Sturdy: []protocol.ID{database},
		Window: time.Duration(10*w.jobs) * s.Links.Mean(), Patience: time.Duration(500*w.clients) * s.Links.Longest(),
		Boot: func(env protocol.Env[call]) process {
			if env.Self() == database {
				return w.newServer()
			}
			c := &client{program: w.program, server: database, pause: 2 * s.Links.Mean(), jobs: w.jobs}
			c.Recover(env)
			return c
		},
		Properties: []lab.Property[process]{
			lab.Always(w.claim, func(s *state) error {
				if st := view(s); !w.check(st) {
					return s.Blamef(database, "holds %s", st.values)
				}
				return nil
			}).Promised(!w.unscheduled),
			lab.Always("the committed transactions are view serializable", func(s *state) error {
				if !finished(s) {
					return nil
				}
				if verdict := schedule.Analyse(view(s).committed()).View; verdict.Answer == schedule.No {
					return s.Blamef(database, "ran them so: %s", verdict.Why)
				}
				return nil
			}).Promised(!w.unscheduled),
			lab.AllFinish("every transaction ends", done, func(_ *state, p process) string {
				c := p.(*client)
				return fmt.Sprintf("waits for the answer to call %d of transaction %d", len(c.answers)+1, c.job+1)
			}),
		},
		Measure: func(s *state) []lab.Figure {
			st := view(s)
			figures := []lab.Figure{words("committed at the end", "%s", st.values)}
			if w.figures != nil {
				figures = append(figures, w.figures(st)...)
			}
			return figures
		},
	}
}

// becomes is the check that the committed values are those before or those after,
// and in the end those after.
func becomes(before, after string) func(*site) bool {
	return func(st *site) bool { return st.values == after || st.values == before && !st.finished }
}

func masterTape(s Settings) lab.Model {
	system := workload{
		clients: 1, initial: map[string]int{"bolts": 100, "nuts": 200, "washers": 300},
		program: func(t *script, _, _ int) {
			t.add("bolts", -10)
			t.add("nuts", 20)
			t.add("washers", -30)
		},
		claim:   "the inventory is the old or the new, never a mixture",
		check:   becomes("bolts=100 nuts=200 washers=300", "bolts=90 nuts=220 washers=270"),
		figures: func(st *site) []lab.Figure { return []lab.Figure{number("runs", int(st.begun))} },
	}.system(s)
	system.Script = []lab.Fault{{Kind: lab.Crash, Who: []protocol.ID{0}, At: 7 * s.Links.Mean(), For: 2 * s.Links.Longest()}}
	return system
}

func trip(s Settings) lab.Model {
	flights := []string{"WP-JFK", "JFK-Nairobi", "Nairobi-Malindi"}
	w := workload{
		clients: 1, initial: map[string]int{flights[0]: 5, flights[1]: 5, flights[2]: 0},
		program: func(t *script, _, _ int) {
			for _, flight := range flights {
				if !book(t, flight) {
					t.abort()
				}
			}
		},
		claim: "a traveller has all three seats or none",
	}
	const untaken, taken = "JFK-Nairobi=5 Nairobi-Malindi=0 WP-JFK=5", "JFK-Nairobi=4 Nairobi-Malindi=0 WP-JFK=4"
	if w.check = becomes(untaken, untaken); s.with("last-seat") {
		w.clients, w.initial[flights[2]] = 2, 1
		w.check = becomes("JFK-Nairobi=5 Nairobi-Malindi=1 WP-JFK=5", taken)
	}
	return w.system(s)
}

// book takes a place, and reports whether there was one.
func book(t *script, key string) bool {
	free := t.read(key)
	if free > 0 {
		t.write(key, free-1)
	}
	return free > 0
}

func nested(s Settings) lab.Model {
	return workload{
		clients: 2, initial: map[string]int{"airline/seats": 5, "hotel/deposits": 0, "hotel/grand": 0, "hotel/inn": 5},
		program: func(t *script, client, _ int) {
			stay := func(hotel string) bool {
				return t.nest(func() bool { t.add("hotel/deposits", 1); return book(t, hotel) })
			}
			// The first traveller will make do with the inn. The second will not.
			if !t.nest(func() bool { return book(t, "airline/seats") }) || !stay("hotel/grand") && (client == 1 || !stay("hotel/inn")) {
				t.abort()
			}
		},
		claim: "only the children that committed, of the parent that committed, leave a trace",
		check: becomes("airline/seats=5 hotel/deposits=0 hotel/grand=0 hotel/inn=5", "airline/seats=4 hotel/deposits=1 hotel/grand=0 hotel/inn=4"),
	}.system(s)
}

func privateWorkspace(s Settings) lab.Model {
	change := becomes("block0=10 block1=11 block2=12", "block0=20 block1=11 block2=12")
	return workload{
		clients: 2, config: txn.Config{Scheduler: txn.Optimistic, Recovery: txn.Workspace},
		initial: map[string]int{"block0": 10, "block1": 11, "block2": 12},
		program: func(t *script, client, _ int) {
			if client == 0 {
				t.write("block0", 20)
				t.write("block3", 23)
			} else {
				t.read("block0")
				t.read("block3")
			}
		},
		claim: "the reader sees both changes or neither",
		check: func(st *site) bool {
			saw := st.clients[1].last
			return change(st) && (saw == nil || (saw[0] == 20) == (saw[1] == 23))
		},
		figures: func(st *site) []lab.Figure {
			return []lab.Figure{words("blocks in the workspace", "%s", strings.Join(st.written, ", "))}
		},
	}.system(s)
}

func writeAheadLog(s Settings) lab.Model {
	return workload{
		clients: 1, config: txn.Config{Recovery: txn.Log}, initial: map[string]int{"x": 0, "y": 0},
		program: func(t *script, _, _ int) {
			t.add("x", 1)
			t.add("y", 2)
			y := t.read("y")
			t.write("x", y*y)
			t.abort()
		},
		claim: "the abort leaves no trace", check: becomes("x=0 y=0", "x=0 y=0"),
		figures: func(st *site) []lab.Figure { return []lab.Figure{words("log", "%s", strings.Join(st.log, ", "))} },
	}.system(s)
}

var textbookSchedules = []string{"w1 r1 w1 w2 r2 w2 w3 r3 w3", "w1 w2 r1 w1 r2 w2 w3 r3 w3", "w1 w2 r1 w1 w3 r2 w2 r3 w3"}

func serializability(s Settings) lab.Model {
	w := workload{
		clients: 3, config: txn.Config{Recovery: txn.Log}, initial: map[string]int{"x": 0}, unscheduled: len(s.With) > 0,
		program: func(t *script, client, _ int) {
			t.write("x", 0)
			t.add("x", client+1)
		},
		claim: "x ends as 1, 2 or 3",
		check: func(st *site) bool { return !st.finished || st.value("x") >= 1 && st.value("x") <= 3 },
		figures: func(st *site) []lab.Figure {
			history := st.committed()
			a := schedule.Analyse(history)
			return []lab.Figure{
				words("schedule", "%v", history),
				words("serializable", "conflict: %v, view: %v, final state: %v", a.Conflict.Answer, a.View.Answer, a.FinalState.Answer),
			}
		},
	}
	for i, text := range textbookSchedules {
		if s.with(fmt.Sprint("schedule-", i+1)) {
			w.turns = nil
			for op := range strings.FieldsSeq(text) {
				w.turns = append(w.turns, protocol.ID(op[1]-'1'))
			}
		}
	}
	return w.system(s)
}

// The names of a scheduler's figures.
const (
	abortsPerCommit = "aborts a commit"
	waitsPerCommit  = "waits a commit"
)

// schedulerScenario moves money between accounts. With no config, they are in three stores.
func schedulerScenario(name, about string, config *txn.Config) Scenario {
	variants := Variants{"spread": "24 accounts in place of 4, so conflicts are rare"}
	if config != nil && config.Scheduler == txn.Timestamp {
		variants["thomas"] = "an obsolete write is skipped, by Thomas's rule"
	}
	return Scenario{
		Name: name, About: about, Variants: variants,
		Nodes: Size{"clients", 3, 2, 1, 20}, Rounds: Size{"transfers by each client", 3, 1, 1, 100},
		build: func(s Settings) lab.Model { return transferring(s, config).system(s) },
	}
}

func transferring(s Settings, config *txn.Config) workload {
	const opening = 100
	w := workload{clients: s.Nodes, jobs: s.Rounds, initial: map[string]int{}, claim: "the total stays the same"}
	keys, prefixes := make([]string, accounts), []string{""}
	if s.with("spread") {
		keys = make([]string, 24)
	}
	if config == nil {
		prefixes = []string{"locks/", "stamps/", "optimist/"}
		w.stores = map[string]txn.Config{"stamps": {Scheduler: txn.Timestamp}, "optimist": {Scheduler: txn.Optimistic}}
	} else {
		w.config = *config
		w.config.Thomas = s.with("thomas")
	}
	for i := range keys {
		keys[i] = prefixes[i%len(prefixes)] + accountName(i)
		w.initial[keys[i]] = opening
	}
	w.program = func(t *script, client, job int) {
		first := (5*client + 7*job) % len(keys)
		from, to := keys[first], keys[(first+1+(client+job)%(len(keys)-1))%len(keys)]
		if w.config.Thomas {
			t.write("last-client", client) // only a write that follows no read can be obsolete
		}
		t.add(from, -1-client)
		t.add(to, 1+client)
		if w.config.Scheduler == txn.Basic2PL {
			t.do("UNLOCK", from, 0)
		}
	}
	w.check = func(st *site) bool {
		total := 0
		for _, key := range keys {
			total += st.value(key)
		}
		return total == opening*len(keys)
	}
	w.figures = func(st *site) []lab.Figure {
		commits := float64(max(1, st.commits))
		return []lab.Figure{{Name: abortsPerCommit, Value: float64(st.aborts) / commits}, {Name: waitsPerCommit, Value: float64(st.waits) / commits}}
	}
	return w
}
