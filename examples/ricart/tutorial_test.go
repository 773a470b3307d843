package ricart

import (
	"os"
	"strings"
	"testing"
)

func TestTheTutorialShowsThisCode(t *testing.T) {
	tutorial, err := os.ReadFile("../../docs/tutorial.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"ricart.go", "ricart_test.go", "node/main.go"} {
		code, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		asTheReaderHasIt := strings.ReplaceAll(string(code), "github.com/takt/takt/examples/ricart", "example.com/ricart")
		if !strings.Contains(string(tutorial), asTheReaderHasIt) {
			t.Errorf("the tutorial differs from %s", name)
		}
	}
}
