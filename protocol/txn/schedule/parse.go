package schedule

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync" //nolint:depguard // a parser, not a machine
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// MaxOps is the length of the longest schedule that [Parse] accepts.
const MaxOps = 100_000

// SyntaxError says where and why a schedule cannot be read.
type SyntaxError struct {
	Line, Column int // from 1, in characters
	Problem      string
}

func (e *SyntaxError) Error() string {
	return fmt.Sprintf("line %d, column %d: %s", e.Line, e.Column, e.Problem)
}

const (
	blank  = `[\t\p{Zs}]*`
	digits = `[0-9₀-₉]+`
	number = `(?:` + digits + `|_\{` + digits + `\}|_` + digits + `)`
	verb   = `(read|write|commit|com|abort|rollback|begin|start|end|[rwcabe])`
	inside = `(?:` + blank + `(\([^()\[\]\r\n]*\)|\[[^()\[\]\r\n]*\]))?`
)

var (
	filler = lazily(`^(?:[\s\p{Z}\x{200B}\x{FEFF},;.…<>→⟨⟩{}$"'“”‘’-]|#[^\r\n]*)*`)
	title  = lazily(`^(?i:schedule|history|[sh])(?:` + blank + `[\pL\pN_'′]+|['′])?` + blank + `[:=]`)
	// "r1(x)", and "T1: r(x)".
	verbFirst = lazily(`^(?i)` + verb + blank + `t?(` + number + `)` + inside)
	txnFirst  = lazily(`^(?i)t(` + number + `)` + blank + `[:.]?` + blank + verb + `\b` + inside)
	// A value, as in "w1[x=5]" or "w1(x,5)", has no bearing on any property.
	itemText = lazily(`^` + blank + `([\pL\pN_][\pL\pM\pN_'′./-]*)` + blank + `(?::?=[^,;]+|,` + blank + `-?[0-9.]+` + blank + `)?$`)
	word     = lazily(`^[^\s,;]{1,24}`)
)

// lazily spares every other command the compiling of a pattern.
func lazily(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

// Parse reads a schedule as the textbooks write it: r1(x), R1[x], r₁(x), r_1(x),
// read1(x) or T1:R(x), and likewise w, c and a. Spaces, commas, semicolons or
// arrows may separate the operations, a name such as "S1:" may come first, and #
// starts a comment. Begins and ends (b1, e1) are ignored. If no operation names
// an item, they are all on x. An error is a [*SyntaxError].
func Parse(text string) (Schedule, error) {
	p := parser{text: text, ended: map[Txn]Op{}, spelling: map[string]string{}}
	p.skip(filler())
	p.skip(title())
	for p.skip(filler()); p.at < len(text); p.skip(filler()) {
		if problem := p.operation(); problem != "" {
			return nil, p.fail(problem)
		}
	}
	if len(p.ops) == 0 {
		return nil, p.fail("there is no operation; a schedule looks like r1(x) w2(x) c1 c2")
	}
	return p.ops, nil
}

type parser struct {
	text     string
	at       int
	ops      Schedule
	ended    map[Txn]Op
	spelling map[string]string // of each item, by its lower case
	bare     bool              // an operation has left its item out
}

func (p *parser) skip(pattern *regexp.Regexp) { p.at += len(pattern.FindString(p.text[p.at:])) }

func (p *parser) fail(problem string) error {
	before := strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(p.text[:p.at])
	line := before[strings.LastIndexByte(before, '\n')+1:]
	return &SyntaxError{strings.Count(before, "\n") + 1, utf8.RuneCountInString(line) + 1, problem}
}

// operation reads one operation, or stays put and says what is wrong with it.
func (p *parser) operation() (problem string) {
	rest := p.text[p.at:]
	m := verbFirst().FindStringSubmatch(rest)
	if m == nil {
		if m = txnFirst().FindStringSubmatch(rest); m == nil {
			return fmt.Sprintf("%q is not an operation such as r1(x), w1(x), c1 or a1", word().FindString(rest))
		}
		m[1], m[2] = m[2], m[1]
	}
	// NFKC turns subscripts into digits, and gives an accent one spelling.
	whole, name, argument := m[0], strings.ToLower(norm.NFKC.String(m[1])), norm.NFKC.String(m[3])
	n, err := strconv.ParseInt(strings.Trim(norm.NFKC.String(m[2]), "_{}"), 10, 32)
	op := Op{Kind: Kind(name[0]), Txn: Txn(n)}
	if name == "rollback" {
		op.Kind = Abort
	}
	access, ends := op.Kind == Read || op.Kind == Write, op.Kind == Commit || op.Kind == Abort
	end, over := p.ended[op.Txn]
	switch after := strings.TrimLeft(rest[len(whole):], " \t"); {
	case err != nil:
		return fmt.Sprintf("the transaction's number in %q is too large", word().FindString(rest))
	case strings.HasPrefix(after, "("), strings.HasPrefix(after, "["):
		return fmt.Sprintf("the brackets of %q do not match", word().FindString(rest))
	case !access && len(argument) > len("()"):
		return fmt.Sprintf("only a read or a write takes an item, and %q is neither", whole)
	case over && (access || ends):
		return fmt.Sprintf("%q comes after %v, which ended %v; give a new transaction a new number", whole, end, op.Txn)
	case len(p.ops) == MaxOps:
		return fmt.Sprintf("a schedule may have at most %d operations", MaxOps)
	case access:
		if op.Item, problem = p.item(whole, argument); problem != "" {
			return problem
		}
	case ends:
		p.ended[op.Txn] = op
	}
	if access || ends {
		p.ops = append(p.ops, op)
	}
	p.at += len(whole)
	return ""
}

func (p *parser) item(op, argument string) (item, problem string) {
	if p.bare = p.bare || argument == ""; p.bare {
		if argument != "" || len(p.spelling) > 0 {
			return "", fmt.Sprintf("at %q, some operations name an item and some do not; name one in each, as in r1(x)", op)
		}
		return "x", ""
	}
	m := itemText().FindStringSubmatch(argument[1 : len(argument)-1])
	if m == nil {
		return "", fmt.Sprintf("%q should name one item, as in r1(x)", op)
	}
	item = m[1]
	folded := strings.ToLower(item)
	if earlier, ok := p.spelling[folded]; ok && earlier != item {
		return "", fmt.Sprintf("%s and %s may be one item or two; spell them alike, or rename one", earlier, item)
	}
	p.spelling[folded] = item
	return item, ""
}
