package cli

import (
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

// replayConsole runs the "$ " lines of each console block of a page against the server
// at addr, and wants the block's other lines as their output. swaps are pairs of
// other addresses in the page, and those to use in their place.
func replayConsole(t *testing.T, dir *proctest.Dir, page, addr string, swaps ...string) {
	t.Helper()
	text, err := os.ReadFile("../../" + page)
	if err != nil {
		t.Fatal(err)
	}
	blocks := regexp.MustCompile("(?s)```console\n(.*?)```").FindAllStringSubmatch(strings.NewReplacer(append(swaps, defaultAddress, addr)...).Replace(string(text)), -1)
	if len(blocks) == 0 {
		t.Fatalf("%s has no console block", page)
	}
	for _, block := range blocks {
		script, want := "export TAKT_SERVER="+addr+"\n", ""
		for line := range strings.Lines(block[1]) {
			if command, ok := strings.CutPrefix(line, "$ "); ok {
				script += command
			} else {
				want += line
			}
		}
		p := dir.Start("sh", "-c", script)
		if p.WantExit(0); strings.TrimSpace(p.Output()) != strings.TrimSpace(want) {
			t.Errorf("%s wants:\n%s", page, block[1])
		}
	}
}

func TestShellPage(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	replayConsole(t, c.Dir, "docs/shell.md", c.addrs[0])
}

func TestSecurityPage(t *testing.T) {
	slow(t)
	testenv.Program(t, "curl")
	testenv.Program(t, "openssl")
	dir, addr := proctest.NewDir(t), testenv.Addr(t)
	dir.Start("takt", "init", "127.0.0.1").WantExit(0)
	server := dir.Start("takt", "serve", "--tls", "takt-tls/server-a", "--listen", addr, "--data", "data")
	proctest.Await(t, "the server", func() bool { return strings.Contains(server.Output(), "ready") })
	replayConsole(t, dir, "docs/security.md", addr)
}
