package cli

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

func TestInitPrintsAWorkingCluster(t *testing.T) {
	slow(t)
	dir := proctest.NewDir(t)
	setUp := dir.Start("takt", "init", "127.0.0.1", "127.0.0.1", "localhost:7432")
	setUp.WantExit(0)
	// The commands are run as printed, but on free ports.
	ports := map[string]string{}
	script := regexp.MustCompile(`(127.0.0.1|localhost):74\d\d`).ReplaceAllStringFunc(setUp.Output(), func(addr string) string {
		if ports[addr] == "" {
			ports[addr] = addr[:9] + strings.TrimPrefix(testenv.Addr(t), "127.0.0.1")
		}
		return ports[addr]
	})
	var servers []*proctest.Process
	for i, line := range regexp.MustCompile(`(?m)^takt serve .*`).FindAllString(script, -1) {
		servers = append(servers, dir.Start("sh", "-c", fmt.Sprint("exec ", line, " --data data", i)))
	}
	for _, server := range servers {
		proctest.Await(t, "a server", func() bool { return strings.Contains(server.Output(), "ready") })
	}
	client := func(line string) *proctest.Process {
		return dir.Start("sh", "-c", regexp.MustCompile(`(?m)^export .*`).FindString(script)+"\n"+line)
	}
	wantOutput(t, client("takt lock a -- takt locks"), 0, "holds")
	wantOutput(t, client("takt status | grep -c standby"), 0, "2")
	wantOutput(t, client("takt time --json"), 0, "offset_s")
	for _, line := range []string{"evict a", "backup file", "member remove c", "member add d=" + testenv.Addr(t)} {
		wantOneMessage(t, client("takt "+line), exitDenied, "needs the role admin")
	}
	wantOutput(t, client("takt member list && takt backup file --tls takt-tls/admin"), 0, "voting", "saved")
	wantOutput(t, client("takt lock a -c 'takt evict a --tls takt-tls/admin; sleep 100'"), exitLost, "evicted")
	wantOneMessage(t, client("TAKT_TLS= takt lock a -- true"), exitUnavailable, "--tls")
	wantOutput(t, client("takt init --dir other >/dev/null; takt locks --tls other/client"), exitUnavailable, "unknown authority", "--tls")
	if open := client("find data0 file -maxdepth 1 -perm /077"); open.Wait() != 0 || open.Output() != "" {
		t.Error("the data folder or the backup is not private")
	}
}
