// Package protocol is the contract between a distributed algorithm and
// whatever runs it.
//
// An algorithm is a [Machine]: a deterministic state machine with no
// goroutines, I/O, wall clock, global randomness or dependence on map order.
// A host gives it one input at a time and performs the effects that it asks
// of its [Env]. The simulator and the network are both hosts, so the code that
// is checked is the code that ships.
//
// Local operations, such as acquiring a lock, are plain methods that take an
// Env. Their results leave as data, through an [Output], and never through
// stored callbacks, so that states can be compared.
package protocol

import "time"

// ID names a process. What a number stands for is the host's business.
type ID int

// Machine is one process of a protocol whose messages have type M.
type Machine[M any] interface {
	// Receive handles one message. A timer arrives with from == env.Self().
	Receive(env Env[M], from ID, m M)
}

// Env is all that a machine may do to the world. It is valid only during the
// call that it was passed to.
type Env[M any] interface {
	// Self is this process.
	Self() ID
	// Send sends m, which nobody may change afterwards. It never blocks, and a
	// message to oneself arrives after the current step.
	Send(to ID, m M)
	// After delivers m to this process once its clock has advanced by d. A timer
	// cannot be cancelled: a machine ignores one that it no longer wants.
	After(d time.Duration, m M)
	// Now reads this process's clock. It never runs backwards, but its origin is
	// arbitrary and its rate may differ from that of any other.
	Now() time.Duration
}

// Child is the Env that a parent machine hands to a machine that it holds as
// a field. wrap turns the child's messages into the parent's; the parent
// unwraps them in its own Receive.
func Child[P, C any](parent Env[P], wrap func(C) P) Env[C] {
	return &child[P, C]{parent, wrap}
}

type child[P, C any] struct {
	Env[P]
	wrap func(C) P
}

func (c *child[P, C]) Send(to ID, m C)            { c.Env.Send(to, c.wrap(m)) }
func (c *child[P, C]) After(d time.Duration, m C) { c.Env.After(d, c.wrap(m)) }
