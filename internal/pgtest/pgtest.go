//go:build linux

// Package pgtest starts PostgreSQL servers for tests, on loopback.
package pgtest

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5"

	"github.com/takt/takt/internal/proctest"
	"github.com/takt/takt/internal/testenv"
)

// Server is a PostgreSQL server that lasts as long as a test. Its superuser is
// "postgres", and it asks for no password.
type Server struct {
	Addr     string
	t        testing.TB
	bin, dir string
	account  *syscall.Credential
	cmd      *exec.Cmd
}

// Start makes a server with the given databases, which can prepare transactions.
// It costs about a second, so share one among subtests.
func Start(t testing.TB, databases ...string) *Server {
	t.Helper()
	debian, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is well formed
	slices.Reverse(debian)
	s := &Server{t: t, bin: filepath.Dir(testenv.Program(t, append([]string{"initdb"}, debian...)...)), Addr: testenv.Addr(t)}

	var err error
	s.dir, err = os.MkdirTemp("", "pgtest") // another user cannot enter t.TempDir
	s.check(err)
	t.Cleanup(func() {
		s.Crash()
		if t.Failed() {
			log, _ := os.ReadFile(filepath.Join(s.dir, "log"))
			t.Logf("the end of PostgreSQL's log:\n%s", log[max(0, len(log)-2000):])
		}
		s.check(os.RemoveAll(s.dir))
	})
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		s.account = &syscall.Credential{Uid: nobody, Gid: nobody}
		s.check(os.Chown(s.dir, nobody, nobody))
	}
	if out, err := s.command("initdb", "--username=postgres", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8", "--wal-segsize=1").CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, out)
	}
	s.Restart()
	for _, name := range databases {
		s.Exec(t, "postgres", "CREATE DATABASE "+name)
	}
	return s
}

func (s *Server) check(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s *Server) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(s.bin, name), append([]string{"-D", "data"}, args...)...)
	cmd.Dir = s.dir
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: s.account, Pdeathsig: syscall.SIGQUIT}
	return cmd
}

// Crash ends every process of the server at once, with no checkpoint, so that it
// next starts by replaying its log.
func (s *Server) Crash() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(syscall.SIGQUIT) // it may have died already
		_ = s.cmd.Wait()
		s.cmd = nil
	}
}

// Restart crashes the server if it runs, and starts it with settings such as
// "--max_prepared_transactions=0".
func (s *Server) Restart(settings ...string) {
	s.t.Helper()
	s.Crash()
	host, port, err := net.SplitHostPort(s.Addr)
	s.check(err)
	log, err := os.OpenFile(filepath.Join(s.dir, "log"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o644)
	s.check(err)
	defer log.Close()
	// -F spares the disk: what a crashed process has written still reaches the files.
	cmd := s.command("postgres", append([]string{"-h", host, "-p", port, "-k", "", "-F", "--shared_buffers=8MB", "--max_prepared_transactions=50"}, settings...)...)
	cmd.Stderr = log
	s.check(cmd.Start())
	s.cmd = cmd
	proctest.Await(s.t, "PostgreSQL to start", func() bool {
		conn, err := pgx.Connect(context.Background(), s.URL("postgres"))
		return err == nil && conn.Close(context.Background()) == nil
	})
}

// URL is the superuser's way to a database.
func (s *Server) URL(database string) string { return URL("postgres", s.Addr, database) }

// URL is the way to a database for any role, at any address.
func URL(role, addr, database string) string {
	return fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", role, addr, database)
}

// Exec runs statements as the superuser, and returns the first value of the last row, if any.
func (s *Server) Exec(t testing.TB, database, sql string) (value string) {
	t.Helper()
	conn, err := pgx.Connect(context.Background(), s.URL(database))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close(context.Background())
	results, err := conn.PgConn().Exec(context.Background(), sql).ReadAll()
	if err != nil {
		t.Fatalf("%s: %v", sql, err)
	}
	for _, result := range results {
		for _, row := range result.Rows {
			value = string(row[0])
		}
	}
	return value
}

// Prepared lists the prepared transactions of all databases, separated by spaces.
func (s *Server) Prepared(t testing.TB) string {
	t.Helper()
	return s.Exec(t, "postgres", "SELECT string_agg(gid, ' ' ORDER BY gid) FROM pg_prepared_xacts")
}
