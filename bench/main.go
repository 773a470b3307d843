// Bench measures takt and its peers on loopback, and prints Markdown tables.
//
//	go run -C bench .                                   # everything
//	go run -C bench . -rows solo,hot -systems takt,etcd # a few rows
//	go run -C bench . -list
//
// Every server is a process of its own, with its data in a temporary folder.
// The systems take turns, so that none pays for another's idle work.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"runtime/pprof"
	"strings"
	"syscall"
	"time"
)

// suites lists all that can be measured. Each is defined in a file of its own.
var suites = []suite{
	lockSuite,
	familySuite,
	groupSuite,
	algorithmSuite,
	multicastSuite,
	outsideSuite,
	failoverSuite,
	scaleSuite,
	bankSuite,
	schedulerSuite,
	millionSuite,
	twoPhaseSuite,
	traceSuite,
	webSuite,
	everywhereSuite,
	timeSuite,
	labSuite,
}

// roles are the processes that a suite can start from this binary, with
// exec.Command(self, NAME, args...), where self is from [os.Executable].
var roles = map[string]func(ctx context.Context, args []string) error{}

// settings are the command's flags.
type settings struct {
	timing
	rows, systems  patterns
	jvmWarmup      time.Duration
	trials, rounds int
	taktBinary     string
	dataDir        string
	cpuProfile     string
	list, build    bool
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:])
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func run(ctx context.Context, args []string) error {
	if len(args) > 0 && roles[args[0]] != nil {
		return roles[args[0]](ctx, args[1:])
	}
	s, err := parseFlags(args)
	if err != nil {
		return err
	}
	if s.build {
		return buildPrograms(ctx)
	}
	chosen, err := choose(suites, s.rows, s.systems)
	if err != nil {
		return err
	}
	if s.list {
		printList(os.Stdout, chosen)
		return nil
	}
	if s.cpuProfile != "" {
		f, err := os.Create(s.cpuProfile)
		if err != nil {
			return err
		}
		defer f.Close()
		if err := pprof.StartCPUProfile(f); err != nil {
			return err
		}
		defer pprof.StopCPUProfile()
	}
	results, absent, err := measureAll(ctx, s, chosen)
	printReport(os.Stdout, s.timing, chosen, results, absent)
	return err
}

func parseFlags(args []string) (settings, error) {
	var s settings
	flags := flag.NewFlagSet("bench", flag.ExitOnError)
	flags.Var(&s.rows, "rows", "only these rows or suites, as a `list` such as solo,fresh*")
	flags.Var(&s.systems, "systems", "only these systems, as a `list` such as takt,etcd")
	flags.DurationVar(&s.duration, "duration", 3*time.Second, "how long to measure each row on each system")
	flags.DurationVar(&s.warmup, "warmup", 500*time.Millisecond, "how long to run each row before measuring")
	flags.DurationVar(&s.jvmWarmup, "jvm-warmup", 20*time.Second, "how long to exercise ZooKeeper once it has started")
	flags.IntVar(&s.trials, "trials", 5, "how many times to strike the leader in each failover row")
	flags.IntVar(&s.rounds, "rounds", 1, "how many times to measure each row that has an aim; the median is shown")
	flags.StringVar(&s.taktBinary, "takt", "", "use this takt `binary` instead of building one")
	flags.StringVar(&s.dataDir, "dir", os.TempDir(), "the `folder` for the servers' data; it should be on a real disk")
	flags.StringVar(&s.cpuProfile, "cpuprofile", "", "write a CPU profile of the clients to this `file`")
	flags.BoolVar(&s.list, "list", false, "list the rows, and measure nothing")
	flags.BoolVar(&s.build, "build", false, "build takt, etcd and etcdctl, and measure nothing")
	if err := flags.Parse(args); err != nil {
		return s, err
	}
	if flags.NArg() > 0 {
		return s, fmt.Errorf("unexpected %q: choose rows with -rows", strings.Join(flags.Args(), " "))
	}
	if s.duration <= 0 || s.trials <= 0 || s.rounds <= 0 {
		return s, errors.New("-duration, -trials and -rounds must be above zero")
	}
	return s, nil
}
