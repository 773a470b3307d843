package coordinator

import (
	"strings"
	"time"

	"github.com/takt/takt/api"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/protocol/locks"
)

// A claim is the journal's note that a lease may hold or await a name. While it
// stands, the lease locks and unlocks that name with no write, and a successor
// grants the name only once the lease has reported or expired.
type claim struct {
	scope
	lease     *lease
	at        journal.Position // of its entry
	users     int              // the requests that it covers
	idleSince time.Duration
	queued    bool // whether it is in term.idleClaims
}

// scope is a name, or all the names of a family.
type scope struct {
	locks.Key
	family bool
}

type idleClaim struct {
	claim *claim
	due   time.Duration
}

const (
	// MaxClaimTTL is the longest lease that gets claims, and so the longest that a dead
	// client can hold up a name that it does not hold.
	MaxClaimTTL = 30 * time.Second
	// ClaimIdle is how long a claim outlasts its last request.
	ClaimIdle = 3 * time.Second
	// A lease with claims on this many names of one family claims the family instead.
	familyAfter = 16
)

func (l *lease) mayClaim() bool { return !l.Plain && l.ttl() <= MaxClaimTTL }

// familyOf is what comes before a name's first digit, back to a slash if there is one:
// "order/" for "order/7f3a" and "order/new", "job-" for "job-17". "backup" has none.
func familyOf(key locks.Key) (scope, bool) {
	prefix := key.Name
	digit := strings.IndexAny(prefix, "0123456789")
	if digit >= 0 {
		prefix = prefix[:digit]
	}
	if slash := strings.LastIndexByte(prefix, '/'); slash > 0 {
		prefix = prefix[:slash+1]
	} else if digit <= 0 {
		return scope{}, false
	}
	return scope{locks.Key{Space: key.Space, Name: prefix}, true}, true
}

// covering is l's claim on key or on its family, or nil.
func (l *lease) covering(key locks.Key) *claim {
	if c := l.claims[scope{Key: key}]; c != nil {
		return c
	}
	if family, ok := familyOf(key); ok {
		return l.claims[family]
	}
	return nil
}

// claimFor covers each of r's names with a claim, if its lease may have them.
func (t *term) claimFor(r *request) {
	l := r.lease
	if !l.mayClaim() {
		return
	}
	for _, key := range r.Keys {
		c := t.claim(l, key)
		c.users++
		r.claimed, r.due = true, max(r.due, c.at)
	}
}

// foresee lets a new lease's first claims share the write that opens it.
func (t *term) foresee(l *lease, stake *api.Stake) {
	if !l.mayClaim() || l.inherited != nil || stake.Check() != nil || t.full() != nil {
		return
	}
	for _, name := range stake.Names {
		t.noteIdle(t.claim(l, locks.Key{Space: uint32(stake.Space), Name: name}))
	}
}

// claim is l's claim that covers key, which it journals if there is none.
func (t *term) claim(l *lease, key locks.Key) *claim {
	if c := l.covering(key); c != nil {
		return c
	}
	s := scope{Key: key}
	if family, ok := familyOf(key); ok && l.siblings[family] >= familyAfter {
		s = family
	}
	c := l.addClaim(s)
	c.at = t.log.Append(&api.Entry{Lease: l.Id, Kind: &api.Entry_Claim{Claim: s.proto()}})
	return c
}

func (l *lease) addClaim(s scope) *claim {
	c := &claim{scope: s, lease: l}
	put(&l.claims, s, c)
	l.countSibling(s, +1)
	return c
}

func (l *lease) countSibling(s scope, change int) {
	if family, ok := familyOf(s.Key); ok && !s.family {
		if put(&l.siblings, family, l.siblings[family]+change); l.siblings[family] == 0 {
			delete(l.siblings, family)
		}
	}
}

// unclaim finds the claims that claimFor did: they have not lapsed, and a name that is
// covered gets no second claim.
func (t *term) unclaim(r *request) {
	if !r.claimed {
		return
	}
	for _, key := range r.Keys {
		c := r.lease.covering(key)
		c.users--
		t.noteIdle(c)
	}
}

func (t *term) noteIdle(c *claim) {
	if c.idleSince = t.now(); c.users == 0 && !c.queued && !c.lease.expired {
		c.queued = true
		t.idleClaims = append(t.idleClaims, idleClaim{c, c.idleSince + ClaimIdle})
	}
}

func (t *term) lapseIdleClaims() {
	for len(t.idleClaims) > 0 && t.idleClaims[0].due <= t.now() {
		c := t.idleClaims[0].claim
		t.idleClaims[0], t.idleClaims = idleClaim{}, t.idleClaims[1:]
		switch l := c.lease; {
		case l.expired:
		case c.users > 0:
			c.queued = false
		case l.inherited != nil: // the rest of its report may need the claim
			t.idleClaims = append(t.idleClaims, idleClaim{c, t.now() + ClaimIdle})
		case t.now() < c.idleSince+ClaimIdle:
			t.idleClaims = append(t.idleClaims, idleClaim{c, c.idleSince + ClaimIdle})
		default:
			// From here on, a request for the name has to journal a new claim, behind this lapse.
			delete(l.claims, c.scope)
			l.countSibling(c.scope, -1)
			t.log.Append(&api.Entry{Lease: l.Id, Kind: &api.Entry_Lapse{Lapse: c.proto()}})
		}
	}
}

func (s scope) proto() *api.Claim {
	return &api.Claim{Space: api.Space(s.Space), Name: s.Name, Family: s.family}
}

func scopeOf(c journal.Claim) scope { return scope{locks.Key{Space: c.Space, Name: c.Name}, c.Family} }
