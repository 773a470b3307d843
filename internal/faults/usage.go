//go:build linux

package main

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"text/tabwriter"
	"time"
)

// usage is the most that any one server or etcd member used at some time, in bytes.
type usage struct {
	at           time.Duration
	memory, disk int64
}

func measure(at time.Duration, processes []*process) usage {
	u := usage{at: at}
	for _, p := range processes {
		u.memory, u.disk = max(u.memory, p.memory()), max(u.disk, p.disk())
	}
	return u
}

// memory leaves out mapped files, such as the binary. It is 0 for a process that is down.
func (p *process) memory() int64 {
	var size, resident, mapped int64
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/statm", p.pid.Load()))
	_, _ = fmt.Sscan(string(text), &size, &resident, &mapped)
	return (resident - mapped) * int64(os.Getpagesize())
}

func (p *process) disk() (bytes int64) {
	_ = filepath.Walk(p.data, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // files come and go meanwhile
			bytes += info.Size()
		}
		return nil
	})
	return bytes
}

// printUsage shows the peaks of each sixth of a run, so that growth stands out.
func printUsage(out io.Writer, samples []usage) {
	if len(samples) == 0 {
		return
	}
	w := tabwriter.NewWriter(out, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(w, "until\tpeak memory\tpeak disk\t\n")
	for part := range slices.Chunk(samples, (len(samples)+5)/6) {
		var peak usage
		for _, u := range part {
			peak = usage{u.at, max(peak.memory, u.memory), max(peak.disk, u.disk)}
		}
		fmt.Fprintf(w, "%v\t%d MiB\t%d MiB\t\n", peak.at.Round(time.Second), peak.memory>>20, peak.disk>>20)
	}
	w.Flush()
}
