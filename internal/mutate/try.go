package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
)

// try builds the mutant and runs its test. The error is nil if the test failed.
func (r runner) try(ctx context.Context, m mutation) (output string, err error) {
	sources, err := m.sources()
	if err != nil || r.dry {
		return "", err
	}
	scratch, err := os.MkdirTemp("", "mutant")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(scratch)
	overlay, err := writeOverlay(scratch, sources)
	if err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "go", "test", "-json", "-overlay", overlay, "-vet=off", "-failfast", "-count=1",
		"-timeout", r.timeout.String(), "-run", "^"+strings.ReplaceAll(regexp.QuoteMeta(m.test), "/", "$/^")+"$", m.pkg)
	// The rapid library would otherwise spend its time shrinking the expected
	// failure, and then save it in the package.
	cmd.Env = append(os.Environ(), "RAPID_NOFAILFILE=true", "RAPID_SHRINKTIME=0s")
	cmd.Dir = m.dir
	events, err := cmd.CombinedOutput()
	if ctx.Err() != nil {
		return "", ctx.Err()
	}
	return verdict(m.test, events, err == nil)
}

// sources returns the patched text of each file, by path.
func (m mutation) sources() (map[string]string, error) {
	sources := map[string]string{}
	for _, p := range m.patches {
		path := filepath.Join(m.dir, p.file)
		source, ok := sources[path]
		if !ok {
			text, err := os.ReadFile(path)
			if err != nil {
				return nil, err
			}
			source = string(text)
		}
		var err error
		if sources[path], err = p.apply(source); err != nil {
			return nil, err
		}
	}
	return sources, nil
}

func (p patch) apply(source string) (string, error) {
	before := strings.Join(p.before, "\n")
	anyIndentation, err := regexp.Compile(strings.ReplaceAll(regexp.QuoteMeta(before), "\n", `\r?\n[ \t]*`))
	if err != nil {
		return "", err
	}
	if n := len(anyIndentation.FindAllStringIndex(source, -1)); n != 1 {
		return "", fmt.Errorf("%s must have %q once, but has it %d times", p.file, before, n)
	}
	return anyIndentation.ReplaceAllLiteralString(source, strings.Join(p.after, "\n")), nil
}

func writeOverlay(dir string, sources map[string]string) (path string, err error) {
	replace := map[string]string{}
	for original, source := range sources {
		replacement := filepath.Join(dir, strconv.Itoa(len(replace)))
		if err := os.WriteFile(replacement, []byte(source), 0o600); err != nil {
			return "", err
		}
		replace[original] = replacement
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{replace})
	if err != nil {
		return "", err
	}
	path = filepath.Join(dir, "overlay.json")
	return path, os.WriteFile(path, overlay, 0o600)
}

// verdict reads the output of go test -json.
func verdict(test string, events []byte, passed bool) (output string, err error) {
	var (
		text   strings.Builder
		last   string // the test's latest action
		broken bool
	)
	for line := range bytes.Lines(events) {
		var e struct{ Action, Test, Output string }
		if json.Unmarshal(line, &e) != nil {
			e.Output = string(line) // from the go command itself
		}
		text.WriteString(e.Output)
		broken = broken || e.Action == "build-fail"
		if e.Test == test && e.Action != "output" {
			last = e.Action
		}
	}
	switch output = text.String(); {
	case broken:
		err = errors.New("the mutant does not compile")
	case last == "":
		err = fmt.Errorf("no test called %s ran", test)
	case last == "skip":
		err = fmt.Errorf("%s was skipped", test)
	case passed || last == "pass":
		err = fmt.Errorf("%s passes without the rule", test)
	case strings.Contains(output, "panic: test timed out"):
		err = fmt.Errorf("%s hangs instead of failing", test)
	}
	return output, err
}
