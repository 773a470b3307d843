package simcluster

import (
	"fmt"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/lease"
)

// Worker uses locks of every kind, at random and for ever.
type Worker struct {
	Name string
	// Grants counts the locks that it has been given.
	Grants int

	cluster *Cluster
	client  *Client
	ttl     time.Duration
	fresh   int
}

const runPeriod = 700 * time.Millisecond

// AddWorker starts a Worker on a Go client. Periodic locks need wall clocks that agree.
func (c *Cluster) AddWorker(name string, ttl time.Duration, periodic bool) *Worker {
	w := &Worker{Name: name, cluster: c, client: c.AddClient(name, ttl, c.pickName()), ttl: ttl}
	var next func()
	next = func() {
		pause := c.Between(0, 100*time.Millisecond)
		if c.Chance(0.02) {
			pause = c.Between(2*time.Second, 4*time.Second) // about as long as a claim lasts
		}
		w.client.Do(pause, func(lease.Env) { w.use(w.pick(periodic), 2, next) })
	}
	w.client.OnBoot = func() {
		var term uint64
		w.client.Observe(api.Space_SPACE_LEADER, "election", func(holders *api.Holders) {
			for _, leader := range holders.Holders {
				if leader.Token < term || len(holders.Holders) > 1 {
					c.Failf("%s saw the leaders %v after term %d", name, holders.Holders, term)
				}
				term = leader.Token
			}
		})
		next()
	}
	w.client.OnBoot()
	return w
}

func (c *Cluster) pickName() string { return string(rune('x' + c.Rand.IntN(3))) }

func (w *Worker) pick(periodic bool) *api.Stake {
	c := w.cluster
	stake := &api.Stake{Names: []string{c.pickName()}, Try: c.Chance(0.15)}
	switch c.Rand.IntN(12) {
	case 0, 1, 2:
		stake.Shared = true
	case 3:
		stake.Names = api.Distinct([]string{c.pickName(), c.pickName(), c.pickName()})
	case 4:
		stake.Names, stake.Limit = []string{"pool"}, 2
	case 5, 6:
		stake = &api.Stake{Space: api.Space_SPACE_LEADER, Names: []string{"election"}, Priority: c.Rand.Int32N(3), Preempt: c.Chance(0.3), Value: w.Name}
	case 7:
		// Enough numbered names for a claim on their family.
		stake.Names = nil
		for range 6 {
			w.fresh++
			stake.Names = append(stake.Names, fmt.Sprint("job/", w.fresh%40))
		}
		stake.Names = api.Distinct(stake.Names)
	case 8:
		stake.MaxHoldNs = int64(c.Between(1, 100*time.Millisecond))
	case 9:
		if periodic {
			stake.Names, stake.EveryNs = []string{"cron"}, int64(runPeriod)
		}
	}
	return stake
}

// use asks for a lock, does something with it, gives it back and calls done.
func (w *Worker) use(stake *api.Stake, depth int, done func()) {
	c := w.cluster
	var grace time.Duration
	if c.Chance(0.3) && stake.Upgrades == 0 {
		grace = min(w.ttl/3, time.Second)
	}
	h := w.client.Acquire(stake, grace)
	finished := false
	finish := func() {
		if !finished {
			finished = true
			h.Release()
			done()
		}
	}
	if c.Chance(0.1) {
		w.client.Do(c.Between(0, 3*time.Millisecond), func(lease.Env) {
			if h.Token == 0 {
				finish()
			}
		})
	}
	h.OnEvent = func(event lease.Event[*Hold]) {
		switch {
		case event.Kind == lease.Refused:
			finish()
		case event.Kind == lease.Lost:
			w.cluster.judge.loseUpgrades(&h.tenure)
		case !finished:
			w.Grants++
			w.whileHolding(h, stake, depth, finish)
		}
	}
}

func (w *Worker) whileHolding(h *Hold, stake *api.Stake, depth int, finish func()) {
	c := w.cluster
	work := func() {
		span := c.Between(0, 60*time.Millisecond)
		if c.Chance(0.03) {
			span = c.Between(0, 4*time.Second)
		}
		w.client.Do(span, func(lease.Env) { finish() })
	}
	plain := stake.Space == api.Space_SPACE_LOCK && stake.Limit == 0 && stake.Upgrades == 0
	switch {
	case !plain || depth == 0 || c.Chance(0.6):
		work()
	case c.Chance(0.4):
		w.use(&api.Stake{Names: []string{c.pickName()}, Inside: []uint64{h.Token}}, depth-1, work)
	case stake.Shared:
		w.use(&api.Stake{Names: stake.Names, Upgrades: h.Token}, 0, work)
	default:
		h.Downgrade()
		work()
	}
}

// loseUpgrades ends the upgrades of a lock with it: to its user they are one Lock.
func (j *judge) loseUpgrades(base *tenure) {
	for _, t := range j.tenures {
		t.over = t.over || t.stake.Upgrades == base.token
	}
}

// addPlainWorker starts a Worker that makes unary calls, and sometimes evicts a holder
// or asks for a handover.
func (c *Cluster) addPlainWorker(name string, ttl time.Duration) *Worker {
	w, caller := &Worker{Name: name, cluster: c}, c.AddCaller(name)
	var next func()
	use := func(h *PlainHold) {
		if h.Token == 0 {
			next()
			return
		}
		w.Grants++
		span := c.Between(0, 60*time.Millisecond)
		if c.Chance(0.05) {
			span = c.Between(0, 2*ttl)
			c.After(c.Between(0, span), h.Renew)
		}
		c.After(span, func() { h.Unlock(next) })
	}
	next = func() {
		c.After(c.Between(0, 200*time.Millisecond), func() {
			if s := c.Servers[c.Rand.IntN(len(c.Servers))]; c.Chance(0.5) {
				request := &api.Request{Kind: &api.Request_Evict{Evict: &api.EvictRequest{Name: c.pickName()}}}
				if heir := c.Clients[c.Rand.IntN(len(c.Clients))]; c.Chance(0.5) {
					request.Kind = &api.Request_Handover{Handover: &api.HandoverRequest{Name: "election", To: c.Name(heir.ID)}}
				}
				caller.CallOnce(s, request, opTimeout, func(*api.Reply, time.Duration) {})
			}
			stake := &api.Stake{Names: []string{c.pickName()}, Shared: c.Chance(0.3), Try: c.Chance(0.2)}
			caller.Lock(stake, ttl, c.Between(0, 2*time.Second), use)
		})
	}
	next()
	return w
}
