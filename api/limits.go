package api

import (
	"slices"
	"time"
	"unicode/utf8"
)

// Limits on what a client may ask for.
const (
	MaxNameBytes  = 1024
	MaxNoteBytes  = 1024
	MaxValueBytes = 4096
	MaxNames      = 4096      // in one request,
	MaxNamesBytes = 256 << 10 // and their total length
	MaxInside     = 256
	MaxLimit      = 1 << 20
	MaxTxns       = 20_000 // that run at once

	MinTTL     = 500 * time.Millisecond
	DefaultTTL = 10 * time.Second
	MinEvery   = time.Millisecond

	// MaxMessageBytes bounds a gRPC message or a JSON body that a server accepts.
	MaxMessageBytes = 4 << 20
	chunkBytes      = 256 << 10
)

// Trusted is how many nanoseconds of d, by a server's clock, a client may count on by its
// own. The promises hold while the two rates differ by no more than this 2%.
func Trusted(d time.Duration) int64 { return int64(d - d/50) }

// Flow-control settings for both ends of a stream. Fixed windows spare gRPC its
// bandwidth probes, which would double the packets of a busy lock.
const (
	StreamWindow     = 1 << 20
	ConnectionWindow = 4 << 20
)

// RelayHeader is the stream metadata with which a client that cannot reach the
// coordinator asks a standby to pass the stream on.
const RelayHeader = "takt-relay"

// CheckName says what is wrong with the name of a lock, if anything.
func CheckName(name string) *Failure {
	if name == "" {
		return Invalid("the name is empty")
	}
	return checkText("name", name, MaxNameBytes)
}

func checkText(what, text string, limit int) *Failure {
	switch {
	case len(text) > limit:
		return Invalid("the %s is %d bytes long; the limit is %d", what, len(text), limit)
	case !utf8.ValidString(text):
		return Invalid("the %s %q is not UTF-8", what, text)
	}
	return nil
}

// Distinct returns names in the form that a Stake wants: sorted, with no repeats.
func Distinct(names []string) []string { return slices.Compact(slices.Sorted(slices.Values(names))) }

// Check says what is wrong with a request for a lock, if anything.
func (s *Stake) Check() *Failure {
	size := 0
	for i, name := range s.GetNames() {
		if f := CheckName(name); f != nil {
			return f
		}
		if i > 0 && name <= s.Names[i-1] {
			return Invalid("the names are not sorted and distinct")
		}
		size += len(name)
	}
	switch {
	case size == 0:
		return Invalid("no name was given")
	case len(s.Names) > MaxNames || size > MaxNamesBytes:
		return Invalid("%d names of %d bytes in one request; the limits are %d and %d", len(s.Names), size, MaxNames, MaxNamesBytes)
	case len(s.unknownFields) > 0: // they would go into the journal, whatever their size
		return Invalid("the request has an option that this server does not know; is it older than the client?")
	case s.Space < Space_SPACE_LOCK || s.Space > Space_SPACE_GROUP:
		return Invalid("unknown name space %d", s.Space)
	case s.Shared && s.Limit != 0:
		return Invalid("a lock cannot be both shared and limited")
	case s.Limit > MaxLimit:
		return Invalid("a limit of %d; the most is %d", s.Limit, MaxLimit)
	case len(s.Inside) > MaxInside:
		return Invalid("inside %d locks; the most is %d", len(s.Inside), MaxInside)
	case s.MaxHoldNs < 0:
		return Invalid("the maximum hold time is negative")
	case s.EveryNs != 0 && s.EveryNs < int64(MinEvery):
		return Invalid("a period of %v; the shortest is %v", time.Duration(s.EveryNs), MinEvery)
	case s.Upgrades != 0 && (s.Shared || s.Limit != 0 || s.EveryNs != 0):
		return Invalid("an upgrade is exclusive, and has no limit or period")
	case s.Space != Space_SPACE_LEADER && (s.Priority != 0 || s.Preempt):
		return Invalid("priority and pre-emption are for leaders; locks are granted in arrival order")
	case s.Space == Space_SPACE_LEADER && (len(s.Names) > 1 || s.Shared || s.Limit != 0 || s.EveryNs != 0 || len(s.Inside) > 0):
		return Invalid("a leadership has one name, is not shared, limited or periodic, and is inside no lock")
	}
	if f := checkText("note", s.Note, MaxNoteBytes); f != nil {
		return f
	}
	return checkText("value", s.Value, MaxValueBytes)
}

// Check says what is wrong with a new lease, if anything.
func (l *Lease) Check(maxTTL time.Duration) *Failure {
	switch ttl := time.Duration(l.GetTtlNs()); {
	case ttl < MinTTL:
		return Invalid("a TTL of %v; the shortest is %v", ttl, MinTTL)
	case ttl > maxTTL:
		return Invalid("a TTL of %v; the longest is %v (the server's --max-ttl)", ttl, maxTTL)
	}
	return checkText("host name", l.Host, MaxNoteBytes)
}
