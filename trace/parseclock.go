package trace

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
)

// parseClock reads {"a":1, "b":2}. encoding/json would take longer over a
// clock than all the rest of the reading and the analysis together.
func (r *reader) parseClock(text string) (vector, error) {
	text = strings.Trim(strings.TrimSpace(text), `"`)
	if strings.HasPrefix(skipSpace(strings.TrimPrefix(text, "{")), `\"`) { // it was logged inside a string
		text = unescapeQuotes.Replace(text)
	}
	if len(text) < 2 || text[0] != '{' || text[len(text)-1] != '}' {
		return nil, errors.New("there is no pair of braces")
	}
	if most := strings.Count(text, ",") + 1; cap(r.slab) < most {
		r.slab = make(vector, 0, max(most, 4096))
	}
	v := r.slab
	for rest := skipSpace(text[1:]); rest != "}"; {
		name, after, err := cutName(rest)
		if err != nil {
			return nil, err
		}
		var n int64
		digits := 0
		for ; after[digits]-'0' <= 9 && n <= math.MaxInt32; digits++ { // the closing brace stops it
			n = n*10 + int64(after[digits]-'0')
		}
		rest = skipSpace(after[digits:])
		if digits == 0 || n > math.MaxInt32 || rest != "}" && rest[0] != ',' {
			return nil, fmt.Errorf("%.200q is not followed by a count from 0 to %d and a comma or the end", name, math.MaxInt32)
		}
		if n > 0 {
			v = append(v, entry{r.id(name), int32(n)})
		}
		rest = skipSpace(strings.TrimPrefix(rest, ","))
	}
	v.sort()
	for i := 1; i < len(v); i++ {
		if v[i].host == v[i-1].host {
			return nil, fmt.Errorf("%.200q comes twice", r.names[v[i].host])
		}
	}
	r.slab = v[len(v):]
	return slices.Clip(v), nil
}

func (v vector) sort() {
	slices.SortFunc(v, func(a, b entry) int { return cmp.Compare(a.host, b.host) })
}

var (
	unescapeQuotes = strings.NewReplacer(`\"`, `"`, `\\`, `\`)
	errName        = errors.New("a host's name in double quotes and a colon are missing")
)

// cutName splits `"name" : rest`. The text ends with a brace, and so does rest.
func cutName(text string) (name, rest string, err error) {
	end, escaped := 1, false
	for ; end < len(text) && text[end] != '"'; end++ {
		if text[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	if text[0] != '"' || end >= len(text) {
		return "", "", errName
	}
	rest, ok := strings.CutPrefix(skipSpace(text[end+1:]), ":")
	if !ok {
		return "", "", errName
	}
	if !escaped {
		return text[1:end], skipSpace(rest), nil
	}
	var decoded string
	err = json.Unmarshal([]byte(text[:end+1]), &decoded)
	return decoded, skipSpace(rest), err
}

func skipSpace(text string) string {
	for text != "" && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}
