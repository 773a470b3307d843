package simcluster

import (
	"fmt"
	"slices"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol"
	"github.com/takt/takt/sim"
)

// judge checks the service's promises against what its clients have been told. It knows
// nothing of the servers.
type judge struct {
	world   *sim.World[Message]
	tenures []*tenure
	names   map[name]*history
	grants  int
}

type name struct {
	space api.Space
	text  string
}

type history struct {
	highest, highestExclusive uint64 // tokens
	periods                   map[int64]bool
}

// term is a lease as its client sees it.
type term struct {
	process  protocol.ID
	deadline time.Duration // by the client's clock
	over     bool
}

// tenure is a request as its client sees it.
type tenure struct {
	world  *sim.World[Message]
	term   *term
	stake  *api.Stake
	token  uint64
	shared bool
	over   bool

	askedAt, queuedAt time.Duration // the second is 0 until it has been told its place
}

// valid reports whether the client could take the request to be alive, if it looked now.
func (t *tenure) valid() bool {
	return t.term != nil && !t.over && !t.term.over && t.world.Up(t.term.process) && t.world.Env(t.term.process).Now() < t.term.deadline
}

// Held reports whether the client takes itself to hold the lock.
func (t *tenure) Held() bool { return t.token != 0 && t.valid() }

func (t *tenure) exclusive() bool { return !t.shared && t.stake.Limit <= 1 }

func (t *tenure) wants(n name) bool {
	return t.stake.Space == n.space && slices.Contains(t.stake.Names, n.text)
}

func (t *tenure) String() string {
	return fmt.Sprintf("%s (token %d)", t.world.Name(t.term.process), t.token)
}

// Grants is how many grants the clients have been told of.
func (c *Cluster) Grants() int { return c.judge.grants }

func (j *judge) asked(t *tenure, term *term, stake *api.Stake) {
	t.world, t.term, t.stake, t.shared, t.askedAt = j.world, term, stake, stake.Shared, j.world.Now()
	j.tenures = slices.DeleteFunc(j.tenures, func(t *tenure) bool { return t.over || t.term.over })
	j.tenures = append(j.tenures, t)
}

func (j *judge) queued(t *tenure) {
	if t.queuedAt == 0 {
		t.queuedAt = j.world.Now()
	}
}

func (j *judge) granted(t *tenure, token uint64, sinceUs int64) {
	if t.token = token; !t.valid() {
		return // it came too late to be believed
	}
	j.grants++
	j.checkExclusion(t)
	for _, text := range t.stake.Names {
		n := name{t.stake.Space, text}
		if j.names == nil {
			j.names = map[name]*history{}
		}
		if j.names[n] == nil {
			j.names[n] = &history{periods: map[int64]bool{}}
		}
		j.checkTokenOrder(t, n)
		j.checkArrivalOrder(t, n)
		if every := time.Duration(t.stake.EveryNs).Microseconds(); every != 0 {
			if j.names[n].periods[sinceUs/every] {
				j.world.Failf("%q was granted twice in one period, the second time to %v", text, t)
			}
			j.names[n].periods[sinceUs/every] = true
		}
	}
}

func (j *judge) checkExclusion(t *tenure) {
	for _, text := range t.stake.Names {
		holders := uint32(1)
		for _, other := range j.tenures {
			if other == t || !t.Held() || !other.Held() || !other.wants(name{t.stake.Space, text}) || t.stake.Upgrades == other.token {
				continue
			}
			holders++
			if (!t.shared || !other.shared) && (t.stake.Limit != other.stake.Limit || holders > t.stake.Limit) {
				j.world.Failf("exclusion: %v and %v both hold %q", other, t, text)
			}
		}
	}
}

// checkTokenOrder allows for holders that share a lock hearing of it in any order.
func (j *judge) checkTokenOrder(t *tenure, n name) {
	h := j.names[n]
	floor := h.highestExclusive
	if t.exclusive() {
		floor, h.highestExclusive = h.highest, t.token
	}
	if t.token <= floor || t.token >= 1<<53 {
		j.world.Failf("token order: %v was granted %q after token %d", t, n.text, floor)
	}
	h.highest = max(h.highest, t.token)
}

// checkArrivalOrder leaves out the waiters whose refusal may be on its way.
func (j *judge) checkArrivalOrder(t *tenure, n name) {
	if t.stake.Upgrades != 0 || n.space != api.Space_SPACE_LOCK {
		return
	}
	for _, other := range j.tenures {
		refusable := other.stake.EveryNs != 0 || other.stake.Upgrades != 0 || len(other.stake.Inside) > 0
		ahead := other.token == 0 && other.queuedAt != 0 && other.queuedAt < t.askedAt
		if ahead && !refusable && other.valid() && other.wants(n) && (t.exclusive() || other.exclusive()) {
			j.world.Failf("arrival order: %v was granted %q ahead of %v", t, n.text, other)
		}
	}
}
