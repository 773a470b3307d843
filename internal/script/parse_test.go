package script

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func mustParse(t *testing.T, text string) []Statement {
	t.Helper()
	script, err := Parse(strings.NewReader(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return script
}

const sample = `put name "café au lait" # a comment

use bank
begin
require a >= 5
add a -5
abort
sql db select '#1';
`

func TestParse(t *testing.T) {
	want := []Statement{
		{Line: 1, Verb: Put, Key: "name", Value: "café au lait"},
		{Line: 4, Verb: Begin, Store: "bank", AbortLine: 7, Body: []Statement{
			{Line: 5, Verb: Require, Store: "bank", Key: "a", Comparison: ">=", Value: "5", Number: 5, Numeric: true},
			{Line: 6, Verb: Add, Store: "bank", Key: "a", Number: -5},
		}},
		{Line: 8, Verb: SQL, Store: "bank", Key: "db", Value: "select '#1';"},
	}
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(sample)
	replace := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(sample) }
	for name, text := range map[string]string{
		"plain": sample, "byte-order mark": "\uFEFF" + sample, "UTF-16": utf16, "no last newline": strings.TrimSpace(sample),
		"CRLF": replace("\n", "\r\n"), "CR": replace("\n", "\r"), "spaces": replace("\n", " \t\n  ", " -5", "\u00a0-5"),
		"capitals": replace("put", "PUT", "begin", "Begin;", "abort", "ROLLBACK"),
		"quotes":   replace(`"café au lait"`, `'café au lait'`, "name", `"n\x61me"`, "a >= 5", "a>=5"),
	} {
		if got := mustParse(t, text); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestWords(t *testing.T) {
	for text, want := range map[string][2]string{
		`put a#b {"x":1}`:    {"a#b", `{"x":1}`},
		`put 'C:\new' ""`:    {`C:\new`, ""},
		`put k "#\xff\n"`:    {"k", "#\xff\n"},
		`require a=b == yes`: {"a=b", "yes"},
		`require "a b"!="7"`: {"a b", "7"},
	} {
		if s := mustParse(t, text)[0]; s.Key != want[0] || s.Value != want[1] || s.Numeric {
			t.Errorf("%s: got %+v", text, s)
		}
	}
}

func TestMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"get a\n  fetch b":               `line 2, column 3: "fetch" is no statement`,
		"put é":                          "line 1, column 6: the value is missing",
		"put k two words":                "column 11: this is more than `put KEY VALUE`",
		"put k 1;":                       "column 8: a statement ends with its line",
		`put k "open`:                    "column 7: this quote is not closed",
		`put k 'a'b`:                     "column 10: a space is needed",
		"put k “x”":                      "column 7: this is a typographic quote",
		"put k caf\xe9":                  "column 10: this is not UTF-8",
		`get ""`:                         "column 5: the key is empty",
		"add k 1.5":                      `column 7: "1.5" is not a whole number`,
		"require k == 1,000":             `column 14: "1,000" is not a whole number`,
		"require k => 1":                 "column 11: a comparison is needed",
		"require k < many":               `column 13: "many" is not a whole number`,
		"sql db":                         "column 7: the statement is missing",
		"get a\ncommit":                  "line 2, column 1: this commit has no begin",
		" begin\nbegin\ncommit":          "line 1, column 2: this begin has no commit",
		strings.Repeat("begin\n", 1_001): "line 1001, column 1: transactions are nested more than 1000 deep",
	} {
		if script, err := Parse(strings.NewReader(text)); script != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: got %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Add("require 'k'≥+1\nscan\nrelease k\ndel \"\\u00e9\"")
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := Parse(strings.NewReader(text)); err != nil {
			if e, ok := errors.AsType[*SyntaxError](err); !ok || e.Line < 1 || e.Column < 1 || e.Line+e.Column > len(text)+2 {
				t.Errorf("%v", err)
			}
		}
	})
}
