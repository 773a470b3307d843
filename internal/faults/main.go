//go:build linux

// Faults runs takt's servers and clients as real processes on loopback, strikes
// them with faults, and checks what the clients saw against takt's promises.
//
//	go run ./internal/faults                          # each fault once
//	go run ./internal/faults -for 30m -etcd external
//	go run ./internal/faults -for 10m -faults none -pace 0
//
// docs/faults.md describes the workloads, the faults and the checks.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/takt/takt/internal/cli"
)

// settings are the command's flags.
type settings struct {
	duration  time.Duration
	external  bool
	faults    []fault
	workloads []workload
	pace      time.Duration
	seed      uint64
}

func main() {
	log.SetFlags(0)
	playRole()
	s, err := parseFlags(os.Args[1:])
	if err != nil {
		log.Fatal("faults: ", err)
	}
	dir, err := os.MkdirTemp("", "takt-faults")
	if err != nil {
		log.Fatal("faults: ", err)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err = run(ctx, s, dir, os.Stdout)
	stop()
	if err != nil {
		log.Fatalf("faults: %v\nThe logs, the history and the data are in %s", err, dir)
	}
	if err := os.RemoveAll(dir); err != nil {
		log.Fatal("faults: ", err)
	}
}

// playRole returns only in the suite itself. Every other process is this same
// binary, so a race build or a planted bug reaches them all.
func playRole() {
	if len(os.Args) < 2 {
		return
	}
	switch role, args := os.Args[1], os.Args[2:]; role {
	case "takt":
		os.Exit(cli.Main(args, os.Stdin, os.Stdout, os.Stderr))
	case "etcd":
		if err := runEtcd(args); err != nil {
			log.Fatal(err)
		}
		os.Exit(0)
	case "client":
		log.Fatal(runClient(args))
	}
}

func parseFlags(args []string) (s settings, err error) {
	flags := flag.NewFlagSet("faults", flag.ExitOnError)
	flags.DurationVar(&s.duration, "for", 0, "how long to go on; each fault strikes at least once")
	etcd := flags.String("etcd", "embedded", "embedded or external")
	faultList := flags.String("faults", names(faults), "a `list` of faults, or none")
	workloadList := flags.String("workloads", names(workloads), "a `list` of workloads")
	flags.DurationVar(&s.pace, "pace", 20*time.Millisecond, "the longest rest between a client's operations; 0 is full load")
	flags.Uint64Var(&s.seed, "seed", rand.Uint64N(1e9), "chooses the faults and their lengths; timing still differs from run to run")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	s.external = *etcd == "external"
	switch {
	case flags.NArg() > 0:
		return s, fmt.Errorf("unexpected %q: see -help", flags.Arg(0))
	case !s.external && *etcd != "embedded":
		return s, fmt.Errorf("-etcd is embedded or external, not %q", *etcd)
	}
	if *faultList != "none" {
		if s.faults, err = choose(faults, *faultList); err != nil {
			return s, fmt.Errorf("-faults: %w", err)
		}
	}
	if s.workloads, err = choose(workloads, *workloadList); err != nil {
		return s, fmt.Errorf("-workloads: %w", err)
	}
	return s, nil
}

func names[T fmt.Stringer](all []T) string {
	list := make([]string, len(all))
	for i, item := range all {
		list[i] = item.String()
	}
	return strings.Join(list, ",")
}

// choose is the inverse of names.
func choose[T fmt.Stringer](all []T, list string) (chosen []T, err error) {
	for name := range strings.SplitSeq(list, ",") {
		i := slices.IndexFunc(all, func(item T) bool { return item.String() == strings.TrimSpace(name) })
		if i < 0 {
			return nil, fmt.Errorf("%q is not one of %s", name, names(all))
		}
		chosen = append(chosen, all[i])
	}
	return chosen, nil
}
