package main

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
)

// mutation takes one rule out of the source, and names the test that must notice.
type mutation struct {
	position string // FILE:LINE of its rule
	dir      string // of the package that lists it; other paths start here
	rule     string
	test     string
	pkg      string // where the test is
	patches  []patch
}

// patch replaces lines, or a part of one.
type patch struct {
	file          string
	before, after []string // without indentation
}

// parse reads the text of DIR/testdata/mutations.txt.
func parse(path, text string) ([]mutation, error) {
	p := parser{dir: filepath.Dir(filepath.Dir(path))}
	for i, line := range strings.Split(strings.TrimPrefix(text, "\ufeff"), "\n") {
		position := fmt.Sprintf("%s:%d", path, i+1)
		if err := p.line(position, strings.TrimSpace(line)); err != nil {
			return nil, fmt.Errorf("%s: %w", position, err)
		}
	}
	for _, m := range p.mutations {
		if m.rule == "" || m.test == "" || len(m.patches) == 0 {
			return nil, fmt.Errorf(`%s: a rule needs a name, a "test:" line and at least one "-" line`, m.position)
		}
	}
	return p.mutations, nil
}

type parser struct {
	dir       string
	mutations []mutation
	file      string
	open      *patch // the patch that the previous line belonged to
}

func (p *parser) line(position, line string) error {
	if line == "" || line[0] == '#' {
		p.open = nil
		return nil
	}
	key, value, _ := strings.Cut(line, ":")
	if line[0] == '-' || line[0] == '+' {
		key, value = line[:1], line[1:]
	} else {
		p.open = nil
	}
	value = strings.TrimSpace(value)
	if key == "rule" {
		p.mutations = append(p.mutations, mutation{position: position, dir: p.dir, rule: value, pkg: "."})
		p.file = ""
		return nil
	}
	if len(p.mutations) == 0 {
		return errors.New(`a mutation starts with "rule:"`)
	}
	m := &p.mutations[len(p.mutations)-1]
	switch key {
	case "test":
		if m.test != "" {
			return errors.New("a rule has one test")
		}
		m.test = value
	case "package":
		m.pkg = value
	case "file":
		p.file = value
	case "-":
		if p.file == "" {
			return errors.New(`a patch needs a "file:" line before it`)
		}
		if p.open == nil || p.open.after != nil {
			m.patches = append(m.patches, patch{file: p.file})
			p.open = &m.patches[len(m.patches)-1]
		}
		p.open.before = append(p.open.before, value)
	case "+":
		if p.open == nil {
			return errors.New(`"+" lines come straight after the "-" lines that they replace`)
		}
		p.open.after = append(p.open.after, value)
	default:
		return fmt.Errorf("%q starts with none of rule:, test:, package:, file:, -, + and #", line)
	}
	return nil
}
