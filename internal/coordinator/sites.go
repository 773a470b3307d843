package coordinator

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/protocol/txn/twophase"
)

// This file hosts the coordinator of two-phase commit: its records go into the
// journal, and its messages leave, once those are durable, as errands to the sites.

// SiteID is the ID of the ith of Config.Sites.
func SiteID(i int) protocol.ID { return Engine - 1 - protocol.ID(i) }

// SiteIndex undoes SiteID.
func SiteIndex(id protocol.ID) int { return int(Engine - 1 - id) }

// Errand asks the host to visit a site. With a Prefix it lists the prepared branches
// whose names start with that, and answers with [Machine.Listed], whatever happens.
// Without, it finishes one, and does not answer.
type Errand struct {
	Prefix  string
	Horizon uint64

	Site, Branch string
	Commit       bool
}

// Listing is what a host found at a site.
type Listing struct {
	Horizon    uint64 // of the Errand
	Site, Role string
	Branches   []string
	Problem    string // if set, the rest is not
}

const (
	// DefaultRecoverAfter is how long a prepared branch is left to its client.
	DefaultRecoverAfter = 5 * time.Second
	graceSweeps         = 5
	// A client that learns the era has at least this long to propose a commit.
	eraLength = 2 * time.Minute
)

// decider is a term's share in two-phase commit.
type decider struct {
	*twophase.Coordinator
	sites []site
}

type site struct {
	Listing
	asked     bool
	firstSeen map[string]time.Duration
}

func (t *term) startDeciding() {
	var ledger twophase.Ledger
	ledger.Apply(twophase.Record{Era: t.log.Ledger.Era().GetNumber()})
	for d := range t.log.Ledger.Decisions() {
		ledger.Apply(twophase.Record{Decided: []twophase.Decision{decisionOf(d)}})
	}
	every := max(cmp.Or(t.config.RecoverAfter, DefaultRecoverAfter)/graceSweeps, Tick)
	recovery := twophase.Recovery{Every: every, Grace: graceSweeps, EraSweeps: int(eraLength/every) + 1}
	for i := range t.config.Sites {
		recovery.Sites = append(recovery.Sites, SiteID(i))
		t.decider.sites = append(t.decider.sites, site{Listing: Listing{Problem: "not reached yet"}})
	}
	t.decider.Coordinator = twophase.Coordinate(deciderEnv{t}, &ledger, recovery)
	for _, id := range recovery.Sites {
		deciderEnv{t}.Send(id, twophase.List{}) // clients wait to hear that the site is known
	}
}

// cluster is this cluster's identity, which it takes on when it first needs one.
func (t *term) cluster() uint64 {
	if t.log.Ledger.Era().GetCluster() == 0 {
		hash := fnv.New64a()
		fmt.Fprint(hash, t.config.Address, t.config.Wall())
		t.appendEra(hash.Sum64()|1, t.log.Ledger.Era().GetNumber())
	}
	return t.log.Ledger.Era().Cluster
}

func (t *term) appendEra(cluster, number uint64) {
	t.log.Append(&api.Entry{Kind: &api.Entry_Era{Era: &api.Era{Cluster: cluster, Number: number}}})
}

func (t *term) journalDecisions() {
	for r := range t.decider.Records.Drain {
		for _, d := range r.Decided {
			t.log.Append(&api.Entry{Kind: &api.Entry_Decision{Decision: decisionProto(d)}})
		}
		for _, txn := range r.Forget {
			t.log.Append(&api.Entry{Kind: &api.Entry_Forget{Forget: txnProto(txn)}})
		}
		if r.Era != 0 {
			t.appendEra(t.cluster(), r.Era)
		}
	}
}

func (t *term) tellDecider(from protocol.ID, m twophase.Message) {
	t.decider.Receive(deciderEnv{t}, from, m)
	t.journalDecisions()
}

type deciderEnv struct{ t *term }

func (e deciderEnv) Self() protocol.ID  { return e.t.env.Self() }
func (e deciderEnv) Now() time.Duration { return e.t.now() }

func (e deciderEnv) After(d time.Duration, m twophase.Message) {
	e.t.after(d, func() { e.t.tellDecider(e.Self(), m) })
}

func (e deciderEnv) Send(to protocol.ID, m twophase.Message) {
	t := e.t
	s := &t.decider.sites[SiteIndex(to)]
	var errand Errand
	switch m := m.(type) {
	case twophase.List:
		if s.asked {
			return
		}
		s.asked, errand = true, Errand{Prefix: twophase.Prefix(t.cluster()), Horizon: m.Horizon}
	case twophase.Finish:
		errand = Errand{Site: s.Site, Branch: m.Branch.Name(t.cluster()), Commit: m.Commit}
	}
	t.journalDecisions()
	t.log.WhenDurable(func() { t.env.Send(to, Message{Errand: &errand}) })
}

// Listed answers an Errand.
func (m *Machine) Listed(env Env, from protocol.ID, listing Listing) {
	if m.env = env; m.term != nil {
		m.term.takeListing(from, listing)
		m.finishStep()
	}
}

func (t *term) takeListing(from protocol.ID, listing Listing) {
	s := &t.decider.sites[SiteIndex(from)]
	if s.asked, s.Problem = false, listing.Problem; s.Problem != "" {
		return
	}
	listed := twophase.Listed{Horizon: listing.Horizon, Site: twophase.Site(listing.Site)}
	firstSeen := map[string]time.Duration{}
	for _, name := range slices.Sorted(slices.Values(listing.Branches)) {
		if b, ours := twophase.ParseBranch(t.cluster(), name); ours {
			listed.Branches, firstSeen[name] = append(listed.Branches, b), cmp.Or(s.firstSeen[name], t.now())
		}
	}
	s.Listing, s.firstSeen = listing, firstSeen
	t.tellDecider(from, listed)
}

func (t *term) siteInfos() (infos []*api.SiteInfo) {
	for i, s := range t.decider.sites {
		info := &api.SiteInfo{Name: t.config.Sites[i], Id: s.Site, Role: s.Role, Problem: s.Problem}
		for _, name := range s.Branches[:min(len(s.Branches), maxParties)] {
			if b, ours := twophase.ParseBranch(t.cluster(), name); ours {
				decision := [...]string{twophase.Committed: "commit", twophase.Aborted: "abort"}[t.decider.Ledger().Outcome(b.Txn)]
				info.InDoubt = append(info.InDoubt, &api.InDoubt{Name: name, Decision: decision, Age: durationpb.New(t.now() - s.firstSeen[name])})
			}
		}
		infos = append(infos, info)
	}
	return infos
}

func txnOf(name *api.TxnName) twophase.Txn {
	return twophase.Txn{Era: name.GetEra(), Client: name.GetClient(), Serial: name.GetSerial()}
}

func txnProto(txn twophase.Txn) *api.TxnName {
	return &api.TxnName{Era: txn.Era, Client: txn.Client, Serial: txn.Serial}
}

func decisionOf(d *api.Decision) twophase.Decision {
	decision := twophase.Decision{Txn: txnOf(d.Txn), Commit: d.Commit}
	for _, id := range d.Sites {
		decision.Sites = append(decision.Sites, twophase.Site(id))
	}
	return decision
}

func decisionProto(d twophase.Decision) *api.Decision {
	decision := &api.Decision{Txn: txnProto(d.Txn), Commit: d.Commit}
	for _, id := range d.Sites {
		decision.Sites = append(decision.Sites, string(id))
	}
	return decision
}
