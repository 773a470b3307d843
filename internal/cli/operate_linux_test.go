package cli

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/takt/takt/internal/backup"
	"github.com/takt/takt/internal/engine"
	"github.com/takt/takt/internal/journal"
	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

func TestOneServerGrowsIntoThreeAndReplacesADeadOne(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	addrs, peers := append(c.addrs, testenv.Addrs(t, 3)...), testenv.Addrs(t, 4)
	c.Env = []string{"TAKT_SERVER=" + strings.Join(addrs, ",")}
	c.addrs = addrs
	client := c.client()
	c.addrs = addrs[:1]
	held, err := client.Lock(t.Context(), "held")
	if err != nil {
		t.Fatal(err)
	}

	wantOutput(t, c.Start("takt", "member", "add", "b="+peers[1]), exitNo, "--cluster a=HOST:PORT")
	c.kill(c.servers[0])
	c.commands[0] = append(c.commands[0], "--name", "a", "--cluster", "a="+peers[0])
	c.revive()
	stranger := c.Start("takt", "serve", "--listen", addrs[1], "--data", "stranger", "--name", "b", "--cluster", "a="+peers[0]+",b="+peers[1])
	wantOneMessage(t, stranger, exitNo, "takt member add b="+peers[1])
	alone := c.Start("takt", "serve", "--join", "--listen", addrs[1], "--data", "b", "--name", "b", "--cluster", "c="+peers[2]+",b="+peers[1])
	wantOneMessage(t, alone, exitNo, "--join found no server")

	add := func(i int) *proctest.Process {
		name := string(rune('a' + i))
		added := c.Start("takt", "member", "add", name+"="+peers[i])
		added.WantExit(0)
		lines := strings.Split(strings.TrimSpace(added.Output()), "\n")
		return c.Start(append(strings.Fields(lines[len(lines)-1]), "--listen", addrs[i], "--data", name)...)
	}
	awaitVoters := func(want ...string) {
		proctest.Await(t, fmt.Sprint("the voters ", want), func() bool {
			var members []memberJSON
			text, _ := exec.Command("takt", "member", "list", "--json", "--server", strings.Join(addrs, ",")).Output()
			_ = json.Unmarshal(text, &members)
			return slices.EqualFunc(members, want, func(m memberJSON, name string) bool { return m.Voting && m.Name == name })
		})
	}
	b := add(1)
	add(2)
	awaitVoters("a", "b", "c")
	wantOutput(t, c.Start("takt", "member", "add", "b="+peers[3]), exitNo, "already a server")
	wantOutput(t, c.Start("takt", "member", "remove", "nobody"), exitNo, "no such member")

	c.kill(c.servers[0])
	proctest.Await(t, "the removal", func() bool { return c.Start("takt", "member", "remove", "a").Wait() == 0 })
	add(3)
	awaitVoters("b", "c", "d")
	c.Start("takt", "member", "remove", "b").WantExit(0)
	wantOutput(t, b, exitNo, "removed from its cluster")
	wantOutput(t, c.Start("takt", "lock", "-n", "held", "--", "true"), exitNo)
	if err := held.Err(); err != nil {
		t.Fatal(err)
	}
}

func TestBackupAndRestore(t *testing.T) {
	slow(t)
	c := startCluster(t, 1, "--max-ttl", "10s")
	runOnce(c.Dir).WantExit(0)
	wantOutput(t, c.Start("takt", "backup", "saved"), 0, "saved")
	if info, err := os.Stat(filepath.Join(c.Path, "saved")); err != nil || info.Mode().Perm() != 0o600 {
		t.Fatal(info, err)
	}
	late, err := c.client().Lock(t.Context(), "late")
	if err != nil {
		t.Fatal(err)
	}
	c.kill(c.servers...)

	saved, _ := os.ReadFile(filepath.Join(c.Path, "saved"))
	c.Write("short", string(saved[:len(saved)-1]))
	wantOneMessage(t, c.Start("takt", "restore", "short", "--data", "new"), exitInput, "truncated or corrupt")
	wantOneMessage(t, c.Start("takt", "restore", "saved", "--data", "data0"), exitNo, "already has")
	if c.Has("new") {
		t.Fatal("a refused restore made a folder")
	}

	restored := newCluster(t, 3)
	for i := range 3 {
		wantOutput(t, restored.Start("takt", "restore", filepath.Join(c.Path, "saved"), "--data", fmt.Sprint("data", i)), 0, "10s")
	}
	restored.revive()
	wantOutput(t, restored.Start("takt", "status"), 0, "restored from a backup")
	l, err := restored.client().Lock(t.Context(), "late")
	if err != nil || late.Err() == nil || l.Token() <= late.Token() {
		t.Fatalf("the holder from after the backup is not fenced off: %v, %v", err, late.Err())
	}
	if runOnce(restored.Dir).WantExit(0); restored.Has("ran") {
		t.Fatal("the restored cluster forgot the job's run")
	}
}

func TestFlagsComeFromTheEnvironment(t *testing.T) {
	slow(t)
	dir, addr := proctest.NewDir(t), testenv.Addr(t)
	dir.Env = []string{"TAKT_LISTEN=" + addr, "TAKT_SERVER=" + addr, "TAKT_DATA=here", "TAKT_MAX_TTL=3", "TAKT_LOCK_TTL=4s"}
	server := dir.Start("takt", "serve")
	proctest.Await(t, "the server", func() bool { return strings.Contains(server.Output(), "ready") })
	wantOutput(t, dir.Start("takt", "lock", "x", "--", "true"), exitUsage, "a TTL of 4s; the longest is 3s")
	dir.Start("takt", "lock", "--ttl", "3", "x", "--", "true").WantExit(0)
	if !dir.Has("here") {
		t.Fatal("TAKT_DATA was not used")
	}
	dir.Env = []string{"TAKT_MAX_TTL=soon"}
	wantOneMessage(t, dir.Start("takt", "serve"), exitUsage, "TAKT_MAX_TTL")
}

func TestHTTPPage(t *testing.T) {
	slow(t)
	testenv.Program(t, "curl")
	testenv.Program(t, "python3")
	c := startCluster(t, 1)
	replayConsole(t, c.Dir, "docs/http.md", c.addrs[0])

	page, err := os.ReadFile("../../docs/http.md")
	if err != nil {
		t.Fatal(err)
	}
	_, program, _ := strings.Cut(string(page), "```python\n")
	program, _, _ = strings.Cut(program, "```")
	c.Write("lock.py", strings.ReplaceAll(program, defaultAddress, c.addrs[0]))
	wantOutput(t, c.Start("python3", "lock.py"), 0, "step 2 under token")
	c.Start("takt", "lock", "-n", "report", "--", "true").WantExit(0)
}

func TestOperationsPage(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	replayConsole(t, c.Dir, "docs/operations.md", c.addrs[0])
}

// Each version's files hold the same: two stores, a deleted key, the run of runOnce, and in
// the data folder, an HTTP client's lock.
func TestEveryFormatOpens(t *testing.T) {
	slow(t)
	for version := 1; version <= max(engine.FolderFormat, journal.Format, backup.Format); version++ {
		fixture, _ := filepath.Abs(fmt.Sprint("testdata/formats/", version))
		folder, restored := newCluster(t, 1), newCluster(t, 1)
		folder.Start("sh", "-c", `tar -xzf "$0" && mv data data0`, fixture+".tar.gz").WantExit(0)
		restored.Start("takt", "restore", fixture+".backup", "--data", "data0").WantExit(0)
		for _, c := range []*processCluster{folder, restored} {
			c.revive()
			wantOutput(t, c.Start("takt", "get", "greeting"), 0, "hello")
			wantOutput(t, c.Start("takt", "get", "--store", "ledger", "balance"), 0, "100")
			wantOutput(t, c.Start("takt", "store", "list"), 0, "timestamp")
			c.Start("takt", "get", "gone").WantExit(exitNo)
			if runOnce(c.Dir).WantExit(0); c.Has("ran") {
				t.Errorf("format %d: the job's run is forgotten", version)
			}
		}
		wantOutput(t, folder.Start("takt", "locks"), 0, "held", "kept", "1799102071775790")
	}
}

func TestDemo(t *testing.T) {
	slow(t)
	dir := proctest.NewDir(t)
	dir.Env = []string{"TMPDIR=" + dir.Path}
	wantOutput(t, dir.Start("takt", "demo"), 0, "the coordinator, with SIGKILL", "while it holds", "The audit passed")
	if left, _ := filepath.Glob(filepath.Join(dir.Path, "takt-demo*")); left != nil {
		t.Fatal("the demo left", left)
	}
}

func TestReadme(t *testing.T) {
	slow(t)
	c := startCluster(t, 1)
	replayConsole(t, c.Dir, "README.md", c.addrs[0])
}
