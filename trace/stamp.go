package trace

import (
	"math"
	"strconv"
	"strings"
)

// Header is the HTTP header, and the gRPC metadata key, that carries a stamp:
//
//	Takt-Trace: web=4,api=7;1093
//
// That is the sender's clock, with its own entry first, and then its [Position] if it has one.
const Header = "Takt-Trace"

// MaxStamp is the length of the longest stamp. It leaves room in the 4 KiB that
// proxies commonly allow for a reply's headers, and holds about 120 hosts with
// names of 12 characters.
const MaxStamp = 3000

// The most bytes that the parts of a stamp can take.
const positionWidth = len(";18446744073709551615")

func entryWidth(host string) int { return len(host) + len("=2147483647,") }

func appendStamp(b []byte, clock []count, position uint64) []byte {
	for i, c := range clock {
		if i > 0 {
			b = append(b, ',')
		}
		b = strconv.AppendUint(append(append(b, c.host...), '='), c.n, 10)
	}
	if position > 0 {
		b = strconv.AppendUint(append(b, ';'), position, 10)
	}
	return b
}

// parseStamp appends a stamp's entries to clock. Stamps come from the network,
// and it accepts only what can go into a log as it is.
func parseStamp(clock []count, stamp string) (_ []count, position uint64, ok bool) {
	if len(stamp) > MaxStamp {
		return clock, 0, false
	}
	entries, tail, hasPosition := strings.Cut(stamp, ";")
	for entry := range strings.SplitSeq(entries, ",") {
		host, number, _ := strings.Cut(entry, "=")
		n, err := strconv.ParseUint(number, 10, 64)
		if err != nil || n == 0 || n > math.MaxInt32 || !isHostName(host) {
			return clock, 0, false
		}
		clock = append(clock, count{host, n})
	}
	if hasPosition {
		var err error
		if position, err = strconv.ParseUint(tail, 10, 64); err != nil {
			return clock, 0, false
		}
	}
	return clock, position, true
}

func isHostName(name string) bool {
	for i := range len(name) {
		if !hostByte(name[i]) {
			return false
		}
	}
	return name != "" && len(name) <= maxHostName
}

// Sender returns the name of the host that made a stamp, or "" if it gives none.
func Sender(stamp string) string {
	if host, _, ok := strings.Cut(stamp, "="); ok && isHostName(host) {
		return host
	}
	return ""
}
