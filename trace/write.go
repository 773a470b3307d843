package trace

import (
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// Pattern matches an event in the logs that this package writes:
//
//	2027-01-04T10:00:00.000125Z from=web:4 api {"api":7,"web":4}
//	receive GET /cart from web
//
// GoVector's pattern matches it too. The from part names the sending of the
// message that the event receives.
const Pattern = `(?<date>\S+) (?:from=(?<from>\S+) )?(?<host>\S+) (?<clock>{.*})\n(?<event>.*)`

// ShiViz takes a file's first line as its pattern and the second as its delimiter.
const logHeader = Pattern + "\n\n"

// count is a clock entry, or the name of an event, whose host has been through hostName.
type count struct {
	host string
	n    uint64
}

func appendEvent(b []byte, at time.Time, from count, host string, clock []count, text string) []byte {
	b = appendTime(b, at)
	if from.n > 0 {
		b = append(append(append(b, " from="...), from.host...), ':')
		b = strconv.AppendUint(b, from.n, 10)
	}
	b = append(append(append(b, ' '), host...), " {"...)
	for _, c := range clock {
		b = append(append(append(b, '"'), c.host...), `":`...)
		b = append(strconv.AppendUint(b, c.n, 10), ',')
	}
	b[len(b)-1] = '}'
	if strings.TrimSpace(text) == "" {
		text = `"` + text + `"` // ShiViz trims a log, and would lose a blank last event
	}
	return append(appendLine(append(b, '\n'), text), '\n')
}

// appendTime writes microseconds at a fixed width. The standard library has a
// fast path for plain RFC 3339 only, so the fraction is added here.
func appendTime(b []byte, t time.Time) []byte {
	if t.IsZero() {
		return append(b, noTime...)
	}
	b = t.UTC().AppendFormat(b, time.RFC3339)
	zone := len(b) - 1
	b = strconv.AppendInt(b[:zone], int64(1e6+t.Nanosecond()/1e3), 10)
	b[zone] = '.'
	return append(b, 'Z')
}

const noTime = "-"

// OneLine returns text with Go escapes in place of whatever could end a line,
// steer a terminal or reorder the text around it.
func OneLine(text string) string { return string(appendLine(nil, text)) }

func appendLine(b []byte, text string) []byte {
	plain := 0
	for plain < len(text) && text[plain] >= ' ' && text[plain] <= '~' {
		plain++
	}
	b = append(b, text[:plain]...)
	for _, r := range text[plain:] {
		if unicode.IsControl(r) || r == '\ufeff' || r > unicode.MaxLatin1 && unicode.In(r, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			quoted := strconv.QuoteRuneToASCII(r)
			b = append(b, quoted[1:len(quoted)-1]...)
		} else {
			b = utf8.AppendRune(b, r)
		}
	}
	return b
}

const maxHostName = 128

// hostName returns a name that needs no quoting in a log, in JSON or in a header.
func hostName(name string) string {
	var b []byte
	for _, c := range []byte(name) {
		switch {
		case hostByte(c):
			b = append(b, c)
		case c == ' ':
			b = append(b, '_')
		default:
			b = fmt.Appendf(b, "%%%02X", c)
		}
	}
	if len(b) == 0 || len(b) > maxHostName {
		b = fmt.Appendf(b[:min(len(b), maxHostName-9)], "~%08x", crc32.ChecksumIEEE(b))
	}
	return string(b)
}

func hostByte(c byte) bool {
	return 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || 'A' <= c && c <= 'Z' || strings.IndexByte("-._:/@#%+~[]()", c) >= 0
}
