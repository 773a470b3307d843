package trace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Format says how to read logs. The zero value reads those of this package and
// of GoVector, ShiViz's default layout, and any file that starts with its own
// pattern. Expressions are written as in JavaScript or Go, and ^ and $ match at each line.
type Format struct {
	// Pattern matches one event, which may span lines. It needs the named groups
	// host and clock. Group event is the text; date, time or timestamp is the wall
	// clock; from, as HOST:N, is the sending of a message that the event receives.
	Pattern string
	// Delimiter matches what separates executions. Its group trace names the next.
	Delimiter string
	// Message finds a message's identity in the text of events: its group id, or
	// else the whole match. The first event to mention an identity sends the
	// message, and the first on each other host that knows of that receives it.
	Message string
	// TimeLayout is the layout of wall-clock stamps, as for [time.Parse]. Numbers
	// and the usual spellings need none.
	TimeLayout string
	// Partial allows logs that are missing or cut short, as when they are copied
	// from running processes. What clocks say of the missing events is dropped.
	Partial bool
}

// ErrFormat is wrapped by errors that lie in a [Format] and not in a log.
var ErrFormat = errors.New("bad format")

const (
	goVectorPattern   = `^[ \t]*(?:(?<timestamp>\d+) )?(?<host>\S+) (?<clock>{.*})\n(?<event>.*)`
	shiVizPattern     = `(?<event>.*)\n[ \t]*(?<host>\S+) (?<clock>{.*})`
	goVectorDelimiter = `^=== (?<trace>Execution #.*) ===[ \t]*$`
)

var (
	clockLine   = lazily(`^(\d+ )?\S+ \{.*\}$`)
	ownLine     = lazily(`^\d{4}-\S+Z (from=\S+ )?\S+ \{.*\}$`)
	patternLine = lazily(`\(\?P?<clock>`)
)

// dialect is how one file is read.
type dialect struct {
	header    string      // the line that gives the file's pattern, if it has one
	skip      int         // the length of what comes before the log proper
	pattern   *expression // never nil
	delimiter *expression
	source    string // of pattern
}

// dialect settles what the format leaves open, by looking at a file's text.
func (f Format) dialect(text string) (d dialect, err error) {
	body := strings.TrimLeft(text, " \t\n")
	first, rest, _ := strings.Cut(body, "\n")
	if patternLine().MatchString(first) {
		d.header, d.skip = strings.TrimSpace(first), len(text)-len(rest)
	}
	d.source = cmp.Or(f.Pattern, d.header)
	delimiter := f.Delimiter
	if d.source == "" {
		d.source = guessPattern(body)
		if delimiter == "" && d.source != Pattern && strings.Contains(text, "=== Execution #") {
			delimiter = goVectorDelimiter
		}
	}
	if d.pattern, err = compilePattern(d.source); err != nil {
		return d, err
	}
	// After a pattern comes a delimiter or a blank line, unless that was forgotten.
	if second, _, _ := strings.Cut(rest, "\n"); d.header != "" && d.header != Pattern && strings.TrimSpace(second) != "" && !d.pattern.startsOnFirstLine(rest) {
		d.skip = skipLines(text, d.skip, 1)
		delimiter = cmp.Or(delimiter, "^"+strings.TrimSpace(second)+`[ \t]*$`)
	}
	if delimiter != "" {
		if d.delimiter, err = compile(delimiter); err != nil {
			return d, fmt.Errorf("the delimiter is not a regular expression: %w", err)
		}
	}
	return d, nil
}

// check finds the faults of a format before any file is read.
func (f Format) check() error {
	if f.Pattern != "" {
		if _, err := compilePattern(f.Pattern); err != nil {
			return fmt.Errorf("%w: %w", ErrFormat, err)
		}
	}
	for _, source := range []string{f.Delimiter, f.Message} {
		if _, err := compile(source); err != nil {
			return fmt.Errorf("%w: %w", ErrFormat, err)
		}
	}
	return nil
}

func compilePattern(source string) (*expression, error) {
	e, err := compile(source)
	if err != nil {
		return nil, fmt.Errorf("the pattern is not a regular expression: %w", err)
	}
	for _, name := range []string{"host", "clock"} {
		if !slices.Contains(e.names, name) {
			return nil, fmt.Errorf(`the pattern has no group (?<%s>...): a usual one is (?<host>\S*) (?<clock>{.*})\n(?<event>.*)`, name)
		}
	}
	return e, nil
}

func (e *expression) startsOnFirstLine(text string) (found bool) {
	// An error will be met again when the text is read.
	_ = e.each(text[:skipLines(text, 0, maxEventLines)], func(m match) bool {
		found = m.start < strings.IndexByte(text, '\n')
		return false
	})
	return found
}

// guessPattern chooses among the layouts in which an event is a line of text
// and a line with its clock, by which of the two ends the log.
func guessPattern(text string) string {
	text = strings.TrimSpace(text)
	for line := range strings.Lines(text[:skipLines(text, 0, 20)]) {
		if ownLine().MatchString(strings.TrimSpace(line)) {
			return Pattern
		}
	}
	first, _, _ := strings.Cut(text, "\n")
	last := text[strings.LastIndexByte(text, '\n')+1:]
	if clockLine().MatchString(strings.TrimSpace(last)) && !clockLine().MatchString(strings.TrimSpace(first)) {
		return shiVizPattern
	}
	return goVectorPattern
}
