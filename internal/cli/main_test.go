package cli

import (
	"errors"
	"flag"
	"fmt"
	"log"
	"net/url"
	"os"
	"os/exec"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"go.etcd.io/etcd/server/v3/embed"

	"github.com/takt/takt/takttest"
)

// TestMain puts this executable on the PATH as takt, and as etcd.
func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // these tests mostly wait for leases
	testscript.Main(withoutSettings{m}, map[string]func(){
		"takt": func() { os.Exit(Main(os.Args[1:], os.Stdin, os.Stdout, os.Stderr)) },
		"etcd": func() { log.Fatal(runEtcd(os.Args[1], os.Args[2], os.Args[3])) },
	})
}

// runEtcd is an etcd with default limits and mutual TLS.
func runEtcd(clientAddr, peerAddr, tlsDir string) error {
	c := embed.NewConfig()
	c.Dir, c.LogLevel = "etcd", "error"
	c.ListenClientUrls, c.ListenPeerUrls = []url.URL{{Scheme: "https", Host: clientAddr}}, []url.URL{{Scheme: "http", Host: peerAddr}}
	c.AdvertiseClientUrls, c.AdvertisePeerUrls = c.ListenClientUrls, c.ListenPeerUrls
	c.ClientTLSInfo.CertFile, c.ClientTLSInfo.KeyFile, c.ClientTLSInfo.TrustedCAFile = tlsDir+"/tls.crt", tlsDir+"/tls.key", tlsDir+"/ca.crt"
	c.BcryptCost = 4
	c.InitialCluster = c.InitialClusterFromName(c.Name)
	etcd, err := embed.StartEtcd(c)
	if err != nil {
		return err
	}
	<-etcd.Server.ReadyNotify()
	fmt.Println("ready")
	return <-etcd.Err()
}

// withoutSettings keeps the tests away from any cluster that their user works with.
type withoutSettings struct{ *testing.M }

func (m withoutSettings) Run() int {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "TAKT_") {
			_ = os.Unsetenv(name)
		}
	}
	return m.M.Run()
}

// TestScripts runs testdata/script/*.txtar, which have these commands beside testscript's:
//
//	serve                        start a server, and set TAKT_SERVER
//	exits CODE PROGRAM...        exec, for a given exit code
//	await FILE                   wait until a file exists
//	eventually REGEXP PROGRAM... exec again and again, until standard output matches
func TestScripts(t *testing.T) {
	t.Parallel()
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			env.Values[testKey{}] = env.T()
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": func(ts *testscript.TestScript, _ bool, _ []string) {
				ts.Setenv("TAKT_SERVER", takttest.Start(ts.Value(testKey{}).(testing.TB), 1).Addrs())
			},
			"exits": scriptExits,
			"await": func(ts *testscript.TestScript, _ bool, args []string) {
				poll(ts, func() bool { _, err := os.Stat(ts.MkAbs(args[0])); return err == nil })
			},
			"eventually": func(ts *testscript.TestScript, _ bool, args []string) {
				pattern := regexp.MustCompile("(?m)" + args[0])
				poll(ts, func() bool { return ts.Exec(args[1], args[2:]...) == nil && pattern.MatchString(ts.ReadFile("stdout")) })
			},
		},
	})
}

type testKey struct{}

func scriptExits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

func poll(ts *testscript.TestScript, done func() bool) {
	for start := time.Now(); !done(); time.Sleep(20*time.Millisecond + time.Since(start)/4) {
		if time.Since(start) > 30*time.Second {
			ts.Fatalf("gave up waiting")
		}
	}
}
