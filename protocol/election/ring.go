package election

import (
	"slices"

	"github.com/takt/takt/protocol"
)

// ringHop is a message on its way to the next process that is alive.
type ringHop struct {
	to      protocol.ID
	message Message
}

// lap is one of the two trips that an election makes round the ring.
type lap struct {
	origin protocol.ID
	kind   Kind
}

// startRing sends a message round twice: to collect the living, and then to
// announce the best of them.
func (e *Machine) startRing(env Env) {
	e.await(env, yielding, 2*len(e.config.Members)+1)
	e.onRing(env, Message{Kind: Collect, Rank: e.rank, Round: Round{e.rank.ID, e.config.Started, e.round}})
}

func (e *Machine) onRing(env Env, m Message) {
	if slices.Contains(m.Visited, e.rank.ID) { // it has been all the way round
		if m.Kind == Collect {
			e.onRing(env, Message{Kind: Announce, Rank: m.Rank, Round: m.Round})
		}
		return
	}
	// A late acknowledgement forks a message. If both copies went on, they could double
	// at every hop.
	this := lap{m.Round.Origin, m.Kind}
	if last := e.laps[this]; last.Started == m.Round.Started && last.Number >= m.Round.Number {
		return
	}
	e.laps[this] = m.Round
	if m.Kind == Announce {
		e.onWinner(env, m.Rank)
	} else if e.standing(env) && e.rank.beats(m.Rank) {
		m.Rank = e.rank
	}
	m.Visited = append(slices.Clip(m.Visited), e.rank.ID)
	e.passBeyond(env, e.rank.ID, m)
}

func (e *Machine) passBeyond(env Env, id protocol.ID, m Message) {
	members := e.config.Members
	next := members[(slices.Index(members, id)+1)%len(members)]
	if next == e.rank.ID {
		e.onRing(env, m)
		return
	}
	e.sent++
	m.Number = e.sent
	env.Send(next, m)
	if e.config.Timeout > 0 {
		if e.hops == nil {
			e.hops = map[int]ringHop{}
		}
		e.hops[m.Number] = ringHop{next, m}
		env.After(e.config.Timeout, Message{Kind: hopDeadline, Number: m.Number})
	}
}

func (e *Machine) skipDead(env Env, number int) {
	if hop, unacknowledged := e.hops[number]; unacknowledged {
		delete(e.hops, number)
		e.passBeyond(env, hop.to, hop.message)
	}
}
