package main

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

func TestMain(m *testing.M) {
	if os.Getenv("BE_NODE") != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

func TestThreeProcessesTakeTurns(t *testing.T) {
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	dir, peers := proctest.NewDir(t), testenv.Addrs(t, 3)
	var nodes []*proctest.Process
	for id := range peers {
		nodes = append(nodes, dir.Start(append([]string{"sh", "-c", `BE_NODE=1 exec "$0" "$@" >>turns`, self, fmt.Sprint(id)}, peers...)...))
	}
	var lines []string
	proctest.Await(t, "nine turns", func() bool {
		lines = strings.Split(dir.Read("turns"), "\n")
		return len(lines) == 18
	})
	for i := 0; i < len(lines); i += 2 {
		if id, ok := strings.CutSuffix(lines[i], " enters"); !ok || lines[i+1] != id+" leaves" {
			t.Fatalf("the turns overlap: %q", lines)
		}
	}
	for _, node := range nodes {
		proctest.Signal(t, node.Pid, syscall.SIGINT)
		node.WantExit(0)
	}
}
