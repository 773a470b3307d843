package takt

import (
	"time"

	"github.com/takt/takt/internal/grant"
)

// LockOption changes a request for a lock or a leadership.
type LockOption func(*grant.Options)

// Shared asks for a lock that other shared holders may hold too. A shared request
// that arrives after an exclusive one waits behind it.
func Shared() LockOption { return func(o *grant.Options) { o.Shared = true } }

// Limit makes the lock a semaphore with at most n holders. A limit that differs
// from the current holders' is an [ErrInvalid].
func Limit(n int) LockOption { return func(o *grant.Options) { o.Limit = &n } }

// Inside declares that the outer locks, and whatever they are inside, are kept
// while this request waits. If that closes a cycle of waits, the request fails
// with [ErrDeadlock].
func Inside(outer ...*Lock) LockOption {
	return func(o *grant.Options) {
		for _, l := range outer {
			o.Inside = append(o.Inside, (*grant.Lock)(l).Handle())
		}
	}
}

// InsideToken is [Inside] for locks that another process holds, such as the
// `takt lock` that started this one.
func InsideToken(tokens ...uint64) LockOption {
	return func(o *grant.Options) { o.Inside = append(o.Inside, tokens...) }
}

// Note labels the request for whoever lists the locks.
func Note(text string) LockOption { return func(o *grant.Options) { o.Note = text } }

// MaxHold has the service evict the holder d after the grant.
func MaxHold(d time.Duration) LockOption { return func(o *grant.Options) { o.MaxHold = d } }

// Every grants the name at most once in each period of length d; other requests
// in that period fail with [ErrAlreadyRan]. Periods are counted from the Unix
// epoch, by the service's clock.
func Every(d time.Duration) LockOption { return func(o *grant.Options) { o.Every = d } }

// Grace gives the work d to stop: when the servers cannot be reached, the lock's
// context ends at least d before the lock can pass on. After an eviction the lock
// passes on only at Unlock or when the lease expires. d is at most half the TTL.
// A leader has a third of the TTL by default.
func Grace(d time.Duration) LockOption { return func(o *grant.Options) { o.Grace = &d } }

// Priority orders candidates for leadership: the highest leads next.
func Priority(n int) LockOption { return func(o *grant.Options) { o.Priority = n } }

// Preempt makes a candidate unseat a leader of lower priority.
func Preempt() LockOption { return func(o *grant.Options) { o.Preempt = true } }

// Value is published while the candidate leads; its address, for example.
func Value(text string) LockOption { return func(o *grant.Options) { o.Value = text } }
