package election

import "github.com/takt/takt/protocol"

// startBully asks everyone who may be better. If none answers, this process wins.
func (e *Machine) startBully(env Env) {
	asked := false
	for _, id := range e.config.Members {
		better := Rank{Priority: e.config.Priorities[id], ID: id}.beats(e.rank)
		if id != e.rank.ID && (better || e.config.Voluntary) {
			env.Send(id, Message{Kind: Election, Rank: e.rank})
			asked = true
		}
	}
	if asked {
		e.await(env, asking, 1)
	} else {
		e.winBully(env)
	}
}

// onElection silences a lesser candidate and takes the election over.
func (e *Machine) onElection(env Env, from protocol.ID, theirs Rank) {
	if e.standing(env) && e.rank.beats(theirs) {
		env.Send(from, Message{Kind: Answer})
		e.assert(env, from)
	}
}

func (e *Machine) winBully(env Env) {
	e.tellOthers(env, Message{Kind: Coordinator, Rank: e.rank})
	e.follow(env, e.rank.ID)
}
