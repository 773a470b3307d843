package trace

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"
	"time"

	"github.com/dlclark/regexp2/v2"
)

// expression is a user's regular expression. ShiViz's are JavaScript's, with
// look-around, which package regexp lacks; regexp2 is also several times
// faster on them.
type expression struct {
	re    *regexp2.Regexp
	names []string // of the named groups
}

const (
	// A text is matched a window at a time, since regexp2 takes four bytes a character.
	windowBytes = 1 << 20
	// maxEventLines is how far a match may reach beyond the window it starts in.
	maxEventLines = 1000
	matchTimeout  = 10 * time.Second
)

// A pattern that opens with .* or \S* can match first only where such a run
// starts. Saying so keeps the search linear in the length of a line that does not match.
var (
	opensWithLine = lazily(`^\(\?P?<\w+>\.[*+]\)`)
	opensWithWord = lazily(`^\(\?P?<\w+>\\S[*+]\)`)
)

// lazily keeps compiling out of the start of programs that only record.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func compile(pattern string) (*expression, error) {
	const options = regexp2.RE2 | regexp2.Multiline | regexp2.ExplicitCapture
	if _, err := regexp2.Compile(pattern, options); err != nil {
		return nil, err // before the rewriting, so that it quotes what the user wrote
	}
	switch {
	case opensWithLine().MatchString(pattern):
		pattern = `(?:\G|^)` + pattern
	case opensWithWord().MatchString(pattern):
		pattern = `(?:\G|(?<!\S))` + pattern
	}
	// Spaces after a clock cannot be seen, so they must not matter.
	re, err := regexp2.Compile(strings.ReplaceAll(pattern, `})\n`, `})[ \t]*\n`), options)
	if err != nil {
		return nil, err
	}
	re.MatchTimeout = matchTimeout
	return &expression{re, re.GetGroupNames()[1:]}, nil
}

// match is the place of one match and the text of its groups, in the order of
// the expression's names.
type match struct {
	start, end int
	groups     []string
}

var errSlowPattern = fmt.Errorf("the pattern found no match in %v of backtracking: start it with ^, or make its repetitions more exact", matchTimeout)

// each calls yield with every match in text until that returns false. The
// groups are valid during the call.
func (e *expression) each(text string, yield func(match) bool) error {
	var runes []rune
	var offsets []int // of each rune, and of the window's end
	m := match{groups: make([]string, len(e.names))}
	numbers := e.re.GetGroupNumbers()[1:]
	for from, more := 0, true; from < len(text) && more; {
		start := strings.LastIndexByte(text[:from], '\n') + 1
		limit := skipLines(text, from+windowBytes, 1)
		end := skipLines(text, limit, maxEventLines)
		runes, offsets = runes[:0], offsets[:0]
		for i, r := range text[start:end] {
			runes, offsets = append(runes, r), append(offsets, start+i)
		}
		offsets = append(offsets, end)
		err := e.re.FindRunesMatches(runes, len([]rune(text[start:from])), func(v regexp2.MatchView) bool {
			i, n, _ := v.GroupRange(0)
			if offsets[i] >= limit {
				return false
			}
			m.start, m.end = offsets[i], offsets[i+n]
			for g, number := range numbers {
				i, n, _ = v.GroupRange(number)
				m.groups[g] = text[offsets[i]:offsets[i+n]]
			}
			more = yield(m)
			return more
		})
		if errors.Is(err, regexp2.ErrMatchTimeout) {
			return errSlowPattern // the original quotes the whole window
		} else if err != nil {
			return err
		}
		from = max(limit, m.end)
	}
	return nil
}

// skipLines returns the offset after the nth line end from the given one, or the text's end.
func skipLines(text string, from, n int) int {
	for ; n > 0 && from < len(text); n-- {
		i := strings.IndexByte(text[from:], '\n')
		if i < 0 {
			return len(text)
		}
		from += i + 1
	}
	return min(from, len(text))
}
