package trace

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Source is one log to read. Name is for messages.
type Source struct {
	Name string
	R    io.Reader
}

// Log is what [Read] found.
type Log struct {
	Executions []*Execution
	Files      []File
	// Warnings say what could not be used, such as wall-clock stamps in an unknown layout.
	Warnings []string
}

// File tells how one source was read.
type File struct {
	Name           string
	Pattern        string // as given, found in the file, or guessed
	Events         int
	Unmatched      int // lines that are not blank and belong to no event
	FirstUnmatched int // the number of the first
}

// Error is a fault in a log.
type Error struct {
	File   string
	Line   int
	Rule   Rule
	Detail string // how the line breaks the rule, and what may have caused that
}

func (e *Error) Error() string {
	return fmt.Sprintf("%s:%d: %s: %s", e.File, e.Line, e.Rule, e.Detail)
}

// Rule is something that holds in every sound log.
type Rule string

// The rules, in the order in which they are checked.
const (
	RuleSyntax     Rule = "a clock must be a JSON object of whole numbers"
	RuleOwnEntry   Rule = "a clock must have an entry for its own host"
	RuleSequence   Rule = "a host must number its events 1, 2, 3 and so on"
	RuleExists     Rule = "a clock may count only events that are in the log"
	RuleMonotonic  Rule = "a host's clock must never go back"
	RuleAcyclic    Rule = "two events cannot each come before the other"
	RuleTransitive Rule = "a clock that knows of an event must know all that that event knew"
	RuleSender     Rule = "a message must be sent before it is received"
)

// Read merges logs into executions. Events may come in any order and from any
// of the sources. If a clock is broken, the error is an [*Error].
func Read(format Format, sources ...Source) (*Log, error) {
	if err := format.check(); err != nil {
		return nil, err
	}
	r := reader{format: format, ids: map[string]int32{}}
	log := &Log{}
	for _, source := range sources {
		file, err := r.readFile(source)
		if err != nil {
			return nil, err
		}
		log.Files = append(log.Files, file)
	}
	if len(r.drafts) == 0 {
		return nil, noEvents(log.Files)
	}
	for _, d := range r.drafts {
		x, err := r.finish(d)
		if err != nil {
			return nil, withUnmatched(err, log.Files)
		}
		log.Executions = append(log.Executions, x)
	}
	log.Warnings = r.warnings
	return log, nil
}

func noEvents(files []File) error {
	if i := slices.IndexFunc(files, func(f File) bool { return f.Unmatched > 0 }); i >= 0 {
		return fmt.Errorf("%s: none of its %d lines is an event: give a pattern that fits them; the one tried was %s", files[i].Name, files[i].Unmatched, files[i].Pattern)
	}
	return errors.New("there are no events: the log is empty")
}

// withUnmatched points at the lines where a missing event may be hiding.
func withUnmatched(err *Error, files []File) error {
	i := slices.IndexFunc(files, func(f File) bool { return f.Unmatched > 0 })
	if i >= 0 && (err.Rule == RuleSequence || err.Rule == RuleExists) {
		err.Detail += fmt.Sprintf(" (lines of %s that match nothing: %d, from line %d)", files[i].Name, files[i].Unmatched, files[i].FirstUnmatched)
	}
	return err
}

type reader struct {
	format   Format
	names    []string // of the hosts of all executions; drafts refer to hosts by index here
	ids      map[string]int32
	slab     vector // clocks are cut from it
	drafts   []*draft
	warnings []string

	warnedOfTimes bool // once is enough, however many executions there are
}

// draft is an execution, or one file's part of one, that has not been checked.
type draft struct {
	name    string
	records []*record
	hosts   map[int]bool
}

// record is an event as it was read.
type record struct {
	Event
	stamp, from string
}

func (r *reader) readFile(source Source) (File, error) {
	var all strings.Builder
	if f, ok := source.R.(fs.File); ok {
		if info, err := f.Stat(); err == nil {
			all.Grow(int(info.Size()) + 1)
		}
	}
	if _, err := io.Copy(&all, transform.NewReader(source.R, unicode.BOMOverride(transform.Nop))); err != nil {
		return File{}, fmt.Errorf("%s: %w", source.Name, err)
	}
	all.WriteByte('\n')
	text := strings.ReplaceAll(all.String(), "\r\n", "\n")
	if strings.Count(text, "\n") == 1 { // elsewhere a lone return is part of an event's text
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	d, err := r.format.dialect(text)
	if err != nil {
		return File{}, fmt.Errorf("%s: %w", source.Name, err)
	}
	s := scanner{reader: r, dialect: d, text: text, line: 1, file: File{Name: source.Name, Pattern: d.source}}
	parts, err := s.parts()
	r.merge(parts)
	return s.file, err
}

// merge adds one file's executions to those of earlier files. Parts of one
// execution have the same name or, since GoVector names them after the moment
// at which each process started, the same position and different hosts.
func (r *reader) merge(parts []*draft) {
	earlier := r.drafts
	byName, named := map[string][]*draft{}, map[string]bool{}
	for _, d := range earlier {
		byName[d.name] = append(byName[d.name], d)
	}
	for _, part := range parts {
		named[part.name] = true
	}
	for i, part := range parts {
		switch same := byName[part.name]; {
		case len(same) > 0:
			same[0].absorb(part)
			byName[part.name] = same[1:]
		case i < len(earlier) && !named[earlier[i].name] && !earlier[i].sharesHost(part):
			earlier[i].absorb(part)
		default:
			r.drafts = append(r.drafts, part)
		}
	}
}

func (d *draft) absorb(part *draft) {
	d.records = append(d.records, part.records...)
	for host := range part.hosts {
		d.hosts[host] = true
	}
}

func (d *draft) sharesHost(part *draft) bool {
	for host := range part.hosts {
		if d.hosts[host] {
			return true
		}
	}
	return false
}

// scanner passes once through a file, and accounts for each of its lines.
type scanner struct {
	*reader
	dialect
	file     File
	text     string
	at, line int      // the offset reached, and the number of its line
	spare    []record // records are cut from it
}

// parts returns the file's executions.
func (s *scanner) parts() ([]*draft, error) {
	var delimiters []match
	s.moveTo(s.skip)
	if s.delimiter != nil {
		err := s.delimiter.each(s.text[s.skip:], func(m match) bool {
			if m.end > m.start {
				delimiters = append(delimiters, match{s.skip + m.start, s.skip + m.end, slices.Clone(m.groups)})
			}
			return true
		})
		if err != nil {
			return nil, fmt.Errorf("%s: %w", s.file.Name, err)
		}
	}
	var parts []*draft
	name := ""
	for _, next := range append(delimiters, match{start: len(s.text), end: len(s.text)}) {
		part := &draft{name: name, hosts: map[int]bool{}}
		if err := s.events(part, next.start); err != nil {
			return nil, err
		}
		if len(part.records) > 0 {
			parts = append(parts, part)
		}
		s.moveTo(next.end)
		if next.groups != nil {
			if g := slices.Index(s.delimiter.names, "trace"); g >= 0 {
				name = strings.TrimSpace(next.groups[g])
			}
		}
	}
	return parts, nil
}

// events reads up to the given offset.
func (s *scanner) events(part *draft, end int) (fault error) {
	start := s.at
	err := s.pattern.each(s.text[start:end], func(m match) bool {
		s.skipTo(start + m.start)
		if len(s.spare) == 0 {
			s.spare = make([]record, min(16+s.file.Events, 4096))
		}
		rec := &s.spare[0]
		if fault = s.fill(rec, m.groups, s.text[s.at:start+m.end]); fault != nil {
			return false
		}
		s.spare, part.records, part.hosts[rec.Host] = s.spare[1:], append(part.records, rec), true
		s.file.Events++
		s.moveTo(start + m.end)
		return true
	})
	if err != nil {
		return fmt.Errorf("%s:%d: %w", s.file.Name, s.line, err)
	}
	s.skipTo(end)
	return fault
}

func (s *scanner) moveTo(offset int) {
	s.line += strings.Count(s.text[s.at:offset], "\n")
	s.at = offset
}

// skipTo passes over text that matched nothing, and counts the whole lines in it.
func (s *scanner) skipTo(offset int) {
	for line := range strings.Lines(s.text[s.at:offset]) {
		whole := (s.at == 0 || s.text[s.at-1] == '\n') && strings.HasSuffix(line, "\n")
		// The header comes again wherever files were joined.
		if content := strings.Trim(line, " \t\r\n\ufeff"); whole && content != "" && content != s.header {
			s.file.Unmatched++
			s.file.FirstUnmatched = cmp.Or(s.file.FirstUnmatched, s.line)
		}
		s.moveTo(s.at + len(line))
	}
}

// fill makes a record of the groups of a match. Its line is that of its clock.
func (s *scanner) fill(rec *record, groups []string, matched string) error {
	var host, clockText string
	for g, value := range groups {
		switch name := s.pattern.names[g]; name {
		case "host":
			host = strings.TrimSpace(value)
		case "clock":
			clockText = value
		case "event":
			rec.Text = strings.TrimSpace(value)
		case "from":
			rec.from = value
		case "date", "time", "timestamp":
			if rec.stamp != "" {
				value = rec.stamp + " " + value
			}
			rec.stamp = value
		default:
			rec.Fields = append(rec.Fields, Field{name, value})
		}
	}
	if _, _, ok := splitID(rec.from); rec.from != "" && !ok { // someone else's use of the name
		rec.Fields, rec.from = append(rec.Fields, Field{"from", rec.from}), ""
	}
	rec.File, rec.Line = s.file.Name, s.line+strings.Count(matched[:max(0, strings.Index(matched, clockText))], "\n")
	var err error
	if rec.clock, err = s.parseClock(clockText); err != nil {
		return rec.broke(RuleSyntax, "%v in %.200q", err, clockText)
	}
	rec.Host = int(s.id(host))
	if rec.Seq = rec.clock.at(rec.Host); rec.Seq == 0 {
		return rec.broke(RuleOwnEntry, "%.200q counts no event of %.200q", clockText, host)
	}
	return nil
}

func (e *Event) broke(rule Rule, format string, args ...any) *Error {
	return &Error{e.File, e.Line, rule, fmt.Sprintf(format, args...)}
}

func (r *reader) id(name string) int32 {
	id, ok := r.ids[name]
	if !ok {
		id = int32(len(r.names))
		r.ids[name], r.names = id, append(r.names, name)
	}
	return id
}
