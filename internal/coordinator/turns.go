package coordinator

import "github.com/takt/takt/api"

// turns lets clients report a few at a time, so that renewals and etcd's heartbeats
// get through in between. Each report that ends makes way for the next.
type turns struct {
	line []*client
	out  int // those that have been called and have yet to report
}

// maxTurns is how many report at once. Each tick gives up on them, in case they are frozen.
const maxTurns = 16

func (t *term) awaitTurn(c *client) {
	if c.lease.inherited == nil {
		t.callOn(c)
		return
	}
	t.recovery.turns.line = append(t.recovery.turns.line, c)
	t.endTurns(0)
}

// endTurns counts n turns as over, and gives out those that are free.
func (t *term) endTurns(n int) {
	turns := &t.recovery.turns
	for turns.out = max(turns.out-n, 0); turns.out < maxTurns && len(turns.line) > 0; {
		c := turns.line[0]
		turns.line[0], turns.line = nil, turns.line[1:]
		if c.lease != nil && c.lease.inherited != nil {
			turns.out++
		}
		t.callOn(c)
	}
}

func (t *term) callOn(c *client) { t.send(c, &api.Reply{Kind: &api.Reply_Turn{Turn: &api.Nothing{}}}) }
