package schedule

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

func TestNotations(t *testing.T) {
	const want = "r1(x) w2(x) c1 a2"
	for _, text := range []string{
		want,
		"r1(x)w2(x)c1a2",
		"R1[x], W2[x], C1, A2.",
		"S1: r1(x); w2(x); e1; c1; a2;",
		"H = r₁[x] → w₂[x] → c₁ → a₂",
		"Schedule A: b1 r1 ( x ) -> w2( x, 5 ) -> c1 -> a2",
		"$r_1(x) w_{2}(x) c_1 a_2$",
		"r1[x=50]...w2[x=-40]...c1...a2",
		"T1:R(x), T2: W(x), T1:Commit, T2:Abort",
		"read1(x) write2(x) commit T1 rollback 2",
		"\ufeff# a comment, with r9(z)\r\n\r\nr1(x)\u00a0w2(x) # more\r\n\tc1\ra2",
		"r1 w2 c1 a2",
	} {
		if s, err := Parse(text); err != nil || s.String() != want {
			t.Errorf("%q reads as %v, %v", text, s, err)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		" # nothing":                   "line 1, column 11: there is no operation",
		"r1(x)\r\n→ q2(x)":             `line 2, column 3: "q2(x)" is not an operation`,
		"r(x)":                         "is not an operation",
		"r1(x w2(x)":                   `the brackets of "r1(x" do not match`,
		"r1(x]":                        "do not match",
		"r1()":                         "should name one item",
		"r1(x,y)":                      "should name one item",
		"w1(x=1,y=2)":                  "should name one item",
		"c1(x)":                        "only a read or a write takes an item",
		"c1 r1(x)":                     `column 4: "r1(x)" comes after c1`,
		"a1 c1":                        "comes after a1",
		"r1(x) w2":                     "some operations name an item",
		"w2 r1(y)":                     "some operations name an item",
		"r1(x) w2(X)":                  "x and X may be one item or two",
		"r99999999999(x)":              "too large",
		strings.Repeat("r1", MaxOps+1): "at most 100000 operations",
	} {
		if len(text) > MaxOps && testing.Short() {
			continue
		}
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40q: %v, want %q", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add("S: r₁[x] → w_{2}(y,5); T1:Commit # c2\na2")
	f.Add("w1 w2 r1 ſtart3")
	f.Fuzz(func(t *testing.T, text string) {
		s, err := Parse(text)
		if err != nil {
			if _, ok := errors.AsType[*SyntaxError](err); !ok {
				t.Fatal(err)
			}
			return
		}
		if again, err := Parse(s.String()); err != nil || !slices.Equal(s, again) {
			t.Fatalf("%v reads back as %v, %v", s, again, err)
		}
		Analyse(s)
	})
}
