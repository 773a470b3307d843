package main

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

const sample = `# A comment.
rule: Negative numbers change sign
test: TestAbs
file: abs.go
- if n < 0 {
-     return -n
- }

- return n
+ return +n
`

func TestParse(t *testing.T) {
	path := filepath.Join("pkg", "testdata", "mutations.txt")
	want := []mutation{{
		position: path + ":2", dir: "pkg", rule: "Negative numbers change sign", test: "TestAbs", pkg: ".",
		patches: []patch{
			{file: "abs.go", before: []string{"if n < 0 {", "return -n", "}"}},
			{file: "abs.go", before: []string{"return n"}, after: []string{"return +n"}},
		},
	}}
	for _, text := range []string{sample, "\ufeff" + strings.ReplaceAll(sample, "\n", " \r\n")} {
		if got, err := parse(path, text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("parse(%q) = %+v, %v", text, got, err)
		}
	}
	for text, want := range map[string]string{
		"test: T":                    `:1: a mutation starts with "rule:"`,
		"rule: r\ntest: T":           ":1: a rule needs",
		"rule: r\ntest: T\ntest: U":  ":3: a rule has one test",
		"rule: r\n- x":               `:2: a patch needs a "file:"`,
		"rule: r\nfile: f\n+ x":      `:3: "+" lines come straight after`,
		"rule: r\nfile: f\n- x\ny()": `:4: "y()" starts with none of`,
	} {
		if _, err := parse(path, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("parse(%q): %v, want %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample)
	f.Fuzz(func(t *testing.T, text string) {
		mutations, _ := parse("mutations.txt", text)
		for _, m := range mutations {
			for _, p := range m.patches {
				if p.file == "" || len(p.before) == 0 {
					t.Errorf("accepted the patch %+v", p)
				}
			}
		}
	})
}

func TestTry(t *testing.T) {
	if testing.Short() {
		t.Skip("compiles each mutant")
	}
	dir := t.TempDir()
	for name, text := range map[string]string{
		"go.mod": "module abs\n",
		"abs.go": "package abs\n\nfunc abs(n int) int {\n\tif n < 0 {\n\t\treturn -n\n\t}\n\treturn n\n}\n",
		"abs_test.go": `package abs
			import "testing"
			func TestAbs(t *testing.T) { if abs(-1) != 1 { t.Fail() } }`,
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	for _, c := range []struct{ name, text, want string }{
		{"caught", sample, "1 passed, 0 failed"},
		{"survives", "rule: r\ntest: TestAbs\nfile: abs.go\n- n < 0\n+ n <= 0", "passes without the rule"},
		{"broken", "rule: r\ntest: TestAbs\nfile: abs.go\n- n < 0\n+ m < 0", "does not compile"},
		{"misnamed", strings.Replace(sample, "TestAbs", "TestAb", 1), "no test called TestAb ran"},
		{"stale", "rule: r\ntest: TestAbs\nfile: abs.go\n- n > 0", "has it 0 times"},
		{"ambiguous", "rule: r\ntest: TestAbs\nfile: abs.go\n- return", "has it 2 times"},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			mutations, err := parse(filepath.Join(dir, "testdata", "mutations.txt"), c.text)
			if err != nil {
				t.Fatal(err)
			}
			var out strings.Builder
			failed := runner{timeout: time.Minute}.run(t.Context(), &out, mutations)
			if !strings.Contains(out.String(), c.want) || (failed == 0) != (c.name == "caught") {
				t.Errorf("%d failed, and the report lacks %q:\n%s", failed, c.want, &out)
			}
		})
	}
}
