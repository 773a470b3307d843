package main

import (
	"context"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/jackc/pgx/v5"

	"github.com/takt/takt/internal/testenv"
)

// postgresURL is the address of one server with default durability. Each name
// gives a server of its own.
func (r *rig) postgresURL(ctx context.Context, name string) (string, error) {
	c, err := r.cluster("postgres "+name, func() (cluster, error) { return r.startPostgres(ctx) })
	return postgresURL(c.leader), err
}

func postgresURL(addr string) string { return "postgres://bench@" + addr + "/postgres?sslmode=disable" }

// postgresClient is a new connection, for the current row.
func (r *rig) postgresClient(ctx context.Context) (*pgx.Conn, error) {
	url, err := r.postgresURL(ctx, "main")
	if err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(ctx, url)
	if err == nil {
		r.afterRow(func() { conn.Close(ctx) })
	}
	return conn, err
}

func (r *rig) startPostgres(ctx context.Context) (cluster, error) {
	installed, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb") // the pattern is well formed
	if len(installed) == 0 {
		return cluster{}, notInstalled("postgresql")
	}
	bin := filepath.Dir(installed[len(installed)-1])
	addrs, err := testenv.FreeAddrs(1)
	if err != nil {
		return cluster{}, err
	}
	dir, err := r.tempDir("postgres")
	if err != nil {
		return cluster{}, err
	}
	var prefix []string
	if os.Geteuid() == 0 { // PostgreSQL refuses to run as root
		const nobody = 65534
		prefix = []string{"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "--pdeathsig=keep"}
		if err := os.Chown(dir, nobody, nobody); err != nil {
			return cluster{}, err
		}
	}
	command := func(name string, args ...string) *exec.Cmd {
		line := append(append(prefix, filepath.Join(bin, name), "-D", "."), args...)
		cmd := exec.Command(line[0], line[1:]...)
		cmd.Dir = dir
		return cmd
	}
	c := cluster{leader: addrs[0], addrs: addrs}
	if _, err := output(command("initdb", "--username=bench", "--auth=trust", "--no-sync", "--no-locale", "--encoding=UTF8")); err != nil {
		return c, err
	}
	if _, err := r.start(command("postgres", "-h", "127.0.0.1", "-p", port(c.leader), "-k", "",
		"--max_connections=300", "--max_prepared_transactions=300")); err != nil {
		return c, err
	}
	return c, r.await(ctx, "postgres", func(ctx context.Context) error {
		conn, err := pgx.Connect(ctx, postgresURL(c.leader))
		if err != nil {
			return err
		}
		return conn.Close(ctx)
	})
}
