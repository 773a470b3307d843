// Package script reads and runs the transaction scripts of `takt txn` and of the
// JSON method Txn.
package script

import (
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/takt/takt/protocol/txn"
)

// MaxBytes bounds a script.
const MaxBytes = 2 * txn.MaxTxnBytes

// Verb is a statement's keyword, in lower case.
type Verb string

// The verbs. A parsed script has no use, commit or abort: see Statement.
const (
	Get     Verb = "get"
	Put     Verb = "put"
	Del     Verb = "del"
	Scan    Verb = "scan"
	Add     Verb = "add"
	Require Verb = "require"
	SQL     Verb = "sql"
	Begin   Verb = "begin"
	Release Verb = "release"
	use     Verb = "use"
	commit  Verb = "commit"
	abort   Verb = "abort"
)

var forms = map[Verb]string{
	Get: "get KEY", Put: "put KEY VALUE", Del: "del KEY", Scan: "scan PREFIX", Add: "add KEY NUMBER",
	Require: "require KEY >= NUMBER", SQL: "sql DATABASE STATEMENT", Release: "release KEY", use: "use STORE",
	Begin: "begin", commit: "commit", abort: "abort",
}

// Statement is one line, or for Begin a nested transaction.
type Statement struct {
	Line  int
	Verb  Verb
	Store string // as set by the last `use` above it; empty before the first
	Key   string // or the prefix, or the database
	// Value is what to put, the SQL, or the text to compare with if Numeric is false.
	Value      string
	Number     int64
	Numeric    bool
	Comparison string // ==, !=, <, <=, > or >=

	Body      []Statement
	AbortLine int // if it ends in `abort`
}

// SyntaxError is why a script was refused.
type SyntaxError struct {
	Line, Column int
	Problem      string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Problem)
}

// Parse reads a whole script. A mistake in it is a [*SyntaxError].
func Parse(r io.Reader) ([]Statement, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(r, textunicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxBytes {
		return nil, fmt.Errorf("the script is longer than the limit of %d MiB; split it up", MaxBytes>>20)
	}
	p := parser{open: []Statement{{}}}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n") {
		if p.line, p.text, p.at = i+1, line, 0; p.err == nil {
			p.parseLine()
		}
	}
	if last := p.open[len(p.open)-1]; p.err == nil && len(p.open) > 1 {
		p.err = &SyntaxError{last.Line, p.columns[len(p.columns)-1], "this begin has no commit or abort"}
	}
	if p.err != nil {
		return nil, p.err
	}
	return p.open[0].Body, nil
}

type parser struct {
	open    []Statement // the script, and the nested transactions that are yet to end
	columns []int       // of their begins
	store   string
	err     *SyntaxError // the first

	line  int
	text  string
	at    int // in text
	start int // of the last word
	verb  Verb
}

func (p *parser) column(at int) int { return 1 + utf8.RuneCountInString(p.text[:at]) }

func (p *parser) failAt(at int, format string, args ...any) {
	if p.err == nil {
		p.err = &SyntaxError{p.line, p.column(at), fmt.Sprintf(format, args...)}
	}
}

func (p *parser) check(err error) {
	if err != nil {
		p.failAt(p.start, "%v", err)
	}
}

func (p *parser) parseLine() {
	for i, r := range p.text {
		if r == 0 || r == utf8.RuneError && !strings.HasPrefix(p.text[i:], "\uFFFD") {
			p.failAt(i, `this is not UTF-8 text; save the script as UTF-8, and write other bytes in double quotes, as in "\xff"`)
			return
		}
	}
	if !p.more() {
		return
	}
	begins := p.at
	keyword := p.bare("")
	p.verb = Verb(strings.ToLower(strings.TrimSuffix(keyword, ";")))
	switch p.verb {
	case "delete":
		p.verb = Del
	case "rollback":
		p.verb = abort
	}
	if forms[p.verb] == "" {
		p.failAt(begins, "%.40q is no statement; there are get, put, del, scan, add, require, use, sql, release, begin, commit and abort", keyword)
		return
	}
	s := Statement{Line: p.line, Verb: p.verb, Store: p.store}
	p.arguments(&s)
	if p.more() {
		p.failAt(p.at, "this is more than `%s`; put a key or a value in quotes if it has spaces", forms[p.verb])
	}
	p.place(s, begins)
}

func (p *parser) arguments(s *Statement) {
	switch s.Verb {
	case Get, Del:
		s.Key = p.key("")
	case Release:
		if p.more() {
			s.Key = p.key("")
		}
	case Scan:
		if p.more() {
			s.Key = p.word("prefix", "")
			p.check(txn.CheckPrefix(s.Key))
		}
	case Put:
		s.Key, s.Value = p.key(""), p.word("value", "")
		p.check(txn.CheckWrite(s.Key, len(s.Value)))
	case Add:
		s.Key, s.Number = p.key(""), p.number(p.word("number", ""))
	case Require:
		p.condition(s)
	case use:
		p.store = p.word("store", "")
		p.check(txn.CheckStoreName(p.store))
	case SQL:
		s.Key = p.word("database", "")
		if s.Value = strings.TrimSpace(p.text[p.at:]); s.Value == "" {
			p.failAt(p.at, "the statement is missing; write `%s`", forms[SQL])
		}
		p.at = len(p.text)
	}
}

var comparisons = map[string]string{
	"=": "==", "==": "==", "!=": "!=", "<>": "!=", "≠": "!=", "<": "<", "<=": "<=", "≤": "<=", ">": ">", ">=": ">=", "≥": ">=",
}

func (p *parser) condition(s *Statement) {
	const signs = "<>=!≠≤≥"
	// A key may have such signs in it, if the comparison stands apart.
	if fields := strings.Fields(p.text[p.at:]); len(fields) > 2 && comparisons[fields[1]] != "" {
		s.Key = p.key("")
	} else {
		s.Key = p.key(signs)
	}
	p.more()
	rest := p.text[p.at:]
	sign := rest[:len(rest)-len(strings.TrimLeft(rest, signs))]
	if s.Comparison = comparisons[sign]; s.Comparison == "" {
		p.failAt(p.at, "a comparison is needed here: ==, !=, <, <=, > or >=")
	}
	p.at += len(sign)
	s.Value = p.word("number", "")
	if p.err != nil {
		return
	}
	// Text can be compared for equality. Unquoted, it must not look like a mistyped number.
	first, ordered := p.text[p.start], s.Comparison != "==" && s.Comparison != "!="
	if s.Numeric = ordered || strings.IndexByte("+-0123456789", first) >= 0; s.Numeric {
		s.Number = p.number(s.Value)
	}
}

func (p *parser) place(s Statement, begins int) {
	innermost := &p.open[len(p.open)-1]
	switch s.Verb {
	case use:
	case Begin:
		if len(p.open) > txn.MaxDepth {
			p.failAt(begins, "transactions are nested more than %d deep", txn.MaxDepth)
		}
		p.open, p.columns = append(p.open, s), append(p.columns, p.column(begins))
	case commit, abort:
		if len(p.open) == 1 {
			p.failAt(begins, "this %s has no begin; the script as a whole is a transaction, which commits at its end", s.Verb)
			return
		}
		if s.Verb == abort {
			innermost.AbortLine = s.Line
		}
		parent := &p.open[len(p.open)-2]
		parent.Body, p.open, p.columns = append(parent.Body, *innermost), p.open[:len(p.open)-1], p.columns[:len(p.columns)-1]
	default:
		innermost.Body = append(innermost.Body, s)
	}
}

// more skips spaces, and reports whether anything but a comment follows.
func (p *parser) more() bool {
	p.at = len(p.text) - len(strings.TrimLeftFunc(p.text[p.at:], unicode.IsSpace))
	return p.at < len(p.text) && p.text[p.at] != '#'
}

// bare reads up to a space or one of stops.
func (p *parser) bare(stops string) string {
	rest := p.text[p.at:]
	if end := strings.IndexFunc(rest, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(stops, r) }); end >= 0 {
		rest = rest[:end]
	}
	p.start, p.at = p.at, p.at+len(rest)
	return rest
}

func (p *parser) word(what, stops string) (word string) {
	if !p.more() {
		p.failAt(p.at, "the %s is missing; write `%s`", what, forms[p.verb])
		return ""
	}
	p.start = p.at
	rest := p.text[p.at:]
	switch first, _ := utf8.DecodeRuneInString(rest); first {
	case '"':
		quoted, err := strconv.QuotedPrefix(rest)
		if err != nil {
			p.failAt(p.at, `this quote is not closed, or has a \ that starts no escape; between single quotes a \ is itself`)
		}
		word, _ = strconv.Unquote(quoted)
		p.at += len(quoted)
	case '\'':
		var closed bool
		if word, _, closed = strings.Cut(rest[1:], "'"); !closed {
			p.failAt(p.at, "this quote is not closed")
			return ""
		}
		p.at += len(word) + 2
	case '“', '”', '‘', '’', '„':
		p.failAt(p.at, `this is a typographic quote; use " or '`)
	default:
		if word = p.bare(stops); strings.HasSuffix(word, ";") {
			p.failAt(p.at-1, "a statement ends with its line, not with a semicolon; if that is part of the %s, use quotes", what)
		}
	}
	if end := p.at; p.bare(stops) != "" {
		p.failAt(end, "a space is needed after the closing quote")
	}
	p.start = len(p.text) - len(rest)
	return word
}

func (p *parser) key(stops string) string {
	key := p.word("key", stops)
	p.check(txn.CheckKey(key))
	return key
}

func (p *parser) number(text string) int64 {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		p.failAt(p.start, "%.40q is not a whole number of up to 64 bits, such as 100 or -5", text)
	}
	return n
}
