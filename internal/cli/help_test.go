package cli

import (
	"bytes"
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryCommandHasHelpWithAnExample(t *testing.T) {
	visit(newRoot(), func(cmd *cobra.Command) {
		if !cmd.Hidden && (cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath())) {
			t.Errorf("%s lacks a summary or an example", cmd.CommandPath())
		}
	})
	for line, want := range map[string]string{
		"--version":           "takt version",
		"lock --version":      "takt version",
		"completion bash":     "__start_takt",
		"__complete member r": "remove",
	} {
		var out bytes.Buffer
		if code := Main(strings.Fields(line), nil, &out, &out); code != 0 || !strings.Contains(out.String(), want) {
			t.Errorf("takt %s: exit code %d, and %.200q", line, code, &out)
		}
	}
}
