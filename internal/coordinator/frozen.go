package coordinator

import (
	"cmp"

	"github.com/cespare/xxhash/v2"

	"github.com/takt/takt/protocol/locks"
)

// frozen is the scopes in which nothing may be granted yet. A takeover may freeze a
// million in one step, so it keeps only their digests. Two that share one wait for
// each other's claimants, which is safe.
type frozen struct {
	claimants map[digest]int32
	freezes   map[digest]*freeze // only those that somebody has asked about
}

// freeze is what waits for one scope.
type freeze struct {
	suspended map[locks.Key]bool
	then      []func()
}

type digest uint64

func (s scope) digest() digest {
	kind := uint64(s.Space) << 1
	if s.family {
		kind++
	}
	return digest(xxhash.Sum64String(s.Name) ^ kind)
}

// everything is the scope of a quarantine.
var everything = scope{family: true}

func (z *frozen) add(d digest) { put(&z.claimants, d, z.claimants[d]+1) }

// remove undoes one add. After the last, it runs what has waited.
func (z *frozen) remove(d digest) {
	if left := z.claimants[d] - 1; left > 0 {
		z.claimants[d] = left
		return
	}
	f := z.freezes[d]
	delete(z.freezes, d)
	if delete(z.claimants, d); len(z.claimants) == 0 {
		*z = frozen{} // a map keeps the room that it once needed
	}
	if f != nil {
		for _, then := range f.then {
			then()
		}
	}
}

// by is the freeze of s, or nil.
func (z *frozen) by(s scope) *freeze {
	d := s.digest()
	if z.claimants[d] > 0 && z.freezes[d] == nil {
		put(&z.freezes, d, &freeze{})
	}
	return z.freezes[d]
}

// covering is one of the freezes that cover any of keys, or nil.
func (z *frozen) covering(keys ...locks.Key) *freeze {
	if z.claimants == nil {
		return nil
	}
	for _, key := range keys {
		family, _ := familyOf(key)
		if f := cmp.Or(z.by(everything), z.by(scope{Key: key}), z.by(family)); f != nil {
			return f
		}
	}
	return nil
}
