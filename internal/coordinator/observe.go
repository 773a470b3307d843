package coordinator

import (
	"math"
	"slices"

	"github.com/takt/takt/api"
	"github.com/takt/takt/protocol/locks"
)

// audience is those who watch the holders of one name.
type audience struct {
	key       locks.Key
	observers []*observer
	changed   bool // whether it is in term.changed, or waits for a thaw
}

type observer struct {
	audience *audience
	index    int // in audience.observers
	notify   func(*api.Holders)
	left     bool
}

func (t *term) watch(key locks.Key, notify func(*api.Holders)) *observer {
	a := t.audiences[key]
	if a == nil {
		a = &audience{key: key}
		t.audiences[key] = a
	}
	o := &observer{audience: a, index: len(a.observers), notify: notify}
	a.observers = append(a.observers, o)
	t.requests++
	t.whenKnown(func() { t.show(key, []*observer{o}) }, key)
	return o
}

func (t *term) unwatch(o *observer) {
	a := o.audience
	o.left = true
	t.requests--
	end := len(a.observers) - 1
	last := a.observers[end]
	last.index, a.observers[o.index] = o.index, last
	a.observers = slices.Delete(a.observers, end, end+1)
	if len(a.observers) == 0 {
		delete(t.audiences, a.key)
	}
}

func (t *term) holdersChanged(r *request) {
	if len(t.audiences) == 0 {
		return
	}
	for _, key := range r.Keys {
		if a := t.audiences[key]; a != nil && !a.changed && t.recovery.frozen.covering(key) == nil {
			a.changed = true
			t.changed = append(t.changed, a)
		}
	}
}

// publish runs at the end of a step, so that a hand-off is one change and not two.
func (t *term) publish() {
	for _, a := range t.changed {
		a.changed = false
		t.show(a.key, slices.Clone(a.observers))
	}
	t.changed = nil
}

func (t *term) show(key locks.Key, observers []*observer) {
	t.announceGrants()
	holders := &api.Holders{}
	holders.Version, _ = t.tokens.next()
	for _, r := range t.holders(key, math.MaxInt) {
		holders.Holders = append(holders.Holders, t.party(r))
	}
	t.log.WhenConfirmed(func() {
		for _, o := range observers {
			if !o.left {
				o.notify(holders)
			}
		}
	})
}

// observe subscribes a stream, until it ends.
func (t *term) observe(l *lease, id uint64, observe *api.Observe) {
	c := l.client
	t.unobserve(l, id)
	why := api.CheckName(observe.Name)
	if why == nil {
		why = t.full()
	}
	if why != nil {
		t.send(c, failed(id, why))
		return
	}
	put(&l.observers, id, t.watch(locks.Key{Space: uint32(observe.Space), Name: observe.Name}, func(holders *api.Holders) {
		t.send(c, &api.Reply{Id: id, Kind: &api.Reply_Holders{Holders: holders}})
	}))
}

func (t *term) unobserve(l *lease, id uint64) {
	if o := l.observers[id]; o != nil {
		delete(l.observers, id)
		t.unwatch(o)
	}
}

// leader answers a call for the leader: at once, or when it has changed.
func (t *term) leader(c *client, request *api.LeaderRequest) {
	var (
		o       *observer
		timeout *alarm
		latest  *api.LeaderReply
	)
	wait := request.Wait.AsDuration()
	if why := t.full(); why != nil && wait > 0 {
		t.conclude(c, failed(0, why))
		return
	}
	c.abandon = func() {
		t.unwatch(o)
		t.alarms.cancel(timeout)
	}
	answerIfDue := func() {
		if latest != nil && (wait <= 0 || latest.Leader.GetToken() != request.Term) {
			c.abandon()
			t.answer(c, &api.Reply{Kind: &api.Reply_Leader{Leader: latest}})
		}
	}
	o = t.watch(leaderKey(request.Name), func(holders *api.Holders) {
		latest = &api.LeaderReply{}
		if len(holders.Holders) > 0 {
			latest.Leader = holders.Holders[0]
		}
		answerIfDue()
	})
	timeout = t.after(wait, func() {
		t.log.WhenConfirmed(func() {
			if wait = 0; t.present(c) {
				answerIfDue()
			}
		})
	})
}
