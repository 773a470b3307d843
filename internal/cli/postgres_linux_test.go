package cli

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/takt/takt"
	"github.com/takt/takt/adapter/postgres"
	"github.com/takt/takt/internal/pgtest"
	"github.com/takt/takt/internal/proctest"
)

// twoDatabases is a server that recovers two PostgreSQL servers, through proxies.
type twoDatabases struct {
	*processCluster
	pg       [2]*pgtest.Server
	recovery [2]*pgtest.Proxy
}

const password = "s3cret"

func TestPostgres(t *testing.T) {
	slow(t)
	var w twoDatabases
	var urls [2]string
	for i := range w.pg {
		w.pg[i] = pgtest.Start(t)
		w.pg[i].Exec(t, "postgres", "CREATE TABLE done (name text)")
		w.recovery[i] = w.pg[i].Proxy(t)
		urls[i] = pgtest.URL("postgres:"+password, w.recovery[i].Addr, "postgres")
	}
	secret := filepath.Join(t.TempDir(), "url")
	if err := os.WriteFile(secret, []byte("\ufeff"+urls[1]+"\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	w.processCluster = startCluster(t, 1, "--postgres", "airline="+urls[0], "--postgres", "hotel=@"+secret, "--recover-after", "0.25")
	w.Env = append(w.Env, "TAKT_POSTGRES_AIRLINE="+w.pg[0].URL("postgres"), "TAKT_POSTGRES_HOTEL="+w.pg[1].URL("postgres"))

	for _, victim := range []string{"client", "coordinator", "database"} {
		w.killAtEveryStep(t, victim)
	}
	w.pausedHolder(t)
	w.refusals(t)

	w.pg[1].Crash()
	proctest.Await(t, "the status to miss a database", func() bool {
		p := w.Start("takt", "status")
		return p.Wait() == 0 && strings.Contains(p.Output(), "hotel: 0 in doubt when last seen; failed to connect")
	})
	wantOutput(t, w.Start("sh", "-c", "takt status --json >status && ! grep -r "+password+" status data0/member/snap"), 0)
	if log := w.servers[0].Output(); strings.Contains(log, password) || !strings.Contains(log, "failed to connect") {
		t.Error("the log should have the failure, and not the password")
	}

	// On a slow machine, so eager a recovery could abort the page's transactions.
	w.pg[1].Restart()
	w.kill(w.servers[0])
	w.commands[0] = append(w.commands[0], "--recover-after", "5")
	w.revive()
	replayConsole(t, w.Dir, "docs/postgres.md", w.addrs[0])
}

func TestSchedulesPage(t *testing.T) {
	replayConsole(t, proctest.NewDir(t), "docs/schedules.md", defaultAddress)
}

const prepare, commit = "PREPARE TRANSACTION", "COMMIT PREPARED"

// commitSteps are the places at which a client can be held, by what it says to the two databases.
var commitSteps = []struct {
	name  string
	traps func(a, b *pgtest.Proxy) []*pgtest.Trap
}{
	{"working", func(_, b *pgtest.Proxy) []*pgtest.Trap { return []*pgtest.Trap{b.Before("INSERT")} }},
	{"preparing", func(a, b *pgtest.Proxy) []*pgtest.Trap { return []*pgtest.Trap{a.Before(prepare), b.Before(prepare)} }},
	{"half-prepared", func(a, b *pgtest.Proxy) []*pgtest.Trap { return []*pgtest.Trap{a.After(prepare), b.Before(prepare)} }},
	{"prepared", func(a, b *pgtest.Proxy) []*pgtest.Trap { return []*pgtest.Trap{a.After(prepare), b.After(prepare)} }},
	{"proposing", func(a, b *pgtest.Proxy) []*pgtest.Trap { return []*pgtest.Trap{a.After(prepare), b.After(prepare)} }},
	{"decided", func(a, b *pgtest.Proxy) []*pgtest.Trap { return []*pgtest.Trap{a.Before(commit), b.Before(commit)} }},
	{"half-committed", func(a, b *pgtest.Proxy) []*pgtest.Trap { return []*pgtest.Trap{a.After(commit), b.Before(commit)} }},
	{"committed", func(a, b *pgtest.Proxy) []*pgtest.Trap { return []*pgtest.Trap{a.After(commit), b.After(commit)} }},
}

const proposing = 4 // its index; a transaction that is further on has been decided

func sprung(t *testing.T, what string, traps []*pgtest.Trap) []*pgtest.Trap {
	t.Helper()
	for _, trap := range traps {
		proctest.Await(t, what, trap.Sprung)
	}
	return traps
}

func pass(traps []*pgtest.Trap) {
	for _, trap := range traps {
		trap.Pass()
	}
}

// killAtEveryStep holds a client at each step, so that one death strikes at them all.
func (w twoDatabases) killAtEveryStep(t *testing.T, victim string) {
	proctest.Await(t, "the server to reach both databases", func() bool {
		status, _ := takt.StatusOf(t.Context(), w.addrs[0])
		return len(status.Sites) == 2 && status.Sites[0].Problem+status.Sites[1].Problem == ""
	})
	recovery := sprung(t, "a sweep", []*pgtest.Trap{w.recovery[0].Before("takt:"), w.recovery[1].Before("takt:")})
	var clients []*proctest.Process
	var held [][]*pgtest.Trap
	for _, step := range commitSteps {
		name, a, b := victim+"-"+step.name, w.pg[0].Proxy(t), w.pg[1].Proxy(t)
		w.Write(name, fmt.Sprintf("add %s 1\nsql a INSERT INTO done VALUES ('%[1]s')\nsql b INSERT INTO done VALUES ('%[1]s')\n", name))
		traps := step.traps(a, b)
		clients = append(clients, w.Start("takt", "txn", name,
			"--postgres", "a="+pgtest.URL("postgres", a.Addr, "postgres"), "--postgres", "b="+pgtest.URL("postgres", b.Addr, "postgres")))
		held = append(held, sprung(t, name, traps))
	}
	// One proposal is left unread in the coordinator's socket.
	coordinator := w.servers[0]
	proctest.Signal(t, coordinator.Pid, syscall.SIGSTOP)
	pass(held[proposing])
	held[proposing] = nil
	time.Sleep(50 * time.Millisecond) // if it is not sent by then, this step is the one before

	switch victim {
	case "client":
		for _, client := range clients {
			if !client.Exited() { // once decided, it does not wait for ever
				_ = syscall.Kill(client.Pid, syscall.SIGKILL)
			}
			client.Wait()
		}
		proctest.Signal(t, coordinator.Pid, syscall.SIGCONT)
	case "coordinator":
		w.kill(coordinator)
	case "database":
		w.pg[1].Crash()
		proctest.Signal(t, coordinator.Pid, syscall.SIGCONT)
	}
	for step, traps := range held {
		if victim == "client" && step > proposing {
			for _, trap := range traps {
				trap.Drop() // or its last words would do recovery's work
			}
		} else {
			pass(traps)
		}
	}
	if w.revive(); victim == "database" {
		w.pg[1].Restart()
	}
	pass(recovery)

	for _, client := range clients {
		client.Wait()
	}
	proctest.Await(t, "recovery", func() bool {
		// A dead client's PREPARE may still be on its way, inside its transaction.
		const open = "SELECT count(*) FROM pg_stat_activity WHERE backend_xid IS NOT NULL"
		return w.pg[0].Exec(t, "postgres", open)+w.pg[1].Exec(t, "postgres", open) == "00" && w.pg[0].Prepared(t)+w.pg[1].Prepared(t) == ""
	})
	c := w.client()
	for step, client := range clients {
		name := victim + "-" + commitSteps[step].name
		count := "SELECT count(*) FROM done WHERE name = '" + name + "'"
		got := w.pg[0].Exec(t, "postgres", count) + w.pg[1].Exec(t, "postgres", count) + cmp.Or(string(must(c.Get(t.Context(), name))), "0")
		code := client.Wait()
		mustCommit := code == 0 || step > proposing
		mustAbort := code > 0 && code != exitLost || victim == "client" && step < proposing
		if allowed := got == "111" && !mustAbort || got == "000" && !mustCommit; !allowed {
			t.Errorf("%s: the client exited with %d, and the databases and the store have %s", name, code, got)
		}
		t.Logf("%s: exit %d, %s", name, code, got)
	}
}

// pausedHolder stops a holder, watchdog and all, and later lets only its command go on.
func (w twoDatabases) pausedHolder(t *testing.T) {
	page := string(must(os.ReadFile("../../docs/postgres.md")))
	_, fence, _ := strings.Cut(page, postgres.FenceTable+";\n\n")
	fence, _, _ = strings.Cut(fence, ";")
	w.pg[0].Exec(t, "postgres", postgres.FenceTable)
	w.Write("write", "takt txn --postgres airline >$1.out 2>&1 <<EOF\n"+
		"sql airline "+strings.NewReplacer("\n", " ", "$1", "'job'", "$2", "$TAKT_TOKEN").Replace(fence)+"\n"+
		"sql airline INSERT INTO done VALUES ('holder $1')\nEOF\necho $? >$1.exit\n")

	first := w.Start("takt", "lock", "--ttl", "1", "job", "--", "sh", "-c", "echo $TAKT_TOKEN >token; sleep 600")
	token := w.Read("token")
	proctest.Signal(t, first.Pid, syscall.SIGSTOP)
	w.Start("takt", "lock", "job", "--", "sh", "write", "second").WantExit(0)
	// The watchdog has killed the command by now. This is a write that was already out of its reach.
	w.Start("env", "TAKT_TOKEN="+token, "sh", "write", "first").WantExit(0)
	if code, out := w.Number("first.exit"), w.Read("first.out"); code != exitNo || !strings.Contains(out, "no_higher_token_seen") {
		t.Errorf("the paused holder's write exited with %d: %s", code, out)
	}
	if got := w.pg[0].Exec(t, "postgres", "SELECT string_agg(name, ',') FROM done WHERE name LIKE 'holder%'"); got != "holder second" {
		t.Errorf("the table has %q", got)
	}
}

func (w twoDatabases) refusals(t *testing.T) {
	for _, c := range []struct {
		script, flag string
		code         int
		text         string
	}{
		{"put k v\nbegin\nsql train SELECT 1\ncommit", "airline", exitInput, `line 3: there is no database "train"`},
		{"sql airline commit;", "airline", exitInput, "may not begin or end a transaction"},
		{"put k v\nsql airline SELECT 1; COMMIT", "airline", exitNo, "multiple commands"},
		{"put k v\nbegin\nsql airline SELEKT 1\ncommit", "airline", exitNo, "line 3: airline: ERROR: syntax error"},
		{"", "train", exitUsage, "$TAKT_POSTGRES_TRAIN is not set"},
		{"", "postgres://u:" + password + "@host/db?sslmode=disable", exitUsage, "takes NAME=URL"},
	} {
		w.Write("script", c.script)
		p := w.Start("takt", "txn", "--postgres", c.flag, "script")
		if wantOutput(t, p, c.code, c.text); strings.Contains(p.Output(), password) {
			t.Error("an error has the password")
		}
	}
	w.Start("takt", "get", "k").WantExit(exitNo)
}
