package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/takt/takt"
	"github.com/takt/takt/api"
)

var scaleSuite = suite{
	name:  "scale",
	table: &table{[]string{"size", "locks taken a second", "peak memory", "recovery"}, row.scaleCells},
	note: `Each client has its own connections and lease, and holds 100 locks with unrelated names. The coordinator is then
killed. Memory is the peak resident size of any server, before or after. Recovery lasts until the successor knows every holder
again. The row fails if any lock is lost by a lease later.`,
	rows: []row{
		scaleRow("clients-1000", 1000, api.DefaultTTL),
		scaleRow("clients-5000", 5000, api.DefaultTTL),
		scaleRow("clients-10000", 10000, api.DefaultTTL),
		scaleRow("clients-10000-ttl30", 10000, 30*time.Second),
	},
}

const locksEach, crowdSize = 100, 1000

func scaleRow(name string, clients int, ttl time.Duration) row {
	return row{
		name:  name,
		about: fmt.Sprint(clients, " clients hold ", clients*locksEach, " locks through a failover, with a TTL of ", ttl),
		subject: contender{"takt", func(ctx context.Context, r *rig) (result, error) {
			return r.holdThroughFailover(ctx, clients, ttl)
		}},
	}
}

func (r row) scaleCells(results map[cell]result) []string {
	res, ok := results[cell{r.name, r.subject.system}]
	if !ok {
		return []string{r.name, "", "", ""}
	}
	return []string{r.name, formatRate(res.rate), humanize.IBytes(res.memory), formatLatency(res.p50)}
}

func (r *rig) holdThroughFailover(ctx context.Context, clients int, ttl time.Duration) (res result, err error) {
	c, err := r.startTakt(ctx)
	if err != nil {
		return res, err
	}
	defer c.kill()
	start := time.Now()
	crowds := make([]crowd, clients/crowdSize)
	for i := range crowds {
		if crowds[i], err = r.startCrowd(c, ttl); err != nil {
			return res, err
		}
		defer crowds[i].kill()
	}
	if err := ask(crowds); err != nil {
		return res, err
	}
	res.rate = float64(clients*locksEach) / time.Since(start).Seconds()
	if res.memory, err = peakMemory(c.processes); err != nil {
		return res, err
	}
	log.Printf("%d locks are held, in %s", clients*locksEach, humanize.IBytes(res.memory))

	if c.leader, err = r.taktCoordinator(ctx, c.addrs); err != nil {
		return res, err
	}
	victim := slices.Index(c.addrs, c.leader)
	start = time.Now()
	c.processes[victim].kill()
	allKnown := func(ctx context.Context) error {
		return wantHolders(ctx, c.addrs[(victim+1)%members], clients*locksEach)
	}
	if err := r.await(ctx, "the successor", allKnown); err != nil {
		return res, err
	}
	res.p50 = time.Since(start)
	time.Sleep(ttl)
	if err := ask(crowds); err != nil {
		return res, err
	}
	after, err := peakMemory(slices.Delete(slices.Clone(c.processes), victim, victim+1))
	res.memory = max(res.memory, after)
	return res, cmp.Or(err, allKnown(ctx))
}

// crowd is a process full of clients. One process could not open enough files for them all.
type crowd struct {
	*process
	in  io.Writer
	out io.Reader
}

func init() { roles["crowd"] = runCrowd }

func (r *rig) startCrowd(servers cluster, ttl time.Duration) (c crowd, err error) {
	self, err := os.Executable()
	if err != nil {
		return c, err
	}
	// Real clients would not be on the servers' processors.
	cmd := exec.Command("nice", self, "crowd", strings.Join(servers.addrs, ","), ttl.String())
	cmd.Env = append(os.Environ(), "GOMAXPROCS=1", "GOGC=400")
	if c.in, err = cmd.StdinPipe(); err != nil {
		return c, err
	}
	if c.out, err = cmd.StdoutPipe(); err != nil {
		return c, err
	}
	c.process, err = r.start(cmd)
	return c, err
}

// ask succeeds once each crowd has said that it holds all its locks.
func ask(crowds []crowd) error {
	for _, c := range crowds {
		_, asking := c.in.Write([]byte{0})
		if _, err := c.out.Read([]byte{0}); asking != nil || err != nil {
			<-c.ended
			return c.failure()
		}
	}
	return nil
}

// runCrowd takes its locks, and then echoes its input for as long as it has them all.
func runCrowd(ctx context.Context, args []string) error {
	ttl, err := time.ParseDuration(args[1])
	if err != nil {
		return err
	}
	held := make([]*takt.Lock, crowdSize*locksEach)
	for part := range slices.Chunk(held, locksEach) {
		client, err := takt.Connect(ctx, args[0], takt.TTL(ttl))
		if err != nil {
			return err
		}
		var locking errgroup.Group
		for i := range part {
			locking.Go(func() (err error) {
				part[i], err = client.Lock(ctx, randomLetters(16))
				return err
			})
		}
		if err := locking.Wait(); err != nil {
			return err
		}
	}
	for {
		if _, err := os.Stdin.Read([]byte{0}); err != nil {
			return err
		}
		for _, l := range held {
			if err := l.Err(); err != nil {
				return err
			}
		}
		if _, err := os.Stdout.Write([]byte{0}); err != nil {
			return err
		}
	}
}

func wantHolders(ctx context.Context, addr string, want int) error {
	var status struct {
		Usage struct{ Holders, Unreported int }
	}
	if err := postJSON(ctx, http.DefaultClient, "http://"+addr+"/takt.v1.Takt/Status", struct{}{}, &status); err != nil {
		return err
	}
	if u := status.Usage; u.Holders != want || u.Unreported > 0 {
		return fmt.Errorf("%d of %d holders are known, and %d clients have yet to report", u.Holders, want, u.Unreported)
	}
	return nil
}

func peakMemory(processes []*process) (uint64, error) {
	return mostMemory(processes, func(s procfs.ProcStatus) uint64 { return s.VmHWM })
}

func mostMemory(processes []*process, measure func(procfs.ProcStatus) uint64) (most uint64, err error) {
	for _, p := range processes {
		proc, err := procfs.NewProc(p.cmd.Process.Pid)
		if err != nil {
			return 0, err
		}
		status, err := proc.NewStatus()
		if err != nil {
			return 0, err
		}
		most = max(most, measure(status))
	}
	return most, nil
}
