package group

import (
	"encoding/binary"
	"errors"
	"slices"

	"github.com/takt/takt/protocol/election"
	"github.com/takt/takt/protocol/member"
	"github.com/takt/takt/protocol/multicast"
	"github.com/takt/takt/protocol/snapshot"
)

// codec encodes or decodes. Each message's layout is written once, as a walk over its
// fields, so the two directions cannot disagree. Numbers are uvarints, and strings and
// lists begin with their length.
type codec struct {
	data     []byte // so far, when encoding; still to go, when decoding
	decoding bool
	bad      bool
}

var errMalformed = errors.New("a malformed message")

func encode(buffer []byte, m *member.Message) []byte {
	c := codec{data: buffer}
	c.message(m)
	return c.data
}

// decode fills in m, which must be zero, and keeps no reference to frame.
func decode(frame []byte, m *member.Message) error {
	c := codec{data: frame, decoding: true}
	if c.message(m); c.bad || len(c.data) > 0 {
		return errMalformed
	}
	return nil
}

func (c *codec) message(m *member.Message) {
	number(c, &m.Kind)
	number(c, &m.View)
	switch m.Kind {
	case member.Lock:
		number(c, &m.Lock.Kind)
		text(c, &m.Lock.Name)
		number(c, &m.Lock.Time)
		number(c, &m.Lock.Clock)
		number(c, &m.Lock.Fence)
		number(c, &m.Lock.Origin)
	case member.Cast:
		c.cast(&m.Cast)
	case member.Time:
		c.time(&m.Time)
	case member.Coordinate, member.Elect, member.Daemon:
		text(c, &pointee(c, &m.Ballot).Name)
		c.election(&m.Ballot.Message)
	case member.State:
		number(c, &m.Bytes)
		c.bytes(&m.Cast.Payload.Data)
	case member.Roster:
		c.peers(&m.Roster)
	case member.Reported:
		c.report(pointee(c, &m.Report))
	case member.Credit:
		number(c, &m.Life)
		number(c, &m.Bytes)
	case member.Ready, member.Ping:
	default:
		c.bad = true
	}
}

func (c *codec) cast(m *multicast.Message[member.Payload]) {
	number(c, &m.Kind)
	number(c, &m.Sender)
	number(c, &m.Seq)
	number(c, &m.Stable)
	number(c, &m.Time)
	for i := range list(c, &m.Vector, maxMembers) {
		number(c, &m.Vector[i])
	}
	p := &m.Payload
	c.bytes(&p.Data)
	number(c, &p.Time)
	if !optional(c, &p.Snapshot) {
		return
	}
	number(c, &p.Snapshot.ID.Initiator)
	number(c, &p.Snapshot.ID.Number)
	if optional(c, &p.Snapshot.Part) {
		c.part(p.Snapshot.Part)
	}
}

func (c *codec) part(p *snapshot.Part[[]byte, []byte]) {
	c.bytes(&p.State)
	c.flag(&p.Spoiled)
	for i := range list(c, &p.InFlight, len(c.data)/2) {
		number(c, &p.InFlight[i].From)
		c.bytes(&p.InFlight[i].Payload)
	}
}

func (c *codec) election(m *election.Message) {
	text(c, &m.Kind)
	c.flag(&m.Rank.Seated)
	number(c, &m.Rank.Priority)
	number(c, &m.Rank.ID)
	for i := range list(c, &m.Visited, maxMembers) {
		number(c, &m.Visited[i])
	}
	number(c, &m.Round.Origin)
	number(c, &m.Round.Started)
	number(c, &m.Round.Number)
	number(c, &m.Number)
	number(c, &m.Term)
	number(c, &m.Sent)
}

func (c *codec) report(r *member.Report) {
	number(c, &r.Proposal.Version)
	c.peers(&r.Proposal.Peers)
	number(c, &r.Proposal.Wall)
	number(c, &r.Base)
	number(c, &r.Number)
	number(c, &r.Floor)
	for i := range list(c, &r.Held, len(c.data)/2) {
		text(c, &r.Held[i])
	}
	for i := range list(c, &r.Relayed, len(c.data)/9) {
		c.cast(&r.Relayed[i])
	}
	number(c, &r.Priority)
	c.flag(&r.Gives)
	c.flag(&r.Needs)
}

func (c *codec) peers(peers *[]member.Peer) {
	for i := range list(c, peers, maxMembers) {
		p := &(*peers)[i]
		number(c, &p.ID)
		number(c, &p.Life)
		c.flag(&p.Left)
		text(c, &p.Addr)
	}
}

func number[N ~int | ~int64 | ~uint8 | ~uint64](c *codec, n *N) {
	if !c.decoding {
		c.data = binary.AppendUvarint(c.data, uint64(*n))
	} else if v, size := binary.Uvarint(c.data); size > 0 {
		*n, c.data = N(v), c.data[size:]
	} else {
		c.bad, c.data = true, nil
	}
}

func (c *codec) flag(b *bool) {
	n := 0
	if *b {
		n = 1
	}
	if number(c, &n); c.decoding {
		*b = n != 0
	}
}

// length walks the length of something. When decoding, one over limit is an error.
func (c *codec) length(n, limit int) int {
	if number(c, &n); c.decoding && (n < 0 || n > min(limit, len(c.data))) {
		c.bad, c.data = true, nil
		return 0
	}
	return n
}

func text[S ~string](c *codec, s *S) {
	if n := c.length(len(*s), len(c.data)); c.decoding {
		*s, c.data = S(c.data[:n]), c.data[n:]
	} else {
		c.data = append(c.data, *s...)
	}
}

func (c *codec) bytes(b *[]byte) {
	if n := c.length(len(*b), len(c.data)); !c.decoding {
		c.data = append(c.data, *b...)
	} else if n > 0 {
		*b, c.data = slices.Clone(c.data[:n]), c.data[n:]
	}
}

// list walks the length of a slice, whose elements the caller then walks. limit is how
// many there can be, so that a false length cannot claim much memory.
func list[S ~[]E, E any](c *codec, s *S, limit int) int {
	n := c.length(len(*s), limit)
	if c.decoding && n > 0 {
		*s = make(S, n)
	}
	return n
}

func pointee[T any](c *codec, p **T) *T {
	if c.decoding {
		*p = new(T)
	}
	return *p
}

// optional walks whether a pointer is set, and reports that.
func optional[T any](c *codec, p **T) bool {
	present := *p != nil
	if c.flag(&present); present {
		pointee(c, p)
	}
	return present
}
