package draw

import (
	"html"
	"strings"
	"unicode"

	"github.com/mattn/go-runewidth"

	"github.com/takt/takt/trace"
)

// cells measures text the same way whatever the user's locale.
var cells = &runewidth.Condition{StrictEmojiNeutral: true}

// shorten makes text one line of at most so many cells.
func shorten(text string, width int) string {
	if text = trace.OneLine(text); len(text) <= width {
		return text
	}
	return cells.Truncate(text, width, "…")
}

// wrap breaks text between words into at most so many lines.
func wrap(text string, width, most int) []string {
	var lines []string
	for rest := shorten(text, width*most); rest != ""; {
		line := rest
		if len(lines) == most-1 {
			return append(lines, shorten(line, width))
		}
		if cells.StringWidth(rest) > width {
			line = cells.Truncate(rest, width, "")
			if space := strings.LastIndexByte(rest[:len(line)+1], ' '); space > width/3 {
				line = rest[:space]
			}
		}
		lines, rest = append(lines, line), strings.TrimLeft(rest[len(line):], " ")
	}
	return lines
}

// textWidth estimates the pixels that text takes in a sans-serif font.
func textWidth(text string, fontSize int) int {
	hundredths := 0 // of the font's size
	for _, r := range text {
		switch {
		case strings.ContainsRune(" .,:;'|!ijlI()[]/", r):
			hundredths += 33
		case strings.ContainsRune("mwMW@%…", r):
			hundredths += 92
		case unicode.IsUpper(r):
			hundredths += 72
		case r <= unicode.MaxASCII:
			hundredths += 58
		default:
			hundredths += 60 * cells.RuneWidth(r)
		}
	}
	return hundredths * fontSize / 100
}

// escape makes text safe in XML, which also forbids two code points that HTML allows.
func escape(text string) string {
	return nonCharacters.Replace(html.EscapeString(trace.OneLine(text)))
}

var nonCharacters = strings.NewReplacer("\ufffe", "\ufffd", "\uffff", "\ufffd")
