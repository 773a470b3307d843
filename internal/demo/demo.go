// Package demo is `takt demo`: a bank on three real servers, some of which are killed.
package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/takt/takt"
)

// Config says how the demo runs.
type Config struct {
	// ServerArgs and OfficerArgs make this program a server or an officer. A server's are
	// followed by its name, client address, --cluster and data folder; an officer's by its
	// name and the servers.
	ServerArgs, OfficerArgs []string
	// Keep leaves the bank running after the audit, until the context ends.
	Keep bool
	Out  io.Writer // for the story
}

// Result is what the audit found.
type Result struct {
	Total           int     `json:"total"`
	Transfers       int     `json:"transfers"`
	FailoverSeconds float64 `json:"failover_s"`
}

const (
	serverCount, officerCount = 3, 4
	scene                     = 1500 * time.Millisecond
	patience                  = 30 * time.Second
)

type demo struct {
	Config
	dir     string
	began   time.Time
	addrs   []string // the servers' client addresses
	cluster string

	servers, officers []*process
	client            *takt.Client
	confirmed         atomic.Int64
	holding           chan string
	result            Result
}

// Run plays the demo, and cleans up after it. It returns an error unless the audit passed.
func Run(ctx context.Context, config Config) (Result, error) {
	dir, err := os.MkdirTemp("", "takt-demo")
	if err != nil {
		return Result{}, err
	}
	d := &demo{Config: config, dir: dir, began: time.Now(), holding: make(chan string, 1)}
	defer d.cleanUp()
	for _, step := range []func(context.Context) error{d.startServers, d.startOfficers, d.killCoordinator, d.killOfficer, d.audit} {
		bounded, cancel := context.WithTimeout(ctx, patience)
		err := step(bounded)
		cancel()
		if ctx.Err() != nil {
			return Result{}, errors.New("interrupted before the audit")
		} else if err != nil {
			return Result{}, err
		}
	}
	if d.Keep {
		fmt.Fprintf(d.Out, "\nThe bank is still open, until Ctrl-C. Look at http://%s/ or try:\n  export TAKT_SERVER=%s\n  takt locks; takt scan account/\n", d.addrs[0], d.list())
		<-ctx.Done()
	}
	return d.result, nil
}

func (d *demo) say(format string, args ...any) {
	fmt.Fprintf(d.Out, "%5.1fs  %s\n", time.Since(d.began).Seconds(), fmt.Sprintf(format, args...))
}

func (d *demo) list() string { return strings.Join(d.addrs, ",") }

func serverName(i int) string { return string(rune('a' + i)) }

func (d *demo) startServer(i int) (*process, error) {
	name := serverName(i)
	return start(name, slices.Concat(d.ServerArgs, []string{name, d.addrs[i], d.cluster, filepath.Join(d.dir, name)}), func(string) {})
}

func (d *demo) startServers(ctx context.Context) error {
	addrs, err := freeAddresses(2 * serverCount)
	if err != nil {
		return err
	}
	var peers []string
	for i, addr := range addrs[serverCount:] {
		peers = append(peers, serverName(i)+"="+addr)
	}
	d.addrs, d.cluster = addrs[:serverCount], strings.Join(peers, ",")
	for i := range serverCount {
		server, err := d.startServer(i)
		if err != nil {
			return err
		}
		d.servers = append(d.servers, server)
	}
	err = await(ctx, "the servers to start", func() bool {
		d.client, _ = takt.Connect(ctx, d.list())
		return d.client != nil
	})
	if err != nil {
		return err
	}
	d.say("Three servers are up, at %s.", strings.Join(d.addrs, ", "))
	return openBank(ctx, d.client)
}

func (d *demo) startOfficers(ctx context.Context) error {
	for i := range officerCount {
		name := fmt.Sprint("officer-", i+1)
		officer, err := start(name, slices.Concat(d.OfficerArgs, []string{name, d.list()}), func(line string) {
			if held, ok := strings.CutPrefix(line, saidHolding); ok {
				d.holding <- held
			} else if line == saidMoved {
				d.confirmed.Add(1)
			}
		})
		if err != nil {
			return err
		}
		d.officers = append(d.officers, officer)
	}
	d.say("The bank has %d accounts of %d each. %d officers, each a process, lock two at a time and move money.", accounts, openingBalance, officerCount)
	return d.watch(ctx)
}

// watch lets money move for a while, and shows the books.
func (d *demo) watch(ctx context.Context) error {
	before, began := d.confirmed.Load(), time.Now()
	if err := await(ctx, "money to move", func() bool { return d.confirmed.Load() > before && time.Since(began) > scene }); err != nil {
		return err
	}
	rate := float64(d.confirmed.Load()-before) / time.Since(began).Seconds()
	b, err := readBooks(ctx, d.client)
	if err == nil {
		d.say("  %d transfers so far, %.0f a second; the total is %d.", b.transfers, rate, b.total)
	}
	return err
}

func (d *demo) coordinator(ctx context.Context) (int, error) {
	status, err := d.client.Status(ctx)
	i := slices.Index(d.addrs, status.Coordinator)
	if err == nil && i < 0 {
		err = errors.New("the cluster has no coordinator")
	}
	return i, err
}

func (d *demo) killCoordinator(ctx context.Context) error {
	victim, err := d.coordinator(ctx)
	if err != nil {
		return err
	}
	d.say("Killing server %s, the coordinator, with SIGKILL.", serverName(victim))
	killed := time.Now()
	d.servers[victim].kill()
	if _, err := readBooks(ctx, d.client); err != nil {
		return err
	}
	pause := time.Since(killed)
	successor, err := d.coordinator(ctx)
	if err != nil {
		return err
	}
	d.result.FailoverSeconds = pause.Seconds()
	d.say("Server %s took over in %v. Starting %s again, as a standby.", serverName(successor), pause.Round(time.Millisecond), serverName(victim))
	restarted, err := d.startServer(victim)
	if err != nil {
		return err
	}
	d.servers[victim] = restarted
	return d.watch(ctx)
}

func (d *demo) killOfficer(ctx context.Context) error {
	victim := d.officers[0]
	if _, err := fmt.Fprintln(victim.input, "dawdle"); err != nil {
		return err
	}
	var held string
	select {
	case held = <-d.holding:
	case <-ctx.Done():
		return fmt.Errorf("%s got no lock: %w", victim.name, ctx.Err())
	}
	d.say("Killing %s while it holds %s. Its lease is %v.", victim.name, held, officerTTL)
	killed := time.Now()
	victim.kill()
	l, err := d.client.LockAll(ctx, strings.Split(held, " and "))
	if err != nil {
		return err
	}
	d.say("Its locks passed on after %v.", time.Since(killed).Round(time.Millisecond))
	if err := l.Unlock(); err != nil {
		return err
	}
	return d.watch(ctx)
}

func (d *demo) audit(ctx context.Context) error {
	confirmed := int(d.confirmed.Load())
	b, err := readBooks(ctx, d.client)
	if err == nil {
		err = b.audit(confirmed)
	}
	if err == nil {
		d.result.Total, d.result.Transfers = b.total, b.transfers
		d.say("The audit passed: the total is still %d, and none of the %d confirmed transfers is missing.", b.total, confirmed)
	}
	return err
}

func (d *demo) cleanUp() {
	if d.client != nil {
		_ = d.client.Close() // its servers are about to go
	}
	for _, p := range slices.Concat(d.officers, d.servers) {
		p.kill()
	}
	_ = os.RemoveAll(d.dir)
}

func await(ctx context.Context, what string, done func() bool) error {
	for !done() {
		select {
		case <-time.After(20 * time.Millisecond):
		case <-ctx.Done():
			return fmt.Errorf("gave up waiting for %s: %w", what, ctx.Err())
		}
	}
	return nil
}
